"""UCP, LFOC and A4: their states on a bench, and what they gain in the simulator."""

from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from waylab.policies.baselines.a4 import A4
from waylab.policies.baselines.lfoc import Lfoc
from waylab.policies.baselines.lookahead import lookahead
from waylab.policies.baselines.ucp import Ucp
from waylab.policies.testing import Bench, Coverage
from waylab.scenarios import run
from waylab.studies import compare

STREAMER = {"ipc": 0.5, "llc_references": 6e7, "llc_misses": 6e7}
LIGHT = {"ipc": 2, "llc_misses": 1e3}


def fitting(name, ways, ipc=1.0):
    """It misses, and runs at half speed, until it has so many ways."""
    return {
        "ipc": lambda allocation: ipc if allocation.ways(name) >= ways else ipc / 2,
        "llc_misses": lambda allocation: 0 if allocation.ways(name) >= ways else 1e7,
    }


def partitioned(bench, rates):
    while bench.step(rates).state != "partitioned":
        pass
    return {name: bench.allocation.ways(name) for name in rates}


def test_lookahead_sees_past_a_flat_stretch():
    cliff, slope = [9, 9, 9, 9, 0, 0, 0], [6, 5, 4, 3, 2, 1, 0]
    assert lookahead([cliff, slope], 6) == [4, 2]


@settings(max_examples=30, derandomize=True)
@given(st.lists(st.lists(st.integers(0, 99), min_size=6, max_size=6), min_size=2, max_size=3))
def test_lookahead_is_optimal_where_returns_diminish(savings):
    costs = [[-sum(sorted(each)[::-1][:ways]) for ways in range(7)] for each in savings]

    def total(widths):
        return sum(cost[ways] for cost, ways in zip(costs, widths, strict=True))

    splits = (each for each in product(range(1, 7), repeat=len(costs)) if sum(each) == 6)
    assert total(lookahead(costs, 6)) == min(map(total, splits))


def test_ucp_probes_each_tenant_apart_and_gives_ways_where_they_save_misses():
    bench = Bench(Ucp(), {"scan": {}, "big": {}, "small": {}})
    assert [bench.allocation.mask(name).bits for name in ("scan", "big")] == [0x001, 0x7FE]
    rates = {"scan": STREAMER, "big": fitting("big", 6), "small": fitting("small", 4)}
    assert partitioned(bench, rates) == {"scan": 1, "big": 6, "small": 4}
    assert bench.policy.results()["curves"]["big"]["slowdown"][3:6] == [2, 1.5, 1]


def test_ucp_probes_again_on_a_change_of_phase_on_arrival_and_when_its_curves_are_old():
    bench = Bench(Ucp(refresh="10s"), {"a": {}, "b": {}})
    assert partitioned(bench, {"a": fitting("a", 9), "b": LIGHT})["a"] == 9
    assert bench.step(times=10).state == "partitioned"
    assert "old" in bench.step().why
    partitioned(bench, {})
    bench.step(times=3)
    assert "b's IPC has moved" in bench.step({"a": LIGHT | {"ipc": 1}, "b": fitting("b", 9)}).why
    assert partitioned(bench, {"b": fitting("b", 9)}) == {"b": 9}
    assert bench.arrive("c").state == "probing"


def test_ucp_keeps_groups_whole_and_fits_a_crowd_into_the_ways():
    tenants = {"a": {"group": "g"}, "b": {"group": "g"}} | {str(n): {} for n in range(5)}
    bench = Bench(Ucp(), tenants, ways=4)
    partitioned(bench, dict.fromkeys(tenants, LIGHT) | {"4": fitting("4", 2)})
    assert bench.allocation.group_of("a") == bench.allocation.group_of("b")
    assert bench.allocation.group_of("4").tenants == ("4",)


def test_a_lone_tenant_is_not_probed_and_missing_counters_give_equal_shares():
    assert Bench(Ucp(), {"a": {"ways": 2}}).states == ["partitioned"]
    bench = Bench(Ucp(), {"a": {}, "b": {}}, ways=12)
    assert partitioned(bench, {"a": None, "b": None}) == {"a": 6, "b": 6}


def test_lfoc_pens_streamers_fills_the_pen_with_light_tenants_and_spreads_the_rest():
    rates = {"scan": STREAMER, "idle": LIGHT, "tiny": LIGHT}
    rates |= {"big": fitting("big", 6), "small": fitting("small", 4)}
    bench = Bench(Lfoc(per_way=2), {name: {} for name in rates})
    assert partitioned(bench, rates) == {"scan": 1, "idle": 1, "tiny": 6, "big": 6, "small": 4}
    kinds = ["streaming", "light", "light", "sensitive", "sensitive"]
    assert list(bench.policy.results()["kinds"].values()) == kinds


def test_lfoc_gives_streamers_two_ways_at_most_and_everything_if_nobody_is_sensitive():
    streamers = {str(n): STREAMER for n in range(4)}
    bench = Bench(Lfoc(per_way=1), {name: {} for name in (*streamers, "big")})
    assert partitioned(bench, streamers | {"big": fitting("big", 6)})["0"] == 2
    bench.leave("big")
    assert partitioned(bench, streamers)["0"] == 11


def test_a4_goes_through_its_states():
    coverage = Coverage(A4.machine)
    critical = {"priority": "critical"}
    tenants = {"nic": critical | {"does_io": True}, "db": critical, "batch": {}, "scan": {}}
    bench = Bench(A4(refresh="20s"), tenants, coverage=coverage)

    def masks():
        return [bench.allocation.mask(name).bits for name in tenants]

    def missing(ratio):
        return {"llc_references": 1e7, "miss_ratio": ratio}

    assert masks() == [0x7FF, 0x1FF, 0x00C, 0x00C]
    assert bench.step(dict.fromkeys(tenants)).allocation is None
    crowded = missing(lambda allocation: 0.4 if allocation.ways("batch") > 5 else 0.1)
    bench.step({"db": crowded})
    bench.step({"scan": STREAMER | {"cycles": 2e9}, "batch": missing(0.5)}, times=4)
    assert (bench.state, masks()[2:]) == ("Settled", [0x07C, 0x07C])
    bench.step()
    assert masks()[2:] == [0x07C, 0x03C]
    bench.step(times=4)
    assert masks()[2:] == [0x07C, 0x00C]
    bench.step({"scan": missing(0.5)})
    assert masks()[2:] == [0x07C, 0x07C]
    assert bench.step({"db": missing(0.6)}).state == "Narrow"
    bench.step(times=19)
    assert (bench.state, masks()[2]) == ("Settled", 0x1FC)
    assert bench.step().state == "Narrow"
    assert coverage.untaken() == []


SMALL = """
platform: {preset: xeon-gold-6140, llc: {slices: 4}}
duration: 80ms
warmup: 70ms
tenants:
  table: {priority: critical, workload: {kind: random, size: 4MiB}}
  scan: {workload: {kind: sequential, size: 64MiB}}
"""
ROUTER = "  router: {priority: critical, workload: {kind: forwarder, rate: 2Gbps, ring: 128}}"


def beside_shared(write, scenario, policy):
    results = compare(write("s.yaml", scenario), ["shared", policy], seeds=1, workers=1)
    return results["shared"], results[policy]


def test_ucp_beats_sharing_on_throughput(write):
    shared, ucp = beside_shared(write, SMALL, "ucp,settle=3ms,measure=1ms")
    assert ucp["system_throughput"] > 1.1 * shared["system_throughput"]


def test_lfoc_beats_sharing_on_fairness(write):
    shared, lfoc = beside_shared(write, SMALL, "lfoc,settle=3ms,measure=1ms")
    assert lfoc["unfairness"] < 0.8 * shared["unfairness"]


def test_a4_beats_sharing_for_critical_tenants(write):
    shared, a4 = beside_shared(write, SMALL + ROUTER, "a4,interval=5ms")
    assert a4["tenants"]["table"]["ipc"] > 1.2 * shared["tenants"]["table"]["ipc"]
    assert a4["ddio"]["write_miss_ratio"] < shared["ddio"]["write_miss_ratio"] / 2
    assert a4["tenants"]["scan"]["ipc"] > 0.95 * shared["tenants"]["scan"]["ipc"]


@pytest.mark.parametrize(
    ("platform", "ddio", "critical", "ordinary"),
    [
        ("xeon-gold-6140", {}, "0x1ff", "0x00c"),
        ("xeon-gold-6140", {"mask": "0x003"}, "0x7fc", "0x00c"),
        ("epyc-7763", {}, "0xffff", "0x00c"),
    ],
)
def test_a4_gives_critical_tenants_the_ways_beside_ddios(platform, ddio, critical, ordinary):
    table = {"workload": {"kind": "random", "size": "64KiB"}}
    tenants = {"web": table | {"priority": "critical"}, "batch": table}
    scenario = {"platform": platform, "duration": "100us", "ddio": ddio, "tenants": tenants}
    found = run(scenario, "a4")["tenants"]
    assert (found["web"]["mask"], found["batch"]["mask"]) == (critical, ordinary)
