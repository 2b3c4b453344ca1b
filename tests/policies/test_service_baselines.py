"""tail-cat, PARTIES and Heracles: their states on a bench, and what they gain in the simulator."""

from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from services_rig import SERVICE, bench_for, held, serving, until

from waylab.policies.latency.heracles import MACHINE, Heracles
from waylab.policies.latency.parties import Parties
from waylab.policies.latency.sdcp import Sdcp
from waylab.policies.latency.tail_cat import TailCat
from waylab.policies.testing import Coverage, check_conformance
from waylab.scenarios import load, run

PAIR = {"service": SERVICE, "batch": {}}
QUIET = serving(load=0.3, slack=0.8)


def latency_by_ways(latency):
    return {"service": {"latency": lambda allocation: latency(allocation.ways("service"))}}


def test_tail_cat_stops_at_the_first_width_that_meets_the_target():
    bench = bench_for(TailCat(), PAIR)
    bench.step(latency_by_ways(lambda ways: 4.5 / ways), times=20)
    assert (bench.state, *map(bench.allocation.ways, PAIR)) == ("on target", 5, 15)
    bench.step(latency_by_ways(lambda ways: 6.5 / ways), times=30)
    assert (bench.state, bench.allocation.ways("service")) == ("on target", 7)


def test_tail_cat_settles_for_the_lowest_tail_which_need_not_be_the_widest():
    bench = bench_for(TailCat(), PAIR)
    bench.step(latency_by_ways(lambda ways: 2 + abs(ways - 12)), times=45)
    assert (bench.state, bench.allocation.ways("service")) == ("out of reach", 12)


def needing(name, cores, ways):
    """Its latency is nine tenths of its target with these, and grows with what it lacks."""

    def latency(allocation):
        return 0.9 * max(cores / len(allocation.cpus[name]), ways / allocation.ways(name))

    return {name: {"latency": latency}}


def test_parties_starts_evenly_and_finds_each_service_the_resource_that_it_lacks():
    bench = bench_for(Parties(), {"a": SERVICE, "b": SERVICE, "batch": {}})
    assert [held(bench, name) for name in ("a", "b", "batch")] == [(8, 10), (8, 10), (0, 0)]
    bench.step(needing("a", 10, 2) | needing("b", 2, 14), times=100)
    assert bench.states[:3] == ["Steady", "Upsize", "Revert"]
    assert held(bench, "a")[0] >= 10 and held(bench, "b")[1] >= 14


def test_parties_undoes_a_downsize_that_hurts_and_then_rests():
    bench = bench_for(Parties(), PAIR)
    rates = {"service": {"latency": lambda now: 0.5 if len(now.cpus["service"]) > 13 else 2}}
    while bench.step(rates).state != "Revert":
        pass
    assert held(bench, "batch") == (2, 2)
    assert bench.step(rates, times=59).state == "Steady"
    assert bench.step(rates).state == "Downsize"


def test_heracles_takes_every_transition():
    coverage = Coverage(MACHINE)
    bench = bench_for(Heracles(cooldown="60s"), PAIR, coverage=coverage)
    until(bench, "enable", QUIET)
    assert (bench.time_ns, held(bench, "batch")) == (16e9, (1, 2))

    def falls_until_five_ways(allocation):
        return 1e9 / min(allocation.ways("batch"), 5)

    until(bench, "roll back", QUIET, memory={"memory_bytes": falls_until_five_ways})
    assert held(bench, "batch") == (1, 5)

    def by_core(allocation):
        return 7e9 * len(allocation.cpus["batch"])

    until(bench, "try ways", QUIET, memory={"memory_bytes": by_core})
    assert held(bench, "batch")[0] == 8
    bench.step(memory={"memory_bytes": 72e9})
    assert held(bench, "batch")[0] == 6
    assert bench.step(serving(0.3, 0.08), memory={"memory_bytes": 0}).transitions == ("hold",)
    until(bench, "cut cores", serving(0.3, 0.02))
    assert held(bench, "batch")[0] == 2
    until(bench, "cool down", serving(0.3, -1))
    assert held(bench, "batch") == (0, 0)
    off_ns = bench.time_ns
    until(bench, "enable", QUIET)
    assert bench.time_ns - off_ns == 64e9
    until(bench, "no way left", QUIET, memory={"memory_bytes": lambda now: 1e9 / now.ways("batch")})
    until(bench, "disable", serving(0.9, 0.8))
    assert held(bench, "service") == (16, 20)
    assert coverage.untaken() == []


@pytest.mark.parametrize("policy", [Sdcp, TailCat, Parties, Heracles])
def test_conformance(policy):
    check_conformance(policy, ways=(4, 11), sockets=2, steps=10)


SOMETIMES_MISSING = st.none() | st.floats(0, 1.2)


@pytest.mark.parametrize(
    "build", [lambda: Sdcp(long_interval="4s"), Parties, lambda: Heracles(long_steps=2)]
)
@settings(max_examples=15)
@given(st.lists(st.tuples(*[SOMETIMES_MISSING] * 3, st.integers(1, 12)), max_size=6))
def test_groups_share_no_core_and_no_way_whatever_is_reported(build, stretches):
    bench = bench_for(build(), PAIR | {"vault": {"secure": True}}, cores=6, ways=8)
    for offered, latency, traffic, steps in stretches:
        rates = {"service": {"offered": offered and 1000 * offered, "latency": latency}}
        for _ in range(steps):
            bench.step(rates, memory={"memory_bytes": traffic and 60e9 * traffic})
            now = bench.allocation
            assert "service" not in now.paused
            for a, b in combinations(now.cpus.keys() - set(now.paused), 2):
                assert not {*now.cpus[a]} & {*now.cpus[b]}
                assert now.group_of(a) == now.group_of(b) or not now.mask(a) & now.mask(b)


CROWDED = """
platform: xeon-d-1540
duration: 3s
warmup: 2s
tenants:
  service:
    cores: 2
    target_latency: 100us
    workload:
      {kind: service, rate: 500k, load: 30%, work: 8000, lookups: 64, size: 3MiB, exponent: 0}
  batch:
    cores: 6
    workload: {kind: sequential, size: 256MiB}
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    "policy",
    ["tail-cat,interval=100ms", "parties,interval=100ms", "heracles,interval=100ms,long_steps=4"],
)
def test_it_keeps_a_target_that_sharing_misses(write, policy):
    scenario = load(write("s.yaml", CROWDED))
    shared, managed = (run(scenario, each)["tenants"] for each in ("shared", policy))
    assert shared["service"]["time_on_target"] < 0.1 < 0.8 < managed["service"]["time_on_target"]
    assert managed["batch"]["operations_per_second"] > 0


def test_the_terminal_shows_the_targets_percentile_emu_and_leaks(waylab):
    keys = "--set", "tenants.service.target_percentile=99.9"
    ran = waylab("run", "sdcp-audit", *keys).stdout
    assert "service: p999 latency" in ran and "leaked lines 0" in ran and "EMU" in ran
    compared = waylab("compare", "sdcp-audit", "--seeds", 1, "--policy", "sdcp", *keys).stdout
    assert all(row in compared for row in ("p999 latency of service", "EMU", "CPU use"))


@pytest.mark.parametrize("policy", [Sdcp, Parties, Heracles])
def test_an_idle_service_lends_and_a_batch_arrival_undoes_nothing(policy):
    bench = bench_for(policy(), PAIR)
    bench.step({"service": {"offered": None}}, times=40)
    assert held(bench, "batch") == (0, 0)
    bench.step({"service": {"offered": 0}}, times=40)
    before = held(bench, "service")
    bench.arrive("late")
    assert held(bench, "service") == before < (16, 20) and held(bench, "batch")[1] >= 2


@pytest.mark.slow
def test_tenants_that_starve_or_get_more_cores_than_they_declare_are_named(write, waylab):
    (starved,) = run(write("s.yaml", CROWDED), "sdcp")["warnings"]
    assert "kept batch paused" in starved
    done = waylab("compare", "overlap", "--seeds", 1, "--policy", "shared", "--policy", "parties")
    assert "lower had 8.0 cores" in done.stderr and "Most throughput" not in done.stdout


@pytest.mark.parametrize("policy", ["parties,interval=5ms", "heracles,interval=2ms"])
def test_a_forwarder_beside_the_service_keeps_its_core_and_its_packets(policy):
    service = {"kind": "service", "rate": "200k", "load": "20%", "size": "1MiB"}
    tenants = {
        "router": {"priority": "critical", "workload": {"kind": "forwarder", "rate": "2Gbps"}},
        "web": {"target_latency": "200us", "workload": service},
        "batch": {"workload": {"kind": "random", "size": "2MiB"}},
    }
    platform = {"preset": "xeon-gold-6140", "cores": 5, "llc": {"slices": 2}}
    tree = {"platform": platform, "duration": "60ms", "warmup": "40ms", "tenants": tenants}
    router, web, batch = run(tree, policy)["tenants"].values()
    assert (router["drops"], router["mean_cores"]) == (0, pytest.approx(1))
    assert web["time_on_target"] == 1 and batch["instructions"] > 0
