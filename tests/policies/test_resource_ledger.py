"""The books of one socket, under any sequence of requests and releases."""

from dataclasses import replace
from itertools import combinations, product

from hypothesis import given, settings
from hypothesis import strategies as st

from waylab.models import DEFAULT_GROUP, Allocation, Tenant, WayMask
from waylab.models.validator import validate
from waylab.policies.probes.resource_ledger import Accountant, Portion
from waylab.policies.testing.synthetic import made_up_limits

NAMES = "abcdefghij"
portions = st.builds(Portion, st.integers(1, 5), st.sampled_from([None, None, 10, 20, 60]))
steps = st.lists(
    st.tuples(st.sampled_from(NAMES), st.none() | portions | portions), min_size=15, max_size=50
)
machines = st.builds(
    lambda ways, **changes: replace(made_up_limits(ways, 1), **changes),
    st.sampled_from([8, 11, 12, 15, 20]),
    classes=st.sampled_from([5, 16]),
    classes_with_mba=st.integers(3, 5),
    least_ways=st.integers(1, 2),
)


def fits_in_total(wanted, limits):
    percents = [each.bandwidth_percent for each in wanted.values() if each.bandwidth_percent]
    widths = [each.ways for each in wanted.values()] + [limits.least_ways]
    return (
        min(widths) >= limits.least_ways
        and sum(widths) <= limits.ways
        and sum(percents) <= 100
        and len(widths) <= (limits.classes_with_mba if percents else limits.classes)
    )


@settings(max_examples=80)
@given(machines, steps)
def test_the_books_always_balance_and_whatever_fits_in_total_is_granted(limits, steps):
    books, held = Accountant(limits), {}
    tenants = [Tenant(name=name, cpus=(cpu,)) for cpu, name in enumerate(NAMES)]
    allocation = Allocation.declared(limits, tenants)
    for name, portion in steps:
        before = dict(books.masks)
        if portion is None:
            books.release(name)
            held.pop(name, None)
        elif fits_in_total(held | {name: portion}, limits):
            assert books.grant(name, portion)
            held[name] = portion
        else:
            assert not books.grant(name, portion) and books.masks == before
        assert {n: m.ways for n, m in books.masks.items()} == {n: p.ways for n, p in held.items()}
        assert (
            books.free_ways + limits.least_ways + sum(p.ways for p in held.values()) == limits.ways
        )
        allocation = books.written_into(allocation, limit_default=True)
        validate(allocation, limits, NAMES)  # contiguity, least width and the class limit
        masks = [group.mask for group in allocation.sockets[0].groups]
        assert not any(one.overlaps(other) for one, other in combinations(masks, 2))
    for name in held:
        books.release(name)
    assert books.default_mask == limits.all_ways and books.free_bandwidth_percent == 100


def books_with(ways, *widths):
    """Partitions a, b, c... from way 0. A negative width leaves a hole."""
    books = Accountant(made_up_limits(ways, 1))
    for name, width in zip(NAMES, widths, strict=False):
        assert books.grant(name, Portion(abs(width)))
    for name, width in zip(NAMES, widths, strict=False):
        if width < 0:
            books.release(name)
    return books


def test_a_request_gets_the_smallest_run_that_fits():
    books = books_with(12, -3, 1, -2, 1)
    assert books.grant("new", Portion(2)) and books.masks["new"] == WayMask.span(4, 2)


def test_the_default_group_loses_the_holes():
    books = books_with(12, 2, -2, 3)
    allocation = books.written_into(Allocation.declared(made_up_limits(12, 1)))
    assert allocation.mask(DEFAULT_GROUP) == WayMask.span(7, 5)


def test_the_default_group_is_limited_only_on_request():
    books, empty = books_with(12), Allocation.declared(made_up_limits(12, 1))
    books.grant("a", Portion(2, 30))
    defaults = (books.written_into(empty, each).sockets[0].groups[0] for each in (False, True))
    assert [each.bandwidth_percent for each in defaults] == [100, 70]


@settings(max_examples=25)
@given(st.lists(st.integers(1, 2), min_size=5, max_size=5))
def test_repacking_moves_as_few_ways_as_any_layout_could(widths):
    ways = sum(widths) + 1
    books = books_with(ways, *(w if index % 2 else -w for index, w in enumerate(widths)))
    before, wanted = dict(books.masks), books.free_ways
    assert books.grant("new", Portion(wanted))

    def lost(masks):
        return sum((old - new).ways for old, new in zip(before.values(), masks, strict=False))

    sizes = [*(mask.ways for mask in before.values()), wanted, 1]
    places = ([WayMask.span(first, n) for first in range(ways - n + 1)] for n in sizes)
    layouts = (each for each in product(*places) if len({w for m in each for w in m}) == ways)
    assert lost([books.masks[name] for name in before]) == min(map(lost, layouts))
