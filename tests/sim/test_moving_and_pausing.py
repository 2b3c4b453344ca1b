import numpy as np
import pytest

from waylab.policies import Duration, Policy
from waylab.scenarios import load, run

FORWARDER = "{kind: forwarder, rate: 1Gbps, ring: 256%s}"


def scripted(*steps):
    """A policy that makes one change every millisecond."""

    class Scripted(Policy):
        interval = Duration("1ms")

        def step(self, seen):
            index = seen.time_ns // self.interval - 1
            return steps[index](seen.allocation) if index < len(steps) else None

    return Scripted


@pytest.fixture
def play(write):
    def play_scenario(tenants, policy, timing="duration: 6ms\nwarmup: 3ms"):
        file = write("s.yaml", f"platform: xeon-d-1540\n{timing}\ntenants:\n  {tenants}\n")
        return run(load(file), policy)

    return play_scenario


def pause(name, paused=True):
    return lambda allocation: allocation.with_paused(name, paused)


def move(name, *cpus):
    return lambda allocation: allocation.with_cpus(name, cpus)


def test_a_batch_tenant_scales_with_its_cores(play):
    tenant = "job: {workload: {kind: random, size: 16KiB}}"
    one, three = (
        play(tenant, policy)["tenants"]["job"]["operations_per_second"]
        for policy in (scripted(), scripted(move("job", 2, 3, 4)))
    )
    assert three == pytest.approx(3 * one, rel=0.02)


def test_time_spent_paused_counts_against_a_tenants_rate(play):
    tenant, timing = "job: {workload: {kind: random, size: 16KiB}}", "duration: 4ms"
    full, half = (
        play(tenant, policy, timing)["tenants"]["job"]["operations_per_second"]
        for policy in (scripted(), scripted(pause("job"), lambda a: a, pause("job", False)))
    )
    assert half == pytest.approx(full / 2, rel=0.03)


def test_a_tenant_that_moves_keeps_its_lines_in_the_llc(play):
    tenant = "job: {cores: 2, workload: {kind: sequential, size: 2MiB}}"
    policy = scripted(lambda a: a, lambda a: a, move("job", 4, 5, 6))
    assert play(tenant, policy)["tenants"]["job"]["llc_misses"] == 0


def test_a_trace_keeps_its_place_through_a_pause_and_a_move(play, tmp_path):
    np.save(tmp_path / "t.npy", np.arange(100_000, dtype=np.uint64) * 64)
    tenant = "app: {workload: {kind: trace, file: t.npy, at_end: stop, extra_instructions: 100}}"
    steady = play(tenant, scripted(), "")
    moved = play(tenant, scripted(pause("app"), move("app", 3), pause("app", False)), "")
    assert moved["tenants"]["app"]["accesses"] == steady["tenants"]["app"]["accesses"]
    assert moved["simulated_seconds"] == pytest.approx(steady["simulated_seconds"] + 2e-3, rel=0.05)


def test_an_event_leaves_a_moved_tenant_where_it_is(play):
    tenant = "job: {workload: {kind: random, size: 16KiB}}"
    event = "\nevents: [{at: 2ms, set: {tenants.job.workload.size: 8KiB}}]"
    one, two = (
        play(tenant + event, policy)["tenants"]["job"]["cycles"]
        for policy in (scripted(), scripted(move("job", 2, 3)))
    )
    assert two == pytest.approx(2 * one, rel=0.02)


@pytest.mark.parametrize(
    ("steps", "flows"),
    [
        ((move("switch", 4, 5),), True),
        ((move("echo", 6, 7),), True),
        ((pause("switch"),), False),
        ((pause("switch"), pause("switch", False)), True),
    ],
)
def test_packets_follow_a_switch_and_its_client(play, steps, flows):
    tenants = "switch: {workload: {kind: switch}}\n  echo: {workload: %s}"
    echo = play(tenants % (FORWARDER % ", via: switch"), scripted(*steps))["tenants"]["echo"]
    assert echo["operations_per_second"] == pytest.approx(flows * 1e9 / 8 / 1520, rel=0.03)
