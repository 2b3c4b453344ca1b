"""What every backend must do: the simulator, and the host on a fake kernel and on a real one."""

import json
from contextlib import closing
from math import isnan

import pytest
from host_rig import Script

from waylab.backends.host.backend import Host
from waylab.backends.simulated import Simulated
from waylab.models import Allocation, InputError, Need, RunError, WayMask
from waylab.policies import Policy
from waylab.runs.folder import RunFolder
from waylab.runs.intervals import COLUMNS
from waylab.scenarios.runner import run_on

MS = 1_000_000


class Stage:
    """One scenario serves all: the simulator takes its workloads, and the host its processes."""

    def __init__(self, rig, is_simulated):
        self.rig, self.is_simulated = rig, is_simulated

    def scenario(self, a=(), b=(), **keys):
        def tenant(more):
            workload = {"kind": "random", "size": "256KiB", "instructions": 2000}
            return {"workload": workload, "pids": [self.rig.process().pid], **dict(more)}

        return self.rig.scenario({"a": tenant(a), "b": tenant(b)}, **{"duration": "60ms"} | keys)

    def open(self, scenario):
        if self.is_simulated:
            return closing(Simulated(scenario.timeline, exact=False))
        return closing(Host(scenario.timeline, None, self.rig.kernel))

    def run(self, scenario, policy=None, out=None):
        with self.open(scenario) as backend:
            policy = policy or scenario.policy.build()
            return run_on(backend, scenario, policy, out and RunFolder(out, {}))

    def admit_all(self, backend, scenario):
        for plan in scenario.timeline.plans:
            backend.arrive(plan)
        tenants = (plan.tenant for plan in scenario.timeline.plans)
        backend.apply(Allocation.declared(backend.limits, tenants), ())
        backend.advance(MS, lambda _: None, False)
        backend.sample()
        return backend.allocation()


@pytest.fixture(params=["sim", "fake", "real"])
def stage(request, rig_on):
    if request.param == "sim":
        return Stage(rig_on(cache_ids=(0,)), is_simulated=True)
    return Stage(request.getfixturevalue(request.param), is_simulated=False)


def test_what_is_applied_is_read_back(stage):
    scenario = stage.scenario(a={"ways": 2}, b={"ways": 3})
    with stage.open(scenario) as backend:
        first = stage.admit_all(backend, scenario)
        assert (first.mask("a"), first.mask("b")) == (WayMask(0x3), WayMask(0x1C))
        changes = {
            Need.MASKS: lambda now: now.move_ways(1, giver="b", taker="a"),
            Need.DDIO_MASK: lambda now: now.with_ddio(4),
            Need.BANDWIDTH: lambda now: now.with_bandwidth("b", 30),
        }
        assert Need.MASKS in backend.offers
        for need in changes.keys() & backend.offers:
            backend.apply(wanted := changes[need](backend.allocation()), ())
            assert backend.allocation() == wanted != first
        backend.apply(wanted := backend.allocation().unpartitioned(), ())
        assert backend.allocation() == wanted


def test_time_passes_and_a_sample_covers_it(stage):
    scenario = stage.scenario()
    with stage.open(scenario) as backend:
        stage.admit_all(backend, scenario)
        times = []
        assert backend.advance(50 * MS, times.append, False) == 50 * MS
        sample = backend.sample()
    assert times == sorted(times) and all(0 <= time <= 50 * MS for time in times)
    assert sample.elapsed_ns > 0 and len(sample.sockets) == backend.limits.sockets
    assert list(sample.tenants) == ["a", "b"]
    for counters in sample.tenants.values():
        assert counters.elapsed_ns == sample.elapsed_ns
        assert isnan(counters.instructions) == (Need.CORE_COUNTERS not in backend.offers)
        assert isnan(counters.llc_occupancy_bytes) == (Need.OCCUPANCY not in backend.offers)
        assert isnan(counters.drops)
    assert isnan(sample.sockets[0].ddio.write_hits) == (Need.DDIO_COUNTERS not in backend.offers)


def test_tenants_come_and_go_with_their_groups(stage):
    class Watch(Policy):
        def arrange(self, seen):
            casts.append((seen.time_ns // MS, [g.name for g in seen.allocation.sockets[0].groups]))

    casts = []
    scenario = stage.scenario(a={"ways": 2, "stop": "40ms"}, b={"ways": 2, "start": "20ms"})
    stage.run(scenario, Watch())
    assert casts == [(0, [".default", "a"]), (20, [".default", "a", "b"]), (40, [".default", "b"])]


def test_the_run_folder_is_the_same(stage, tmp_path):
    import polars as pl

    events = [{"at": "20ms", "set": {"tenants.a.ways": 3}}]
    scenario = stage.scenario(a={"ways": 2}, events=events, warmup="20ms")
    summary = stage.run(scenario, out=tmp_path / "out")
    assert json.loads((tmp_path / "out/summary.json").read_text()) == summary
    assert summary["complete"] and summary["tenants"]["a"]["mask"] == "0x007"
    assert summary["tenants"]["a"].keys() >= {"ipc", "llc_misses", "operations_per_second"}
    rows = pl.read_parquet(tmp_path / "out/intervals.parquet")
    assert rows.columns == list(COLUMNS)
    ways = rows.filter(tenant="a")["ways"]
    assert (ways[0], ways[-1], rows["time_seconds"][-1]) == (2, 3, 0.06)


def test_an_illegal_allocation_never_reaches_the_machine(stage):
    scenario = stage.scenario(duration="1h", sample="20ms")
    with pytest.raises(RunError, match="has holes"):
        stage.run(scenario, Script(lambda seen: seen.allocation.with_mask("a", WayMask(0x5))))


def test_a_need_that_is_not_offered_is_refused_beforehand(stage):
    class Greedy(Policy):
        needs = tuple(Need)

    with stage.open(stage.scenario()) as backend:
        backend.offers -= {Need.SANITIZING}
        with pytest.raises(InputError, match="Greedy needs"):
            backend.check_policy(Greedy())


def test_progress_can_stop_a_run_and_closing_twice_is_harmless(stage):
    def stop(time_ns):
        raise KeyboardInterrupt

    scenario = stage.scenario(duration="1h")
    with stage.open(scenario) as backend:
        stage.admit_all(backend, scenario)
        with pytest.raises(KeyboardInterrupt):
            backend.advance(3600_000 * MS, stop, False)
        backend.close()
