"""Both probes: on made-up counters, and through `waylab probe`."""

import pytest

from waylab.models import InputError
from waylab.policies.probes.probe_allocation import ProbeAllocation
from waylab.policies.probes.probe_sensitivity import ProbeSensitivity
from waylab.policies.testing import Bench, check_conformance
from waylab.scenarios import run
from waylab.scenarios.schema.presets import preset
from waylab.studies.probing import probing_scenario

GRID = {"ways": "2-4", "bandwidth": "10,50"}


def bench_of(policy, **target):
    return Bench(policy, {"other": {"ways": 4}, "job": {"priority": "critical", **target}})


def ways_or_bandwidth(allocation):
    group = allocation.group_of("job")
    return 0.95 if group.mask.ways >= 3 or group.bandwidth_percent >= 50 else 0.5


@pytest.mark.parametrize(
    ("order", "target", "trials", "chosen"),
    [
        ("ascending", 0.9, 2, (2, 50)),
        ("ascending", 0.99, 6, (4, 50)),
        ("descending", 0.9, 6, (2, 50)),
        ("descending", 0.99, 1, (4, 50)),
        ("greedy", 0.9, 6, (3, 10)),
        ("full", 0.9, 6, (2, 50)),
        ("full", None, 6, (2, 50)),
    ],
)
def test_each_order_stops_and_chooses_as_published(order, target, trials, chosen):
    bench = bench_of(ProbeAllocation(order=order, **GRID), target_ipce=target)
    before = bench.allocation
    bench.step({"job": {"ipce": ways_or_bandwidth}}, times=10)
    results = bench.policy.results()
    assert (len(results["trials"]), tuple(results["chosen"].values())) == (trials, chosen)
    assert bench.allocation == before


def test_trials_are_exclusive_and_split_the_time_evenly():
    bench = bench_of(ProbeAllocation(time="12s", keep=True, **GRID))
    for trial in range(6):
        bench.step({"job": {"ipce": ways_or_bandwidth}})
        assert bench.time_ns == (3 + 2 * trial) * 10**9
        assert not bench.allocation.mask("job").overlaps(bench.allocation.mask("other"))
    bench.step(times=3)
    assert bench.allocation.ways("job") == 2


def test_faster_sampling_does_not_shorten_a_trial():
    bench = bench_of(ProbeAllocation(warmup="0s", time="600ms", sample="50ms", **GRID))
    bench.step({"job": {"ipce": 0.5}}, times=4)
    assert bench.time_ns == 200_000_000 and len(bench.policy.results()["trials"]) == 2


def test_the_memory_metric_ignores_other_stalls():
    counters = {"job": {"ipce": 0.5, "miss_stall_cycles": 0}}
    for metric, ways in ("ipce", 4), ("memory-ipce", 2):
        bench = bench_of(ProbeAllocation(order="ascending", metric=metric, **GRID), target_ipce=0.9)
        bench.step(counters, times=10)
        assert bench.policy.results()["chosen"]["ways"] == ways


@pytest.mark.parametrize("policy", [ProbeAllocation(**GRID), ProbeSensitivity(ways=3)])
def test_a_tenant_that_leaves_midway_leaves_nothing_behind(policy):
    bench = bench_of(policy)
    before = bench.allocation
    bench.step(times=3)
    assert bench.allocation.mask("other") != before.mask("other")
    bench.leave("job")
    assert bench.allocation == before.without("job") and not policy.results()["finished"]


def test_sensitivity_is_the_clamped_share_of_the_baseline_lost():
    ipces = {"idle": 0.8, "llc": 0.6, "memory-read": 0.9}

    def ipce(allocation):
        return ipces.get(allocation.stressors[0].kind, 0.4) if allocation.stressors else 0

    bench = bench_of(ProbeSensitivity(ways=6, bandwidth=50))
    before = bench.allocation
    bench.step({"job": {"ipce": ipce}}, times=9)
    found = {kind: loss["ipce"] for kind, loss in bench.policy.results()["sensitivities"].items()}
    rest = dict.fromkeys(("memory-write", "system-call", "prefetch"), 0.5)
    assert found == pytest.approx({"llc": 0.25, "memory-read": 0} | rest)
    assert bench.allocation == before


@pytest.mark.parametrize("build", [ProbeAllocation, lambda: ProbeSensitivity(ways=2)])
def test_conformance(build):
    check_conformance(build, ways=(4, 12), steps=12)


def test_the_command_prints_and_charts_the_table(waylab, tmp_path):
    flags = "--ways", "2-3", "--bandwidth", "20,100", "--time", "1s", "--warmup", "100ms"
    result = waylab("probe", "probe-random", *flags, "--out", "out")
    assert result.returncode == 0 and "at 20%" in result.stdout
    assert "Chosen: 3 ways at 20% bandwidth" in result.stdout
    assert "bandwidth limit" in (tmp_path / "out/probe.html").read_text()


def test_the_simulator_stresses_the_cache_and_does_not_model_system_calls():
    given = {"ways": "3", "time": "600ms", "warmup": "0s", "cooldown": "0s"}
    found = run(probing_scenario("probe-random", {}, True, given))["policy_results"]
    assert found["finished"] and found["sensitivities"]["system-call"] is None
    assert found["sensitivities"]["llc"]["ipce"] > 0.3


@pytest.mark.parametrize(
    ("scenario", "overrides", "sensitivity", "given", "words"),
    [
        ("probe-random", {}, False, {"tenant": "randon"}, "no tenant randon.*random"),
        ("probe-random", {}, False, {"bandwidth": "15"}, "in steps of 10%"),
        ("probe-random", {"tenants.random.stop": "5s"}, False, {}, "stops at 5s"),
        ("probe-random", {"tenants.random.cores": 16}, True, {}, "has 0 free cores"),
        ("jobs-low-demand", {}, False, {}, "has only jobs"),
    ],
)
def test_a_probe_that_cannot_be_made_is_refused(scenario, overrides, sensitivity, given, words):
    with pytest.raises(InputError, match=words):
        probing_scenario(scenario, overrides, sensitivity, given)


def probed(platform, tenants, given, sensitivity=False, **more):
    scenario = {"platform": platform, "duration": "1s", "tenants": tenants, **more}
    quick = {"warmup": "20ms", "cooldown": "0s"}
    return run(probing_scenario(scenario, {}, sensitivity, quick | given))["policy_results"]


SMALL_INCLUSIVE = {"preset": "xeon-d-1540", "llc": {"sets": 512}}  # ways of 256 KiB
TABLE = {"pages": "1G", "workload": {"kind": "random", "size": "1408KiB"}}


@pytest.mark.parametrize("order", ["full", "descending"])
def test_lines_that_an_inclusive_llc_keeps_in_other_ways_do_not_pass_for_a_small_need(order):
    given = {"ways": "1-8", "bandwidth": "100", "time": "400ms", "order": order}
    found = probed(SMALL_INCLUSIVE, {"table": TABLE}, given)
    (narrowest,) = (each for each in found["trials"] if each["ways"] == 1)
    assert found["chosen"]["ways"] in (6, 7)
    assert narrowest["llc_miss_ratio"] > 0.7


def test_lines_that_a_wide_trial_spread_out_do_not_pass_for_fitting_a_narrow_one():
    table = {"table": {"workload": {"kind": "random", "size": "1MiB"}}}
    given = {"ways": "1-8", "bandwidth": "100", "time": "400ms", "share_of_best": "98%"}
    up, down = (
        probed(SMALL_INCLUSIVE, table, given | {"order": o}) for o in ("full", "descending")
    )
    assert down["chosen"] == up["chosen"] and up["chosen"]["ways"] > 4


def test_the_widest_trial_leaves_the_others_a_way_of_their_own():
    bench = bench_of(ProbeAllocation(order="descending", warmup="0s"))
    ways = bench.seen.limits.ways
    assert bench.allocation.ways("job") == ways - 1
    assert not bench.allocation.mask("job").overlaps(bench.allocation.mask("other"))


def test_a_trial_stays_exclusive_through_events_and_they_hold_after_it():
    bench = bench_of(ProbeAllocation(warmup="0s", **GRID))
    bench.arrive("late", mask="0x00f")
    bench.arrive("other", mask="0x003", initial_bandwidth_percent=10)
    for _ in range(3):
        own = bench.allocation.mask("job")
        assert not any(own.overlaps(bench.allocation.mask(each)) for each in ("late", "other"))
        assert bench.allocation.bandwidth("other") == 10
        bench.step({"job": {"ipce": 0.5}})
    bench.step(times=8)
    assert [str(bench.allocation.mask(each)) for each in ("late", "other")] == ["0x00f", "0x003"]
    assert bench.allocation.bandwidth("other") == 10


def test_neighbours_keep_their_throttles_when_classes_run_short():
    hogs = {f"hog-{n}": {"initial_bandwidth_percent": 10} for n in range(7)}
    bench = Bench(ProbeAllocation(warmup="0s", **GRID), hogs | {"job": {"priority": "critical"}})
    assert bench.allocation.ways("job") == 2
    assert {bench.allocation.bandwidth(name) for name in hogs} == {10}


def test_nothing_is_chosen_from_trials_that_counted_nothing():
    bench = bench_of(ProbeAllocation(**GRID))
    bench.step({"job": None}, times=10)
    assert len(bench.policy.results()["trials"]) == 6 and not bench.policy.results()["chosen"]


def test_the_stressor_runs_on_the_tenants_node_of_sub_numa_clustering():
    platform = {"preset": "xeon-6980p", "cores": 6, "llc": {"slices": 6}}
    given = {"ways": "8", "time": "60ms"}
    table = {"pages": "1G", "workload": {"kind": "random", "size": "3MiB"}}
    first, last = (
        probed(platform, {"table": table | {"cpus": cpu}}, given, sensitivity=True)
        for cpu in ("0", "5")
    )
    losses = [each["sensitivities"]["memory-read"]["ipc"] for each in (first, last)]
    assert losses[1] == pytest.approx(losses[0], rel=0.2) and min(losses) > 0.2


@pytest.mark.parametrize(
    ("platform", "sensitivity", "words"),
    [("epyc-7763", False, "no limits in percent"), ("xeon-gold-6140", True, "give ways too")],
)
def test_a_bandwidth_that_would_be_ignored_is_refused(platform, sensitivity, words):
    with pytest.raises(InputError, match=words):
        probed(platform, {"table": TABLE}, {"bandwidth": "10"}, sensitivity)


def test_a_tenant_in_an_inclusive_llc_is_stressed_in_no_more_ways_than_were_asked():
    found = probed(SMALL_INCLUSIVE, {"app": TABLE}, {"ways": 3, "time": "120ms"}, sensitivity=True)
    assert found["trials"][0]["llc_miss_ratio"] == pytest.approx(1 - 768 / 1408, abs=0.15)


def test_the_stressor_stays_in_the_tenants_l3_where_another_tenant_joins_two():
    app = {"cpus": 12, "priority": "critical", "workload": {"kind": "random", "size": "1MiB"}}
    wide = {"cpus": "7-8", "workload": {"kind": "random", "size": "4KiB"}}
    platform = {"preset": "epyc-7763", "llc": {"slices": 1}, "l2": {"size": "128KiB"}}
    found = probed(platform, {"app": app, "wide": wide}, {"ways": 5, "time": "120ms"}, True)
    assert found["sensitivities"]["llc"]["ipc"] > 0.2


@pytest.mark.parametrize(("does_io", "masks"), [(False, [0x7, 0x1FF]), (True, [0x1C, 0x1FF])])
def test_a_trial_keeps_off_the_ways_that_a_neighbours_packets_fill(does_io, masks):
    tenants = {
        "job": {"priority": "critical"},
        "router": {"priority": "best-effort", "does_io": does_io},
    }
    policy = ProbeAllocation(ways="3,9", bandwidth="100", order="full")
    bench, tried = Bench(policy, tenants, limits=preset("xeon-gold-6140").limits()), []
    for _ in masks:
        bench.step({"job": {"ipce": 0.5}})
        tried.append(bench.allocation.mask("job").bits)
        assert not bench.allocation.mask("job").overlaps(bench.allocation.mask("router"))
    assert tried == masks
