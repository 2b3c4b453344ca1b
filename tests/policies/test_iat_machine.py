"""Each story takes IAT through one row of its table, from made-up counters."""

import pytest

from waylab.models import InputError, Need, WayMask
from waylab.policies.iat import Iat
from waylab.policies.testing import Bench, Coverage

M = 1e6
AGGREGATION = {
    "switch": {"ways": 2, "priority": "switch", "does_io": True},
    "echo": {"ways": 1, "priority": "critical", "does_io": True},
    "batch": {"ways": 1},
}
SLICING = {name: {"ways": 1, "priority": "critical", "does_io": True} for name in ("a", "b")}
SHARING = {"app": {"ways": 7, "priority": "critical"}, "x": {"ways": 2}, "y": {"ways": 2}}


def rates(references, misses=1, ipc=1.0):
    return {"llc_references": references * M, "llc_misses": misses * M, "ipc": ipc}


def tick(hits=None, misses=None, times=1, **tenants):
    """An interval, with DDIO's counts in millions a second. What is not named holds still."""
    ddio = {"write_hits": hits, "write_misses": misses}
    ddio = {name: count * M for name, count in ddio.items() if count is not None}
    return lambda bench: bench.step(tenants, ddio=ddio, times=times)


def outside(ways):
    return lambda bench: setattr(bench, "allocation", bench.allocation.with_ddio(ways))


def play(story, tenants=AGGREGATION, coverage=None, **parameters):
    bench = Bench(Iat(**parameters), tenants, coverage=coverage)
    bench.step({name: rates(20) for name in tenants}, ddio={"write_hits": 50 * M}, times=3)
    for event in story:
        event(bench)
    return bench


LEAK = tick(40, 10)
AT_MOST = tick(40, 10, times=5)
PRESS = tick(40, 10, switch=rates(40))
PRESS_HARDER = tick(30, 20, switch=rates(60))
STARVE = tick(switch=rates(40, misses=10, ipc=0.5))
CALM = tick(50, 0)

# label: the story, and then the state, DDIO's ways and the switch's
STORIES = {
    "1": ([LEAK], "I/O Demand", 3, 2),
    "2": ([LEAK, CALM, CALM], "Low Keep", 2, 2),
    "3": ([PRESS], "Core Demand", 2, 3),
    "4": ([PRESS, tick(40, 15)], "I/O Demand", 3, 3),
    "5": ([AT_MOST, CALM, CALM, LEAK], "I/O Demand", 5, 2),
    "6": ([LEAK, LEAK, CALM], "Reclaim", 3, 2),
    "7": ([LEAK, PRESS_HARDER], "Core Demand", 3, 3),
    "8": ([PRESS, tick(45, 5)], "Reclaim", 2, 3),
    "9": ([LEAK, tick(20, 5), tick(10, 15, switch=rates(60))], "Core Demand", 3, 3),
    "10": ([AT_MOST], "High Keep", 6, 2),
    "11": ([AT_MOST, CALM], "Reclaim", 5, 2),
    "12": ([AT_MOST, PRESS_HARDER], "Core Demand", 6, 3),
    "a": ([STARVE], "Core Demand", 2, 3),
    "b": ([AT_MOST, STARVE], "Core Demand", 6, 3),
    "c": ([AT_MOST, CALM, STARVE], "Core Demand", 5, 3),
    "d": ([outside(4), CALM], "Reclaim", 3, 2),
    "e": ([AT_MOST, outside(3), LEAK], "I/O Demand", 4, 2),
    "no-sample": ([LEAK, lambda bench: bench.step(ddio=None)], "I/O Demand", 3, 2),
    "stable": ([tick(50.5, 0.05, switch=rates(20.4))], "Low Keep", 2, 2),
    "ipc-only": ([tick(switch={"cycles": 3e9, "instructions": 2e9})], "Low Keep", 2, 2),
    "core-only": ([tick(batch=rates(20, misses=10, ipc=0.5))], "Low Keep", 2, 2),
}
SHUFFLE_FIRST = [tick(40, 10, y=rates(60, misses=10, ipc=0.8))]


@pytest.mark.parametrize("label", STORIES)
def test_transition(label):
    story, *expected = STORIES[label]
    bench = play(story)
    assert bench.decisions[-1].transitions == (label,)
    assert [bench.state, bench.allocation.ddio.ways, bench.allocation.ways("switch")] == expected
    assert all(decision.state and decision.reason for decision in bench.decisions)


def test_a_busy_tenant_on_ddio_is_shuffled_before_ddio_grows():
    bench = play(SHUFFLE_FIRST, SHARING)
    assert bench.decisions[-1].transitions == ("shuffle-first",)
    assert bench.allocation.mask("x") == bench.allocation.ddio == WayMask(0x600)
    assert bench.step().transitions == ("1",)


def test_the_stories_take_every_transition():
    coverage = Coverage(Iat.machine)
    for story, *_ in STORIES.values():
        play(story, coverage=coverage)
    play(SHUFFLE_FIRST, SHARING, coverage)
    assert coverage.untaken() == []


def test_steady_heavy_load_widens_ddio_a_way_at_a_time_and_light_load_narrows_it():
    bench = play([tick(40, 10, times=20), tick(50, 0, times=20)])
    widths = [each.allocation.ddio.ways for each in bench.decisions if each.allocation]
    assert widths == [3, 4, 5, 6, 5, 4, 3, 2]
    assert bench.states == ["Low Keep", "I/O Demand", "High Keep", "Reclaim", "Low Keep"]


def test_larger_packets_are_io_demand_though_the_switch_suffers():
    bench = play([tick(40, 60, switch=rates(30, misses=10, ipc=0.7), times=6)])
    assert (bench.allocation.ddio.ways, bench.allocation.ways("switch")) == (6, 2)


def test_a_reclaim_that_brings_misses_back_is_undone_until_traffic_falls():
    bench = play([])
    needs_four = {"write_misses": lambda allocation: 5 * M * (allocation.ddio.ways < 4)}
    bench.step(ddio=needs_four, times=40)
    widths = [each.allocation.ddio.ways for each in bench.decisions if each.allocation]
    assert (widths, bench.state) == ([3, 4, 3, 4], "Low Keep")
    tick(10, 0, times=3)(bench)
    assert bench.allocation.ddio.ways == 2


def test_slicing_gives_the_way_to_the_tenant_whose_miss_rate_rose_most_in_percent():
    story = [tick(b=rates(20, misses=10)), tick(40, 10, a=rates(40, 3), b=rates(40, 15))]
    bench = play(story, SLICING)
    assert bench.state == "Core Demand"
    assert (bench.allocation.ways("a"), bench.allocation.ways("b")) == (2, 1)


def test_aggregation_gives_the_way_to_the_switch_and_takes_it_back_first():
    bench = play([tick(40, 10, echo=rates(60, misses=9))])
    assert (bench.allocation.ways("switch"), bench.allocation.ways("echo")) == (3, 1)
    for event in tick(50, 0, times=3), tick(echo=rates(60, misses=30, ipc=0.5), times=4):
        event(bench)
    assert (bench.allocation.ways("switch"), bench.allocation.ways("echo")) == (3, 2)
    tick(switch=rates(5), echo=rates(5, ipc=0.5))(bench)
    assert (bench.allocation.ways("switch"), bench.allocation.ways("echo")) == (2, 2)
    bench.step(times=2)
    assert (bench.allocation.ways("echo"), bench.state) == (1, "Low Keep")


def test_resize_ddio_off_leaves_its_mask_alone_and_does_not_need_it():
    bench = play([outside(4), AT_MOST, tick(50, 0, times=3)], resize_ddio=False)
    assert bench.allocation.ddio.ways == 4
    assert Need.DDIO_MASK in set(Iat().needs) - set(bench.policy.needs)


def test_resize_tenants_off_still_shuffles():
    story = [PRESS, STARVE, tick(batch=rates(20, misses=10, ipc=0.5)), AT_MOST, outside(8), LEAK]
    bench = play(story, resize_tenants=False)
    assert [bench.allocation.ways(name) for name in AGGREGATION] == [2, 1, 1]
    assert bench.allocation.mask("batch").overlaps(bench.allocation.ddio)


def test_each_socket_has_a_machine_of_its_own():
    bench = Bench(Iat(), {"a": {"ways": 2}, "b": {"ways": 2, "socket": 1}}, sockets=2)
    bench.step(ddio={"write_misses": 10 * M}, socket=1, times=2)
    assert bench.state == "Low Keep | I/O Demand"
    assert [socket.ddio.ways for socket in bench.allocation.sockets] == [2, 4]


def test_the_bounds_on_ddio_are_parameters_that_must_agree():
    bench = play([AT_MOST], least_ddio_ways=3, most_ddio_ways=4)
    assert bench.allocation.ddio.ways == 4
    tick(50, 0, times=5)(bench)
    assert bench.allocation.ddio.ways == 3
    with pytest.raises(InputError, match="up to most_ddio_ways, 6"):
        Iat(least_ddio_ways=7)
