"""The core allocator and the shuffle, in IAT and its two baselines."""

from itertools import combinations
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from waylab.policies import WayMask
from waylab.policies.core_only import CoreOnly
from waylab.policies.iat import Iat
from waylab.policies.io_iso import IoIso
from waylab.policies.testing import Bench

TENANTS = {
    "echo": {"ways": 3, "priority": "critical", "does_io": True},
    "quiet": {"ways": 2},
    "busy": {"ways": 2},
    "reader": {"ways": 2, "priority": "critical"},
}
STEADY = {
    name: {"llc_references": millions * 1e6, "llc_misses": 1e6, "ipc": 1}
    for name, millions in {"echo": 5, "quiet": 10, "busy": 30, "reader": 20}.items()
}


def outgrowing(name, fits_in):
    """Each way short of `fits_in` costs as many misses."""
    return {
        name: {
            "ipc": 0.5,
            "llc_misses": lambda allocation: 3e6 * max(fits_in - allocation.ways(name), 0),
        }
    }


def settled(policy, tenants=TENANTS):
    bench = Bench(policy, tenants)
    bench.step({name: STEADY[name] for name in tenants}, times=3)
    return bench


def masks(bench):
    return [bench.allocation.mask(name).bits for name in bench.seen.tenants]


@pytest.mark.parametrize(
    ("policy", "grown", "squeezed"),
    [
        (Iat(resize_ddio=False), [0x007, 0x600, 0x018, 0x1E0], [0x007, 0x600, 0x180, 0x078]),
        (CoreOnly(), [0x007, 0x018, 0x060, 0x780], [0x007, 0x018, 0x060, 0x780]),
        (IoIso(), [0x007, 0x008, 0x010, 0x1E0], [0x007, 0x008, 0x010, 0x060]),
    ],
)
def test_the_papers_shuffle_experiment(policy, grown, squeezed):
    bench = settled(policy)
    bench.step(outgrowing("reader", fits_in=5), times=5)
    assert masks(bench) == grown
    bench.allocation = bench.allocation.with_ddio(4)
    bench.step()
    assert masks(bench) == squeezed


def test_io_iso_gives_squeezed_tenants_their_ways_back():
    bench = settled(IoIso())
    for ddio_ways in 4, 2:
        bench.allocation = bench.allocation.with_ddio(ddio_ways)
        bench.step(times=2)
        assert sum(map(bench.allocation.ways, TENANTS)) == 11 - ddio_ways


@pytest.mark.parametrize("policy", [Iat, CoreOnly, IoIso])
def test_a_tenant_grows_while_ways_help_and_shrinks_to_its_initial_ways(policy):
    bench = settled(policy(), {"reader": TENANTS["reader"]})
    bench.step(outgrowing("reader", fits_in=5), times=10)
    assert bench.allocation.ways("reader") == 5
    bench.step({"reader": {"llc_references": 2e6, "llc_misses": 0}}, times=10)
    assert bench.allocation.ways("reader") == 2


def test_a_stream_gets_one_way_on_trial_and_no_more():
    bench = settled(CoreOnly(), {"busy": TENANTS["busy"]})
    bench.step({"busy": {"ipc": 0.3, "llc_misses": 30e6}}, times=10)
    assert bench.allocation.ways("busy") == 3


def test_a_change_is_not_lost_with_a_dropped_sample_or_in_the_second_interval():
    bench = Bench(CoreOnly(), {"reader": TENANTS["reader"]})
    bench.step({"reader": STEADY["reader"]})
    bench.step({"reader": None})
    bench.step({"reader": {"cycles": 2e9, "ipc": 0.5, "llc_references": 15e6, "llc_misses": 9e6}})
    bench.step()
    assert bench.allocation.ways("reader") == 3


def test_a_tie_keeps_the_occupant_of_ddio():
    bench = settled(
        Iat(resize_ddio=False), TENANTS | {"reader": {"ways": 4, "priority": "critical"}}
    )
    for references, occupant in (9.9e6, "quiet"), (9e6, "busy"):
        bench.step({"busy": {"llc_references": references}}, ddio={"write_hits": 1e15 / references})
        bench.step(ddio={"write_hits": 1e6})
        assert bench.allocation.mask(occupant) == bench.allocation.ddio


def test_tenants_leave_ddios_ways_wherever_those_are():
    bench = Bench(Iat(resize_ddio=False), {"a": {"mask": 0x600}, "b": {}})
    assert masks(bench) == [0x003, 0x1FC]
    bench = settled(Iat(resize_ddio=False))
    for ddio in 0x003, 0x018:
        bench.allocation = bench.allocation.with_ddio(WayMask(ddio))
        bench.step()
        assert not any(mask & ddio for mask in masks(bench))


def test_gained_ways_outlast_an_arrival_unless_it_needs_them():
    bench = settled(Iat(), {"reader": TENANTS["reader"]})
    bench.step(outgrowing("reader", fits_in=8), times=10)
    bench.arrive("small", ways=2)
    assert bench.allocation.ways("reader") == 8
    bench.arrive("large", ways=5)
    assert [mask.bit_count() for mask in masks(bench)] == [4, 2, 5]


def test_more_tenants_than_ways_keep_their_declared_masks():
    bench = Bench(Iat(), {f"t{index}": {} for index in range(11)})
    assert len(set(masks(bench))) == 11
    assert "too many tenants" in bench.arrive("twelfth").reason
    assert set(masks(bench)) == {0x7FF}


def reallocations_under_noise(policy, seed, noise=0.03):
    chance = Random(seed)

    def noisy(rates):
        return {name: rate * chance.gauss(1, noise) for name, rate in rates.items()}

    bench = Bench(policy, TENANTS)
    counters = {"cycles": 2e9, "instructions": 2e9, "llc_references": 2e7, "llc_misses": 5e6}
    for _ in range(100):
        ddio = noisy({"write_hits": 4e7, "write_misses": 1e7})
        bench.step({name: noisy(counters) for name in TENANTS}, ddio=ddio)
    return sum(decision.allocation is not None for decision in bench.decisions)


def test_the_papers_fixed_threshold_flaps_under_noise_and_the_adaptive_one_does_not():
    assert reallocations_under_noise(Iat(resize_ddio=False, adaptive=False), seed=0) > 20
    for seed in range(5):
        assert reallocations_under_noise(Iat(resize_ddio=False), seed) <= 2


RATE = st.sampled_from([None, 0, 2e5, 3e6, 2e7, 9e7])
NAME = st.sampled_from("abcdef")
DECLARATION = st.fixed_dictionaries(
    {
        "mask": st.none() | st.builds(WayMask.span, st.integers(0, 7), st.integers(1, 4)),
        "priority": st.sampled_from(["best-effort", "best-effort", "critical", "switch"]),
        "does_io": st.booleans(),
    }
)
COUNTERS = st.fixed_dictionaries(
    {"ipc": st.sampled_from([0.3, 1, 2]), "llc_references": RATE, "llc_misses": RATE}
)
INTERVAL = st.tuples(
    st.dictionaries(NAME, COUNTERS, max_size=3),
    st.fixed_dictionaries({"write_hits": RATE, "write_misses": RATE}),
    st.none() | st.integers(2, 8) | NAME | st.tuples(NAME, DECLARATION),
)


def assert_well_placed(bench):
    socket, tenants = bench.allocation.sockets[0], bench.seen.tenants
    held = {name: bench.allocation.mask(name) for name in tenants}
    assert not any(one.overlaps(other) for one, other in combinations(held.values(), 2))
    outside = socket.all_ways - socket.ddio
    sharers = [tenants[name] for name, mask in held.items() if mask.overlaps(socket.ddio)]
    if sharers:
        assert sum((mask & outside).ways for mask in held.values()) == outside.ways
    if any(sharer.critical for sharer in sharers):
        assert not any(held[name] & outside for name in held if not tenants[name].critical)


@settings(max_examples=80)
@given(
    st.sampled_from([11, 12, 20]),
    st.dictionaries(NAME, DECLARATION, min_size=2),
    st.lists(INTERVAL, min_size=4, max_size=12),
)
def test_no_critical_tenant_is_on_ddio_while_an_idle_way_or_another_could_be(ways, first, story):
    """The bench itself fails on any mask that hardware would refuse."""
    bench = Bench(Iat(adaptive=False), first, ways=ways)
    for counters, ddio, event in story:
        assert_well_placed(bench)
        if isinstance(event, int):
            bench.allocation = bench.allocation.with_ddio(event)
        elif isinstance(event, tuple):
            bench.arrive(event[0], **event[1])
        elif event in bench.seen.tenants:
            bench.leave(event)
        bench.step({k: v for k, v in counters.items() if k in bench.seen.tenants}, ddio=ddio)
    assert_well_placed(bench)


@pytest.mark.parametrize("policy", [Iat, CoreOnly, IoIso])
def test_a_tenant_without_ways_keeps_its_even_share_when_it_is_declared_anew(policy):
    bench = Bench(policy(), {"db": {"group": "db"}, "mate": {"group": "db"}, "scan": {}})
    share = bench.allocation.ways("db")
    bench.leave("mate")
    bench.arrive("scan", priority="critical")
    assert share > 1 and bench.allocation.ways("db") == bench.allocation.ways("scan") == share
