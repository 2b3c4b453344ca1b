"""`best-static` searches on a shortened scenario where that agrees with the whole one."""

import pytest
from pytest import approx

from waylab.scenarios import load
from waylab.studies import compare
from waylab.studies.execution.fingerprint import fingerprint
from waylab.studies.execution.tasks import Task
from waylab.studies.search.screening import _ever_longer, shortened

NODE = {
    "platform": {"preset": "xeon-d-1540", "llc": {"slices": 1}, "l2": {"size": "64KiB"}},
    "duration": "20s",
    "tenants": {
        "fits": {"workload": {"kind": "random", "size": "1MiB", "instructions": 400}},
        "scan": {"workload": {"kind": "sequential", "size": "16MiB", "instructions": 100}},
    },
}


@pytest.fixture
def durations_ns(monkeypatch):
    seen, outcome = [], Task.outcome

    def noted(task, progress=None):
        seen.append(task.scenario.timeline.duration_ns)
        return outcome(task, progress)

    monkeypatch.setattr(Task, "outcome", noted)
    return seen


def test_events_keep_their_shares_of_the_measured_time():
    events = [{"at": at, "set": {"tenants.fits.workload.size": "2MiB"}} for at in ("2s", "8s")]
    events[0]["set"] = {"tenants.fits.workload.size": "3MiB"}
    short = shortened(load(NODE | {"warmup": "4s", "events": events}), 1600).timeline
    assert (short.warmup_ns, short.duration_ns) == (800, 2400)
    assert sorted({each.at_ns for each in short.events}) == [0, 400, 1200]


@pytest.mark.parametrize(
    "change",
    [{"events": [{"at": "1s", "set": {"ddio.ways": 3}}]}, {"tenants.scan.start": "1s"}],
)
def test_scenarios_of_other_lengths_share_no_shortened_runs(change):
    one, other = (load(NODE, change | {"duration": each}) for each in ("2s", "20s"))
    assert fingerprint(shortened(one, 10**8)) != fingerprint(shortened(other, 10**8))


def test_few_runs_have_the_full_length_and_the_scan_is_still_confined(durations_ns):
    found = compare(NODE, ["best-static,runs=24", "fixed,masks=fits:0xffe,scan:0x1"], seeds=1)
    best, confined = (each["system_throughput"] for each in found.values())
    assert best == approx(confined, rel=0.02)
    assert durations_ns.count(20 * 10**9) < 12 < len(durations_ns) / 3


def test_a_tenant_that_takes_long_to_settle_gets_a_longer_search(durations_ns):
    slow = {"kind": "service", "size": "512KiB", "exponent": 0, "rate": "30k", "work": 100}
    compare(NODE | {"tenants": {"slow": {"workload": slow}}}, ["best-static,runs=13"], seeds=1)
    assert durations_ns.count(min(durations_ns)) == 2  # the present allocation, and alone


@pytest.mark.parametrize(
    ("workload", "is_shortened"),
    [
        ({"kind": "program", "name": "redis"}, True),
        ({"kind": "program", "name": "redis", "repeat": 40}, False),
        ({"kind": "program", "name": "redis", "extra_instructions": 400}, False),
        ({"kind": "service", "size": "1MiB", "rate": "9k", "load": "diurnal", "day": "9s"}, False),
        ({"kind": "phases", "phases": [{"length": "5s"}, {"length": "1s"}]}, False),
    ],
)
def test_what_changes_by_itself_is_not_shortened(workload, is_shortened):
    scenario = load(NODE | {"tenants": {"app": {"workload": workload}}})
    assert any(_ever_longer(scenario)) == is_shortened
