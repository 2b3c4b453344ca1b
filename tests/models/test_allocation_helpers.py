from itertools import combinations, product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from waylab.models import DEFAULT_GROUP, Duration, InputError, WayMask
from waylab.models.changes import changes
from waylab.models.layout import in_order
from waylab.policies import Policy, Probe, hold
from waylab.policies.baselines.equal import Equal
from waylab.policies.baselines.shared import Shared
from waylab.policies.baselines.static import Static
from waylab.policies.testing import Bench

THREE = {"a": {"ways": 2}, "b": {"ways": 3}, "c": {"mask": 0x180}}


def declared(tenants=THREE, **machine):
    return Bench(Static(), tenants, **machine).allocation


def masks(allocation):
    return [allocation.mask(name).bits for name in allocation.cpus]


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda a: a.with_ways("b", 5), [0x003, 0x07C, 0x180]),  # into the gap
        (lambda a: a.with_ways("a", 3), [0x007, 0x038, 0x180]),  # b moves over
        (lambda a: a.with_ways("c", 4), [0x003, 0x01C, 0x1E0]),  # away from DDIO
        (lambda a: a.with_ways("c", 5), [0x003, 0x01C, 0x3E0]),  # onto it only when it must
        (lambda a: a.move_ways(2, giver="b", taker="a"), [0x00F, 0x010, 0x180]),
        (lambda a: a.repacked(), [0x003, 0x01C, 0x060]),
        (lambda a: a.on_ddio("a"), [0x600, 0x01C, 0x180]),
        (lambda a: a.with_layout({"a": WayMask(1), "c": WayMask(2)}), [0x001, 0x01C, 0x002]),
        (lambda a: a.unpartitioned(), [0x7FF] * 3),
        (lambda a: a.without("b"), [0x003, 0x180]),
    ],
)
def test_helpers_return_a_changed_copy(change, expected):
    before = declared()
    assert masks(change(before)) == expected
    assert before == declared()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda a: a.with_ways("a", 7), "12 ways were asked for, of 11"),
        (lambda a: a.move_ways(2, giver="a", taker="b"), "a cannot have 0 ways"),
        (lambda a: a.with_ddio(12), "DDIO cannot have 12 ways"),
        (lambda a: a.with_ways("d", 1), "no tenant or group is called d"),
        (lambda a: a.with_layout({"d": WayMask(1)}), "has no group d"),
    ],
)
def test_helpers_say_what_cannot_be_done(change, message):
    with pytest.raises((ValueError, LookupError), match=message):
        change(declared())


def test_a_group_changes_together_and_a_tenant_leaves_the_default_group_alone():
    team = {"ways": 2, "group": "team"}
    before = declared({"a": team, "b": team, "c": {}, "d": {}})
    after = before.with_ways("a", 3).with_bandwidth("c", 50)
    assert after.group_of("d").name == DEFAULT_GROUP
    assert changes(before, after) == [
        "c bandwidth: 100% -> 50%",
        "a mask: 0x003 -> 0x007",
        "b mask: 0x003 -> 0x007",
    ]
    assert changes(before, before.with_bandwidth("c", 100)) == []


def test_sockets_change_apart():
    before = declared({"a": {"ways": 2}, "b": {"ways": 2, "socket": 1}}, sockets=2)
    assert changes(before, before.with_ddio(3, socket=1)) == ["socket 1 DDIO mask: 0x600 -> 0x700"]
    with pytest.raises(ValueError, match="different sockets"):
        before.move_ways(1, giver="a", taker="b")


MASK = st.builds(WayMask.span, st.integers(0, 6), st.integers(1, 3))


@given(st.lists(st.tuples(st.integers(1, 3), MASK), min_size=1, max_size=3), MASK)
def test_a_layout_is_as_good_as_the_best_of_all(partitions, avoid):
    widths, before = (dict(enumerate(column)) for column in zip(*partitions, strict=True))

    def cost(placed):
        moved = sum((mask - before[name]).ways for name, mask in enumerate(placed))
        return (placed[0] & avoid).ways, sum((mask & avoid).ways for mask in placed), moved

    choices = ([WayMask.span(at, ways) for at in range(10 - ways)] for ways in widths.values())
    ordered = [p for p in product(*choices) if all(a.last < b.first for a, b in combinations(p, 2))]
    found = tuple(in_order(widths, before, 9, avoid, favoured={0}).values())
    assert found in ordered
    assert cost(found) == min(map(cost, ordered))


@pytest.mark.parametrize(
    ("policy", "expected"),
    [(Static, [0x003, 0x01C, 0x180]), (Shared, [0x7FF] * 3), (Equal, [0x00F, 0x0F0, 0x700])],
)
def test_the_fixed_policies(policy, expected):
    bench = Bench(policy(), THREE)
    assert bench.step(ddio={"write_misses": 1e8}).allocation is None
    assert masks(bench.allocation) == expected


def test_equal_follows_tenants_and_makes_a_crowd_take_turns():
    bench = Bench(Equal(), {"a": {}, "b": {}}, ways=3)
    bench.leave("a")
    assert masks(bench.allocation) == [0b111]
    for name in "cde":
        bench.arrive(name)
    assert masks(bench.allocation) == [0b001, 0b010, 0b100, 0b001]


def test_parameters_are_parsed_and_checked():
    class Tuned(Policy):
        limit: float = 0.1
        _private: int = 0

    assert (Tuned(limit="0.5").limit, Tuned(interval="5ms").interval) == (0.5, Duration("5ms"))
    with pytest.raises(InputError, match=r"limt = 1: unknown key; did you mean limit\?"):
        Tuned(limt=1)


class Prober(Policy):
    def arrange(self, seen):
        if seen.time_ns == 0:
            self.closed, self.probe = False, Probe("a", self.narrowed(seen))

    def narrowed(self, seen):
        try:
            during = yield hold(seen.allocation.with_ways("a", 1), "50ms")
            yield during.allocation.with_ways("a", 2)
            return during.elapsed_ns, during.tenants["a"].ipc
        finally:
            self.closed = True

    def step(self, seen):
        return self.probe.step(seen)


def test_a_probe_changes_waits_measures_and_undoes():
    bench = Bench(Prober(), THREE)
    bench.step({"a": {"ipc": lambda allocation: allocation.ways("a") / 4}}, times=4)
    assert (bench.policy.probe.done, bench.policy.probe.result) == (True, (50_000_000, 0.25))
    assert bench.allocation == declared()


def test_a_probe_is_closed_when_its_tenant_leaves():
    bench = Bench(Prober(), THREE)
    bench.step()
    bench.leave("a")
    assert bench.step().allocation is None
    assert (bench.policy.closed, bench.policy.probe.result) == (True, None)
