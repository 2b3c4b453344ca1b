"""The policy that needs no parameters, in the simulator and on made-up counters."""

import json

import pytest

from waylab.policies.auto import Auto
from waylab.policies.testing import Bench
from waylab.scenarios import run

SCAN = {"workload": {"kind": "sequential", "size": "64MiB", "instructions": 40}}
TABLE = {"workload": {"kind": "random", "size": "4MiB"}}


def under(policy, tenants, out=None, **keys):
    platform = {"preset": "xeon-gold-6140", "llc": {"slices": 4}}
    tree = {"platform": platform, "duration": "1s", "warmup": "800ms", "tenants": tenants}
    return run(tree | keys, policy if policy == "shared" else f"{policy},interval=5ms", out=out)


@pytest.mark.parametrize("counters", [{}, {"noise": "3%", "dropped": "10%"}])
def test_it_confines_two_scans_and_then_stays_still(counters):
    tenants = {"table": TABLE, "scan": SCAN, "other": SCAN}
    shared, auto = (under(each, tenants, counters=counters) for each in ("shared", "auto"))
    assert auto["tenants"]["table"]["ipc"] > 1.5 * shared["tenants"]["table"]["ipc"]
    assert auto["tenants"]["scan"]["ipc"] > 0.98 * shared["tenants"]["scan"]["ipc"]
    assert auto["reallocations"] == 0


def test_it_brings_a_service_back_on_target():
    service = {"kind": "service", "rate": "100k", "load": "60%", "lookups": 64, "exponent": 0}
    web = {"workload": service | {"size": "4MiB"}}
    alone_seconds = under("shared", {"web": web})["tenants"]["web"]["p99_latency_seconds"]
    tenants = {"web": web | {"target_latency": f"{round(1.5e9 * alone_seconds)}ns"}, "scan": SCAN}
    shared, auto = (under(each, tenants)["tenants"]["web"] for each in ("shared", "auto"))
    assert auto["p99_latency_seconds"] < 1.5 * alone_seconds < shared["p99_latency_seconds"]


def test_it_follows_two_tenants_that_swap_roles():
    swap = {"tenants.a.workload": SCAN["workload"], "tenants.b.workload": TABLE["workload"]}
    found = under("auto", {"a": TABLE, "b": SCAN}, events=[{"at": "350ms", "set": swap}])["tenants"]
    assert found["b"]["llc_miss_ratio"] < 0.1 and found["a"]["ways"] < 4


def test_a_step_that_puts_a_service_off_its_target_is_undone_after_two_intervals(tmp_path):
    service = {"kind": "service", "rate": "400k", "load": "60%", "lookups": 16, "exponent": 0}
    web = {"workload": service | {"size": "4MiB"}}
    alone_seconds = under("shared", {"web": web})["tenants"]["web"]["p99_latency_seconds"]
    tenants = {"web": web | {"target_latency": f"{round(1.25e9 * alone_seconds)}ns"}, "scan": SCAN}
    # Which steps it tries first depends on noise, so the shortcuts are kept out of it.
    under("auto", tenants, out=tmp_path, duration="100ms", warmup="50ms", one_set_in=1, skip=False)
    decisions = map(json.loads, (tmp_path / "decisions.jsonl").read_text().splitlines())
    at_seconds = {each["reason"]: each["time_seconds"] for each in reversed([*decisions])}
    undone = at_seconds["undo scan in 3 ways, which did not help"]
    assert undone - at_seconds["try scan in 3 ways"] == pytest.approx(0.010)


def test_it_keeps_the_ways_that_an_event_gives_ddio():
    events = [{"at": "100ms", "set": {"ddio.ways": 4}}]
    swap = {"tenants.a.workload": SCAN["workload"], "tenants.b.workload": TABLE["workload"]}
    found = under("auto", {"a": TABLE, "b": SCAN}, events=[*events, {"at": "350ms", "set": swap}])
    assert found["ddio"]["ways"] == 4 and found["tenants"]["a"]["ways"] < 4


@pytest.mark.parametrize(("preset", "first"), [("xeon-gold-6140", "0x00c"), ("epyc-9655", None)])
def test_it_keeps_a_ddio_mask_that_is_not_the_top_ways(preset, first):
    tree = {"platform": preset, "duration": "80ms", "tenants": {"a": TABLE, "b": SCAN}}
    tree |= {"ddio": {"mask": first}, "events": [{"at": "32ms", "set": {"ddio.mask": "0x0f0"}}]}
    assert int(run(tree, "auto,interval=2ms")["ddio"]["mask"], 16) == 0x0F0


class BesideAService:
    """The service is late while a noisy tenant has over one way. `b` needs two. It begins as `a`
    changes its speed, which starts a second search."""

    def __init__(self):
        web = {"priority": "critical", "target_latency_seconds": 1e-3}
        self.bench, self.noisy = Bench(Auto(), {"web": web, "a": {}, "b": {}}), ["a"]
        b = {"llc_misses": 1e6, "ipc": lambda allocation: 1 + (allocation.ways("b") > 1)}
        counters = {"web": {"latency": self.latency}, "a": {"llc_misses": 1e7}, "b": b}
        self.bench.step(counters, times=200)
        assert self.bench.state == "steady" and self.bench.allocation.ways("b") > 1
        self.bench.step({"a": {"ipc": 2}})

    def latency(self, allocation):
        return 3e-3 if any(allocation.ways(name) > 1 for name in self.noisy) else 5e-4

    def widths_of(self, name, intervals):
        return [(self.bench.step(), self.bench.allocation.ways(name))[1] for _ in range(intervals)]


@pytest.mark.parametrize("intervals_before", range(1, 60, 4))
def test_a_tenant_that_turns_noisy_during_a_search_is_confined(intervals_before):
    node = BesideAService()
    node.bench.step(times=intervals_before)
    node.noisy.append("b")
    assert set(node.widths_of("b", 200)[-50:]) == {1}


def test_a_tenant_that_hurt_a_service_in_three_ways_is_not_tried_in_more():
    assert max(BesideAService().widths_of("a", 200)) == 3
