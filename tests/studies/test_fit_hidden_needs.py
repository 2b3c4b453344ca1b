"""Advice leaves a critical tenant the lines that its counters do not show."""

import pytest
from test_fit import TRUTH, hidden, tried_apart

from waylab.scenarios import run
from waylab.studies import optimize
from waylab.studies.fit.fitting import fit_run

SCAN = {"workload": {"kind": "sequential", "size": "64MiB", "instructions": 300}}
TABLE = {"workload": {"kind": "random", "size": "4MiB", "instructions": 30}}
WALKER = {"kind": "random", "size": "256MiB", "instructions": 80}
PAGE_TABLES = TRUTH | {
    "tenants": {"db": {"priority": "critical", "workload": WALKER}, "table": TABLE, "scan": SCAN}
}
IN_L2 = {"kind": "random", "size": "150KiB", "instructions": 10}
INCLUSIVE = TRUTH | {
    "platform": {"preset": "xeon-d-1540", "llc": {"slices": 2}},
    "tenants": {
        "db": {"priority": "critical", "mask": "0x00f", "workload": IN_L2},
        "table": TABLE | {"mask": "0x0f0"},
        "scan": SCAN | {"mask": "0xf00"},
    },
}


def db_speed(truth, advice):
    after, before = (run(truth, each)["tenants"]["db"]["ipc"] for each in (advice["policy"], None))
    return after / before


def advised(fit, **options):
    return optimize(fit["scenario"], search=["ways"], runs=12, trials=0, workers=1, **options)


@pytest.mark.parametrize("truth", [PAGE_TABLES, INCLUSIVE], ids=["page tables", "lines in L2"])
def test_what_a_stand_in_does_not_need_is_not_taken_from_a_critical_tenant(tmp_path, truth):
    fit = fit_run(hidden(tmp_path / "run", truth), alternatives=0)
    assert db_speed(truth, advised(fit)["advice"]) > 0.97
    assert fit["scenario"]["tenants"]["db"].pop("least_occupancy") == "100%"
    assert db_speed(truth, advised(fit)["advice"]) < 0.97


def with_critical_scan(**keys):
    scan = TRUTH["tenants"]["scan"] | {"priority": "critical"} | keys
    return TRUTH | {"tenants": TRUTH["tenants"] | {"scan": scan}}


def test_a_trial_that_cost_it_nothing_lowers_its_floor(tmp_path):
    truth = tried_apart(with_critical_scan())
    tenants = fit_run(hidden(tmp_path / "run", truth), alternatives=0)["scenario"]["tenants"]
    assert tenants["scan"]["least_occupancy"] in ("9%", "10%", "11%")  # one way, of the ten it held
    assert "least_occupancy" not in tenants["table"]


def test_huge_pages_beside_a_victim_cache_leave_nothing_hidden(tmp_path):
    fit = fit_run(hidden(tmp_path / "run", with_critical_scan(pages="1G")), alternatives=0)
    assert "least_occupancy" not in fit["scenario"]["tenants"]["scan"]
    assert fit["measure_next"]["masks"]["scan"] in ("0x001", "0x400")
