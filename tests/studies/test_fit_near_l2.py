"""Fitting tenants whose data nearly fits L2, or whose CPUs are hyperthreads that share one."""

import pytest
from test_fit import TRUTH, hidden

from waylab.models.known import Known
from waylab.scenarios.schema.presets import preset
from waylab.studies.fit import rule_choice
from waylab.studies.fit.fitting import fit_run
from waylab.studies.search.l2_shares import l2_shares

SCAN = TRUTH["tenants"]["scan"]
ROUTER = {"kind": "forwarder", "rate": "2Gbps", "packet": "64B", "ring": 256}
PACKETS = Known.model_validate({"packets": 2e9 / 8 / 84, "drops": 0, "packet": "64B", "ring": 256})


@pytest.fixture(autouse=True)
def one_replacement_rule(monkeypatch):
    monkeypatch.setattr(rule_choice, "with_other_replacements", lambda platform: [])  # to be quick


def fitted_beside_a_scan(tmp_path, cpus, workload, known):
    tenants = {"own": {"cpus": cpus, "workload": workload}, "scan": SCAN | {"cpus": "1"}}
    folder = hidden(tmp_path / "run", TRUTH | {"tenants": tenants})
    return fit_run(folder, alternatives=0, known={"own": known})


def test_hyperthreads_that_tenants_have_split_their_l2():
    cpus = {"both": [0, 18], "one": [1], "beside": [19], "mixed": [2, 20, 3], "unlisted": []}
    assert l2_shares(cpus, preset("xeon-gold-6140")) == {
        "both": (0.5, 1),
        "one": (0.5, 0.5),
        "beside": (0.5, 0.5),
        "mixed": (2 / 3, 1),
        "unlisted": (1, 1),
    }


@pytest.mark.parametrize(("cpus", "flows"), [("0", 3000), ("0", 3800), ("0,18", 7500)])
def test_a_flow_table_of_about_the_size_of_l2_is_found(tmp_path, cpus, flows):
    router = ROUTER | {"flows": flows, "functions": [{"entry": "64B"}]}
    fit = fitted_beside_a_scan(tmp_path, cpus, router, PACKETS)
    assert fit["worst_error"] < 0.15
    assert fit["scenario"]["tenants"]["own"]["workload"]["flows"] == pytest.approx(flows, rel=0.15)


@pytest.mark.parametrize("cpus", ["0", "0,18"])
def test_a_store_that_is_a_little_larger_than_l2_is_fitted(tmp_path, cpus):
    store = {"kind": "service", "rate": "100k", "work": 4000, "lookups": 64, "size": "320KiB"}
    known = Known.model_validate({"requests": "100k"})
    fit = fitted_beside_a_scan(tmp_path, cpus, store | {"exponent": 0}, known)
    assert fit["worst_error"] < 0.1
