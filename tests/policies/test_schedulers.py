"""The job queue, `least-loaded` and `dynamic-priority`, on made-up counters."""

from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jobs_rig import CRITICAL, IDLE, knee_at, pretend, rows_of, scenario_of

from waylab.models import DEFAULT_GROUP, InputError, WayMask
from waylab.policies.scheduling.dynamic_priority import DynamicPriority
from waylab.policies.scheduling.least_loaded import LeastLoaded
from waylab.policies.testing import check_conformance
from waylab.scenarios import run

ALL_WAYS = WayMask(0xFFF)
random_jobs = st.lists(
    st.tuples(st.integers(0, 30), st.integers(1, 24), st.integers(1, 4), st.booleans()),
    min_size=6,
    max_size=16,
)


def is_unpartitioned(allocation):
    groups = [group for socket in allocation.sockets for group in socket.groups]
    return all(
        (each.name, each.mask, each.bandwidth_percent) == (DEFAULT_GROUP, ALL_WAYS, 100)
        for each in groups
    )


@pytest.mark.parametrize(
    "policy",
    ["least-loaded", "static", "dynamic-priority", "dynamic-priority,discover=true"],
)
@settings(max_examples=12)
@given(drawn=random_jobs)
def test_no_job_overtakes_and_all_is_given_back(tmp_path_factory, policy, drawn):
    jobs = {
        f"job-{index}": {"start": f"{at * 700}ms", "length": f"{length * 500}ms", "cores": cores}
        | (CRITICAL if is_critical else {})
        for index, (at, length, cores, is_critical) in enumerate(drawn)
    }
    scenario = scenario_of(tmp_path_factory.mktemp("s"), jobs, duration="220s", sample="220s")
    often = ",rebalance_every=2s" * policy.startswith("dynamic") or ",interval=20s"
    summary, machine = pretend(scenario, policy + often)
    rows = summary["jobs"]["rows"]
    assert [row["name"] for row in rows] == sorted(jobs, key=lambda n: drawn[int(n[4:])][0])
    starts = [round(row["arrival_seconds"] + row["queue_seconds"], 6) for row in rows]
    assert starts == sorted(starts)
    for row, start in zip(rows, starts, strict=True):
        assert row["end_seconds"] - start == pytest.approx(drawn[int(row["name"][4:])][1] / 2)
        assert len(machine.at(start + 1e-6).cpus[row["name"]]) == row["cores"]
    for allocation in machine.history.values():
        for socket in allocation.sockets:
            assert not any(a.mask.overlaps(b.mask) for a, b in combinations(socket.groups, 2))
    assert is_unpartitioned(machine.allocation()) and not machine.allocation().cpus


@pytest.mark.parametrize("policy", ["least-loaded", "dynamic-priority"])
def test_a_small_job_waits_behind_a_large_one(tmp_path, policy):
    jobs = {"first": {"cores": 3, "length": "10s"}, "large": {"cores": 4, "length": "5s"}}
    summary, _ = pretend(scenario_of(tmp_path, jobs | {"small": {}}, sockets=1), policy)
    assert [row["queue_seconds"] for row in summary["jobs"]["rows"]] == [0, 10, 15]
    assert summary["jobs"]["mean_queue_seconds"] == pytest.approx(25 / 3)


def test_least_loaded_takes_the_socket_with_fewest_busy_cores(tmp_path):
    jobs = {"a": {"cores": 2}, "b": {}, "c": {}, "d": CRITICAL}
    summary, machine = pretend(scenario_of(tmp_path, jobs), "least-loaded")
    assert [row["socket"] for row in summary["jobs"]["rows"]] == [0, 1, 1, 0]
    assert all(map(is_unpartitioned, machine.history.values())) and not summary["reallocations"]


def test_jobs_keep_off_the_cores_of_a_tenant_that_is_yet_to_start(tmp_path):
    tenants = {"late": {"cores": 3, "start": "10s", "stop": "20s", "workload": IDLE}}
    scenario = scenario_of(tmp_path, {"a": {}, "b": {}}, sockets=1, tenants=tenants)
    summary, _ = pretend(scenario, "least-loaded")
    assert [row["queue_seconds"] for row in summary["jobs"]["rows"]] == [0, 20]
    assert list(summary["tenants"]) == ["late"]


def test_a_priority_job_is_probed_after_its_warmup_and_keeps_the_first_that_passes(tmp_path):
    scenario = scenario_of(tmp_path, {"p": CRITICAL, "b": {}}, sockets=1)
    summary, machine = pretend(scenario, "dynamic-priority")
    groups = [machine.at(seconds).group_of("p") for seconds in (2, 3, 5, 7, 59)]
    tried = [(each.mask.ways, each.bandwidth_percent) for each in groups]
    assert tried == [(12, 100), (2, 10), (2, 20), (3, 10), (3, 10)]
    assert machine.at(59).mask("b") == WayMask(0xFF8)
    jobs = summary["jobs"]
    assert jobs["time_on_target"] == pytest.approx(53 / 60)
    assert jobs["priority_ipce"] == pytest.approx((7 * 0.2 + 53 * 0.95) / 60)
    assert jobs["ipce"] == pytest.approx((jobs["priority_ipce"] + 0.2) / 2)


@pytest.mark.parametrize("end", [3.5, 5, 8, 9.5])
def test_a_probe_whose_job_ends_midway_releases_everything(tmp_path, end):
    jobs = {"p": CRITICAL | {"length": f"{end}s"}, "b": {}, "next": CRITICAL | {"start": "20s"}}
    policy = "dynamic-priority,ways=9-11,bandwidth=100,limit_batch=true"  # all there is
    _, machine = pretend(scenario_of(tmp_path, jobs, sockets=1), policy, knee_at(10))
    assert not is_unpartitioned(machine.at(end - 0.1)) and is_unpartitioned(machine.at(end))
    assert machine.at(59).ways("next") == 10


def test_probes_wait_in_order_for_ways_and_start_when_a_job_ends(tmp_path):
    jobs = {"a": CRITICAL | {"length": "30s"}} | dict.fromkeys("bcde", CRITICAL)
    _, machine = pretend(scenario_of(tmp_path, jobs, cores=8, sockets=1), "dynamic-priority")
    holders = [set(machine.at(each).sockets[0].partitions) for each in (4, 29, 59)]
    assert holders == [{*"ab"}, {*"abc"}, {*"bcd"}]


def test_buffers_come_on_top_of_the_result(tmp_path):
    policy = "dynamic-priority,buffer_ways=1,buffer_bandwidth=20"
    group = pretend(scenario_of(tmp_path, {"p": CRITICAL}), policy)[1].at(59).group_of("p")
    assert (group.mask.ways, group.bandwidth_percent) == (4, 30)


@pytest.mark.parametrize(("reprobe", "ways"), [("true", 4), ("false", 2)])
def test_a_job_that_falls_below_its_target_is_probed_again(tmp_path, reprobe, ways):
    def growing(name, allocation, seconds):
        return knee_at(2 if seconds < 15 else 4)(name, allocation, seconds)

    policy = f"dynamic-priority,reprobe={reprobe}"
    assert (
        pretend(scenario_of(tmp_path, {"p": CRITICAL}), policy, growing)[1].at(59).ways("p") == ways
    )


def by_first_letter(name, allocation, seconds):
    return 0.1 if name.startswith("h") else 0.9


def test_priority_jobs_spread_and_batch_jobs_avoid_stalls(tmp_path):
    jobs = {"hog": {}, "a": {"cores": 2}, "b": {"start": "2s"}}
    jobs |= {"p": CRITICAL | {"start": "3s"}, "q": CRITICAL | {"start": "3s"}}
    rows = rows_of(pretend(scenario_of(tmp_path, jobs), "dynamic-priority", by_first_letter)[0])
    assert rows["b"]["socket"] == rows["a"]["socket"] != rows["hog"]["socket"]
    assert rows["p"]["socket"] != rows["q"]["socket"]


@pytest.mark.parametrize("rebalance", [True, False])
def test_rebalancing_swaps_jobs_to_even_out_stalls(tmp_path, rebalance):
    scenario = scenario_of(tmp_path, {name: {} for name in ("hog", "a", "hog-2", "b")}, cores=2)
    summary, machine = pretend(scenario, f"dynamic-priority,{rebalance=}", by_first_letter)
    apart = [machine.at(t).socket_of("hog") != machine.at(t).socket_of("hog-2") for t in (29, 59)]
    assert apart == [False, rebalance]
    assert sum(row["time_away"] for row in summary["jobs"]["rows"]) == rebalance


def test_rebalancing_makes_room_for_the_head_of_the_queue(tmp_path):
    scenario = scenario_of(tmp_path, {"a": {}, "b": {}, "wide": {"cores": 4}})
    assert rows_of(pretend(scenario, "dynamic-priority")[0])["wide"]["queue_seconds"] == 30
    assert rows_of(pretend(scenario, "least-loaded")[0])["wide"]["queue_seconds"] is None


def test_discovery_goes_by_gain_and_ignores_hints(tmp_path):
    def ipce(name, allocation, seconds):
        return (
            knee_at(3)(name, allocation, seconds)
            if name == "sharp"
            else by_first_letter(name, 0, 0)
        )

    scenario = scenario_of(tmp_path, {"hog": CRITICAL, "sharp": {}, "calm": {}}, sockets=1)
    summary, machine = pretend(scenario, "dynamic-priority,discover=true", ipce)
    assert {n: m.ways for n, m in machine.at(59).sockets[0].partitions.items()} == {"sharp": 3}
    assert summary["policy_results"]["probes"] == 2


@pytest.mark.parametrize(
    "build",
    [LeastLoaded, DynamicPriority, lambda: DynamicPriority(discover=True, rebalance_every="2s")],
)
def test_conformance(build):
    check_conformance(build, ways=(4, 12), sockets=2, steps=12)


@pytest.mark.parametrize("policy", ["sdcp", "heracles", "parties"])
def test_a_policy_that_would_never_leave_a_core_free_is_refused_jobs(policy):
    jobs = {"list": {"sort": {"workload": {"kind": "random", "size": "1MiB"}}}}
    with pytest.raises(InputError, match="jobs would wait for ever"):
        run({"platform": "xeon-d-1540", "duration": "1ms", "jobs": jobs}, policy)


def test_a_job_that_plays_a_trace_once_is_not_moved():
    once = {"kind": "trace", "file": "bundled:sqlite.wlt", "at_end": "stop", "repeat": 10000}
    jobs = {"a": {"workload": once}, "b": {"workload": once}}
    jobs["wide"] = {"start": "1ms", "cores": 2, "workload": {"kind": "random", "size": "16KiB"}}
    platform = {"preset": "xeon-silver-4314", "cores": 2, "sockets": 2}
    scenario = {"platform": platform, "duration": "10ms", "jobs": {"list": jobs}}
    summary = run(scenario, "dynamic-priority,interval=2ms,rebalance_every=4ms")
    assert (summary["policy_results"]["moves"], summary["jobs"]["started"]) == (0, 2)
