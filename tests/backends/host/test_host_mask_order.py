from itertools import combinations, pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from waylab.backends.host.mask_order import ordered_writes
from waylab.models import WayMask
from waylab.models.mask import widest_run


def states(old, new, ways, least=1):
    now = dict(old)
    for name, mask in ordered_writes(old, new, WayMask.span(0, ways), least):
        assert mask.contiguous and mask.ways >= least and mask.last < ways
        now[name] = mask
        yield dict(now)
    assert now == new


def keeps_apart(old, new, ways, least=1):
    apart = [
        (a, b)
        for a, b in combinations(old, 2)
        if not old[a].overlaps(old[b]) and not new[a].overlaps(new[b])
    ]
    every = list(states(old, new, ways, least))
    return not any(now[a].overlaps(now[b]) for now in every for a, b in apart)


@st.composite
def partitions(draw, groups, ways):
    cuts = draw(st.lists(st.integers(1, ways - 1), min_size=groups - 1, unique=True))[: groups - 1]
    spans = draw(st.permutations(list(pairwise([0, *sorted(cuts), ways]))))
    return {n: WayMask.span(a, draw(st.integers(1, b - a))) for n, (a, b) in enumerate(spans)}


@settings(max_examples=100)
@given(st.data(), st.integers(2, 7), st.integers(1, 5))
def test_one_spare_way_is_enough_for_any_change(data, groups, spare):
    old, new = (data.draw(partitions(groups, groups + spare)) for _ in range(2))
    assert keeps_apart(old, new, groups + spare)


@given(st.data())
def test_overlapping_masks_arrive_too(data):
    spans = st.integers(0, 9).flatmap(
        lambda first: st.integers(2, 11 - first).map(lambda ways: WayMask.span(first, ways))
    )
    old, new = (dict(enumerate(data.draw(st.tuples(*[spans] * 4)))) for _ in range(2))
    assert [old, *states(old, new, 11, least=2)][-1] == new


def test_a_giver_shrinks_before_the_taker_grows_and_nothing_else_is_written():
    old = {"taker": WayMask(0x003), "giver": WayMask(0x03C), "other": WayMask(0x0C0)}
    new = old | {"taker": WayMask(0x007), "giver": WayMask(0x038)}
    assert list(ordered_writes(old, new, WayMask(0x7FF), 1)) == [
        ("giver", WayMask(0x038)),
        ("taker", WayMask(0x007)),
    ]


def test_a_swap_with_no_room_overlaps_briefly():
    old, new = {"a": WayMask(1), "b": WayMask(2)}, {"a": WayMask(2), "b": WayMask(1)}
    assert not keeps_apart(old, new, ways=2)
    assert keeps_apart(old, new, ways=3)


def test_widest_run():
    assert widest_run(WayMask(0b0111_0011)) == WayMask(0b0111_0000)
    assert widest_run(WayMask(0)) == WayMask(0)
