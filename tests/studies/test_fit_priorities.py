"""A fitted scenario protects whoever the run's own scenario would."""

import pytest
from test_fit import TRUTH

from waylab.scenarios import load, run
from waylab.studies.fit.fitting import fit_run
from waylab.studies.fit.output import scenario_text

SERVICE = {"kind": "service", "rate": "100k", "load": "40%", "lookups": 8, "size": "256KiB"}
TABLE = {"kind": "random", "size": "256KiB"}


def fitted_tenant(tmp_path, keys, keep=(), **more):
    tenants = {"web": keys, "scan": TRUTH["tenants"]["scan"]}
    run(load(TRUTH | {"tenants": tenants} | more), out=tmp_path / "seen")
    file = tmp_path / "fitted.yaml"
    file.write_text(scenario_text(fit_run(tmp_path / "seen", keep=keep, alternatives=0)))
    return load(file).timeline.plans[0].tenant


@pytest.mark.parametrize(
    ("keys", "critical"),
    [
        ({"workload": SERVICE}, True),
        ({"workload": SERVICE, "target_latency": "1ms"}, True),
        ({"workload": SERVICE, "priority": "best-effort"}, False),
        ({"workload": TABLE}, False),
    ],
)
def test_a_service_that_is_fitted_as_a_program_keeps_its_priority(tmp_path, keys, critical):
    assert fitted_tenant(tmp_path, keys).critical == critical


@pytest.mark.parametrize("keep", [(), ("web",)])
def test_a_tenant_that_an_event_makes_critical_is_critical(tmp_path, keep):
    events = [{"at": "1ms", "set": {"tenants.web.priority": "critical"}}]
    keys = {"workload": TABLE, "priority": "best-effort"}
    assert fitted_tenant(tmp_path, keys, keep, events=events).critical


def test_a_secure_tenant_stays_secure(tmp_path):
    assert fitted_tenant(tmp_path, {"workload": TABLE, "secure": True}).secure
