"""The accountant of one socket, under any sequence of requests and releases."""

from dataclasses import replace
from itertools import combinations, product

from hypothesis import given, settings
from hypothesis import strategies as st

from waylab.models import DEFAULT_GROUP, Allocation, Tenant, WayMask
from waylab.models.validator import validate
from waylab.policies.probes.accountant import Accountant, Portion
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
def test_the_totals_always_balance_and_whatever_fits_in_total_is_granted(limits, steps):
    accountant, held = Accountant(limits), {}
    tenants = [Tenant(name=name, cpus=(cpu,)) for cpu, name in enumerate(NAMES)]
    allocation = Allocation.declared(limits, tenants)
    for name, portion in steps:
        before = dict(accountant.masks)
        if portion is None:
            accountant.release(name)
            held.pop(name, None)
        elif fits_in_total(held | {name: portion}, limits):
            assert accountant.grant(name, portion)
            held[name] = portion
        else:
            assert not accountant.grant(name, portion) and accountant.masks == before
        assert {n: m.ways for n, m in accountant.masks.items()} == {
            n: p.ways for n, p in held.items()
        }
        assert (
            accountant.free_ways + limits.least_ways + sum(p.ways for p in held.values())
            == limits.ways
        )
        allocation = accountant.written_into(allocation, limit_default=True)
        validate(allocation, limits, NAMES)  # contiguity, least width and the class limit
        masks = [group.mask for group in allocation.sockets[0].groups]
        assert not any(one.overlaps(other) for one, other in combinations(masks, 2))
    for name in held:
        accountant.release(name)
    assert accountant.default_mask == limits.all_ways and accountant.free_bandwidth_percent == 100


def accountant_with(ways, *widths):
    """Partitions a, b, c... from way 0. A negative width leaves a hole."""
    accountant = Accountant(made_up_limits(ways, 1))
    for name, width in zip(NAMES, widths, strict=False):
        assert accountant.grant(name, Portion(abs(width)))
    for name, width in zip(NAMES, widths, strict=False):
        if width < 0:
            accountant.release(name)
    return accountant


def test_a_request_gets_the_smallest_run_that_fits():
    accountant = accountant_with(12, -3, 1, -2, 1)
    assert accountant.grant("new", Portion(2)) and accountant.masks["new"] == WayMask.span(4, 2)


def test_the_default_group_loses_the_holes():
    accountant = accountant_with(12, 2, -2, 3)
    allocation = accountant.written_into(Allocation.declared(made_up_limits(12, 1)))
    assert allocation.mask(DEFAULT_GROUP) == WayMask.span(7, 5)


def test_the_default_group_is_limited_only_on_request():
    accountant, empty = accountant_with(12), Allocation.declared(made_up_limits(12, 1))
    accountant.grant("a", Portion(2, 30))
    defaults = (accountant.written_into(empty, each).sockets[0].groups[0] for each in (False, True))
    assert [each.bandwidth_percent for each in defaults] == [100, 70]


@settings(max_examples=25)
@given(st.lists(st.integers(1, 2), min_size=5, max_size=5))
def test_repacking_moves_as_few_ways_as_any_layout_could(widths):
    ways = sum(widths) + 1
    accountant = accountant_with(ways, *(w if index % 2 else -w for index, w in enumerate(widths)))
    before, wanted = dict(accountant.masks), accountant.free_ways
    assert accountant.grant("new", Portion(wanted))

    def lost(masks):
        return sum((old - new).ways for old, new in zip(before.values(), masks, strict=False))

    sizes = [*(mask.ways for mask in before.values()), wanted, 1]
    places = ([WayMask.span(first, n) for first in range(ways - n + 1)] for n in sizes)
    layouts = (each for each in product(*places) if len({w for m in each for w in m}) == ways)
    assert lost([accountant.masks[name] for name in before]) == min(map(lost, layouts))
