"""The formulas that pick allocations, against the simulator and against plain arithmetic."""

import numpy as np
import pytest

from waylab.scenarios import load, run
from waylab.studies import optimize
from waylab.studies.execution.entries import label_of
from waylab.studies.execution.solo import judged
from waylab.studies.search.corrections import doubts, expected_errors, traits_of
from waylab.studies.search.estimate import Estimator, account_of
from waylab.studies.search.goals import Objective
from waylab.studies.search.guide import Guide
from waylab.studies.search.space import Space, WayRange
from waylab.studies.search.working_sets import WorkingSets

STORE = {"kind": "service", "rate": "50k", "lookups": 64, "size": "2MiB", "exponent": 0}
NODE = {
    "platform": {"preset": "xeon-gold-6140", "llc": {"slices": 4}, "l2": {"size": "256KiB"}},
    "duration": "60ms",
    "warmup": "40ms",
    "tenants": {
        "store": {"workload": STORE},
        "table": {"workload": {"kind": "profile", "loops": [["1MiB", 10], ["3MiB", 10]]}},
        "scan": {"workload": {"kind": "profile", "loops": [["64MiB", 20]], "parallel": 8}},
    },
}


@pytest.fixture(scope="module")
def now():
    return run(NODE)


def misses_beyond(sets, cache_bytes):
    (_,), (distances,), (shares,) = sets.reuses(l2_bytes=2**18)
    order = np.argsort(distances)
    return 1 - np.interp(
        cache_bytes, distances[order], (shares[order].cumsum() - shares[order] / 2)
    )


def test_an_even_store_misses_what_its_cache_has_no_room_for():
    size_bytes = 8 * 2**20
    store = WorkingSets.of_stores(np.array([size_bytes], float), np.array([0.0]))
    # All of the index fits, and half of the values. A lookup reads one line of each.
    assert misses_beyond(store, 0.625 * size_bytes) == pytest.approx(0.25, rel=0.05)
    assert misses_beyond(store, 1.2 * size_bytes) == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize("spans", [[(1, 11), (1, 11), (0, 1)], [(5, 11), (0, 5), (0, 5)]])
def test_estimated_speedups_are_close_to_simulated_ones(now, spans):
    scenario = load(NODE)
    space = Space.of(scenario, ["ways"])
    candidate = space.declared._replace(shares=tuple(WayRange(*each) for each in spans))
    estimator = Estimator(scenario, space, [account_of(scenario)], now)
    estimated = estimator.slowdowns_now[0] / estimator.estimate([candidate]).slowdowns[0, 0]
    tenants = run(NODE, f"fixed,masks={space.policy(candidate).parameters['masks']}")["tenants"]
    simulated = [tenants[name]["ipc"] / now["tenants"][name]["ipc"] for name in estimator.names]
    assert max(simulated) > 1.4
    assert estimated == pytest.approx(simulated, rel=0.15)


@pytest.mark.parametrize("disk_span", [(0, 1), (1, 11)])
def test_a_disk_needs_its_lines_to_last_but_no_room(disk_span):
    disk = {"workload": {"kind": "storage", "rate": "1GB/s", "depth": 16}}
    scenario = load(NODE | {"tenants": {"scan": NODE["tenants"]["scan"], "disk": disk}})
    space, alone = Space.of(scenario, ["ways"]), {"disk": run(scenario.alone("disk", 60_000_000))}
    alone["scan"] = run(scenario.alone("scan", 60_000_000))
    candidate = space.declared._replace(shares=(WayRange(0, 1), WayRange(*disk_span)))
    estimator = Estimator(scenario, space, [account_of(scenario)], judged(run(scenario), alone))
    after = judged(run(scenario, label_of(space.policy(candidate))), alone)
    estimated = estimator.estimate([candidate]).slowdowns[0, 0, 1]
    assert estimated == pytest.approx(after["tenants"]["disk"]["slowdown"], rel=0.1)


def first_tried(scenario, objective, now, protects):
    guide = Guide(scenario, Space.of(scenario, ["ways"]), objective, now, protects)
    return guide.explore(lambda candidates: {}, most_runs=1)[0]


def test_the_guide_allows_for_what_a_critical_tenant_may_turn_out_to_be(now):
    def ways_of_scan(alternatives):
        scenario = load(NODE, {"tenants.scan.priority": "critical", "alternatives": alternatives})
        objective = Objective.parse(scenario, "table.ipc").spelt_out(now)
        return first_tried(scenario, objective, now, protects=True).shares[2].mask.ways

    assert ways_of_scan([]) == 1
    assert ways_of_scan([{"tenants.scan.workload.loops": [["1MiB", 20]]}]) > 1


def test_a_latency_limit_allows_for_the_queue_that_shortens_with_the_requests():
    def ways_of_store(rate):
        changes = {"tenants.store.workload.rate": rate, "tenants.store.workload.size": "4MiB"}
        scenario = load(NODE, changes)
        now = run(scenario)
        aim_ns = 0.7e9 * now["tenants"]["store"]["p99_latency_seconds"]
        limit = {"store.p99": f"{aim_ns / 0.9:.0f}ns"}  # the guide stays a tenth under a limit
        objective = Objective.parse(scenario, "table.ipc", limit).spelt_out(now)
        best = first_tried(scenario, objective, now, protects=False)
        return best.shares[0].mask.ways if best.shares[0] != best.shares[1] else 0

    assert ways_of_store("50k") < ways_of_store("10k")


def test_an_error_carries_over_to_allocations_that_are_alike_for_the_tenant():
    apart, shifted, shared = [(0, 4), (4, 11)], [(7, 11), (0, 7)], [(0, 11), (0, 11)]
    slowdowns = np.array([[1.5, 1.0], [1.5, 1.0], [1.1, 1.3]])
    traits = traits_of(np.array([apart, shifted, shared]), slowdowns)
    expected = expected_errors(traits, traits[:1], np.array([[0.2, -0.1]]))
    assert expected[1] == pytest.approx([0.2, -0.1], rel=0.02)
    assert (abs(expected[2]) < abs(expected[1])).all()
    assert doubts(traits, traits[:1])[1].max() < 0.15 < 0.9 < doubts(traits, traits[:1])[2].min()


@pytest.mark.slow
def test_a_few_guided_runs_find_as_much_as_many_blind_ones(monkeypatch):
    def throughput(runs):
        found = optimize(NODE, search=["ways"], runs=runs, trials=0, workers=1)
        return found["advice"]["goal"]

    guided = throughput(8)
    monkeypatch.setattr(Guide, "applies", lambda *_: False)
    assert guided >= 0.99 * throughput(32)


def test_masks_that_overlap_in_part_are_less_simple_than_equal_or_separate_ones():
    space = Space.of(load(NODE), ["ways"])

    def complexity(*spans):
        shares = tuple(WayRange(*each) for each in spans)
        return space.complexity(space.declared._replace(shares=shares))

    assert complexity((0, 3), (3, 6), (6, 9)) < complexity((0, 6), (0, 6), (3, 9))
