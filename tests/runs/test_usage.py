"""Time on target and EMU say what happened to a service, and not how the run was cut up."""

import pytest

from waylab.policies import Policy
from waylab.scenarios import load, run

SERVICE = {
    "kind": "service",
    "rate": "100k",
    "load": 0.5,
    "work": 11500,
    "lookups": 0,
    "size": "1MiB",
}
TABLE = {"kind": "random", "size": "4KiB"}


class Watch(Policy):
    def step(self, seen):
        return None


def node(workload=SERVICE, events=(), **keys):
    tenants = {"web": {"workload": workload, **keys}}
    changes = [{"at": at, "set": {f"tenants.web.{key}": value}} for at, key, value in events]
    return {
        "platform": "xeon-gold-6140",
        "duration": "200ms",
        "tenants": tenants,
        "events": changes,
    }


@pytest.mark.parametrize("interval", ["1ms", "3ms", "17ms"])
def test_time_on_target_is_the_same_however_often_the_policy_wakes(interval):
    source = node(target_latency="17us") | {"warmup": "25ms"}
    still, waking = (
        run(source, policy, exact=True)["tenants"]["web"]["time_on_target"]
        for policy in ("static", Watch(interval=interval))
    )
    assert 0.1 < still < 0.9 and waking == pytest.approx(still)


@pytest.mark.parametrize(
    "later", [(), [("199ms", "ways", 11)], [("199ms", "priority", "best-effort")]]
)
def test_a_higher_rate_is_a_higher_load_whatever_other_events_follow(later):
    summary = run(node(events=[("100ms", "workload.rate", "200k"), *later]))
    assert summary["emu"] == pytest.approx((0.5 + 1) / 2, rel=0.03)


@pytest.mark.parametrize(("first", "then"), [(SERVICE, TABLE), (TABLE, SERVICE)])
def test_a_tenant_that_serves_for_a_part_of_the_run_gives_no_emu(first, then):
    source = node(first, [("100ms", "workload", then)])
    assert "emu" not in run(source)
    is_critical = [plan.tenant.critical for plan in load(source).timeline.plans]
    assert is_critical == [first is SERVICE, then is SERVICE]


@pytest.mark.parametrize("sizes", [("256MiB", "16KiB"), ("16KiB", "256MiB")])
def test_a_peak_is_taken_over_all_phases(sizes):
    phases = [{"length": "1s", "workload": {"kind": "random", "size": each}} for each in sizes]
    tenants = {
        "batch": {"cores": 3, "workload": {"kind": "phases", "copies": True, "phases": phases}},
        "web": {"workload": {"kind": "service", "rate": "100k", "load": "1%", "size": "4KiB"}},
    }
    platform = {"preset": "xeon-gold-6140", "cores": 4}
    summary = run({"platform": platform, "duration": "2s", "tenants": tenants})
    assert summary["emu"] == pytest.approx(3 / 4 + 0.01, rel=0.03)


def test_a_peak_is_that_of_every_core_whatever_the_threads():
    tenants = {"web": {"workload": SERVICE}, "batch": {"threads": 1, "workload": TABLE}}
    source = node() | {"platform": {"preset": "xeon-gold-6140", "cores": 4}, "tenants": tenants}
    assert run(source)["emu"] == pytest.approx(0.5 + 1 / 4, rel=0.03)
