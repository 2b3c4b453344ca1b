import random
from math import isnan

import pytest

from waylab.policies import Decision, Duration, Policy, StateMachine, Transition, WayMask
from waylab.policies.catalog import bundled_policies
from waylab.policies.testing import Bench, Coverage, check_conformance


class Valve(Policy):
    machine = StateMachine(
        "shut",
        Transition("blind", None, None, "no sample", isnan),
        Transition("open", "shut", "open", "misses", lambda misses: misses > 0),
        Transition("shut", "open", "shut", "no misses", lambda misses: misses == 0),
    )
    _state = machine.start

    def step(self, seen):
        taken = self.machine.next(self._state, seen.ddio.write_misses)
        self._state = (taken and taken.target) or self._state
        allocation = seen.allocation.with_ddio(4 if self._state == "open" else 2)
        return Decision(allocation, self._state, transitions=(taken.label,) if taken else ())


def stepping(answer):
    return type("Toy", (Policy,), {"step": lambda self, seen: answer(seen)})


def test_rates_become_counts_over_the_interval_and_keep_their_values():
    bench = Bench(Policy(interval="100ms"), {"a": {"cores": 2}})
    rates = {"ipc": 0.5, "ipce": 0.9, "llc_references": 1e6, "miss_ratio": 0.25}
    bench.step(
        {"a": rates | {"llc_occupancy_bytes": 64, "latency": "2ms"}}, ddio={"write_hits": 50}
    )
    bench.step(memory={"memory_bytes": 1e9}, devices={"nic": {"drops": 30}}, times=2)
    a, seen = bench.seen.tenants["a"], bench.seen
    assert (seen.time_ns, seen.elapsed_ns) == (300_000_000, 100_000_000)
    assert (a.ipc, a.ipce, a.llc_misses) == pytest.approx((0.5, 0.9, 25_000))
    assert (a.llc_occupancy_bytes, a.latencies.percentile(99), a.cpus) == (64, 0.002, (0, 1))
    assert (seen.ddio.write_hits, seen.devices["nic"].drops) == (5, 3)
    assert seen.sockets[0].memory_bytes_per_second == 1e9


def test_none_is_a_missing_counter_and_a_shorthand_replaces_it():
    bench = Bench(Policy(), {"a": {}})
    assert isnan(bench.seen.tenants["a"].cycles)  # as in every `arrange`
    bench.step({"a": None}, ddio={"write_hits": None})
    assert isnan(bench.seen.tenants["a"].ipc)
    assert isnan(bench.seen.ddio.write_miss_ratio)
    bench.step({"a": {"cycles": 10, "ipc": 2}})
    assert bench.seen.tenants["a"].instructions == 20


def test_a_rate_can_follow_the_allocation():
    bench = Bench(Valve())
    bench.step(ddio={"write_misses": lambda allocation: allocation.ddio.ways < 4}, times=3)
    assert bench.states == ["open", "shut", "open"]


def test_ways_are_laid_out_upward_and_once_for_a_group():
    team = {"ways": 3, "group": "team"}
    bench = Bench(Policy(), {"a": team, "b": team, "c": {"ways": 1}, "d": {"mask": "0x600"}})
    masks = [bench.allocation.mask(name).bits for name in "abcd"]
    assert masks == [0x7, 0x7, 0x8, 0x600]


def test_a_policy_wakes_when_it_asks_to():
    bench = Bench(stepping(lambda seen: Decision(wake_after=Duration("5ms")))())
    bench.step(times=3)
    assert bench.time_ns == 1_010_000_000


def test_misspelt_names_are_refused():
    bench = Bench(Policy(), {"web": {}})
    with pytest.raises(LookupError, match="did you mean llc_misses"):
        bench.step({"web": {"llc_mises": 1}})
    with pytest.raises(LookupError, match="did you mean web"):
        bench.step({"wbe": {}})


def test_coverage_lists_what_no_bench_took():
    by_label, by_state = Coverage(Valve.machine), Coverage([("shut", "open"), ("open", "shut")])
    Bench(Valve(), coverage=by_label).step(ddio=None)
    for coverage in by_label, by_state:
        bench = Bench(Valve(), coverage=coverage)
        bench.step()
        bench.step(ddio={"write_misses": 1})
    assert by_label.untaken() == ["shut: open -> shut"]
    assert by_state.untaken() == ["open -> shut"]


def test_labels_are_distinct():
    with pytest.raises(ValueError, match="label blind"):
        StateMachine("shut", *Valve.machine, *Valve.machine)


def holes(seen):
    return seen.allocation.with_ddio(WayMask(0b101 << 8))


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (holes, "Toy.step at 1s returned an illegal allocation: DDIO's mask 0x500 has holes"),
        (lambda seen: 4, "returned a int"),
        (lambda seen: Decision(wake_after=0), "wake_after"),
        (lambda seen: Decision(why=str(int(seen.ddio.write_hits))), "every counter missing"),
        (lambda seen: Decision(why=str(1 / seen.ddio.write_hits)), "at zero.*ZeroDivision"),
        (lambda seen: seen.allocation.with_bandwidth("tenant-0", 100), "come, go|leaving"),
        (lambda seen: Decision(state=str(random.random())), "decided apart"),
    ],
)
def test_conformance_finds(answer, message):
    with pytest.raises(AssertionError, match=message):
        check_conformance(stepping(answer))


def test_conformance_tries_more_sockets_on_request():
    check_conformance(Valve, steps=3)
    with pytest.raises(AssertionError, match="2 sockets"):
        check_conformance(Valve, sockets=2)


@pytest.mark.parametrize("name", bundled_policies())
def test_every_bundled_policy_conforms(name):
    check_conformance(bundled_policies()[name], ways=(11,))
    check_conformance(bundled_policies()[name], ways=(4, 20), sockets=2, steps=10, seed=1)


def test_state_that_starts_in_the_class_is_each_runs_own():
    class Remembering(Policy):
        _history = []  # noqa: RUF012
        _chance = random.Random(1)

        def step(self, seen):
            self._history.append(self._chance.random())

    first, second = Remembering(), Remembering()
    for policy in first, second:
        Bench(policy).step()
    assert first._history == second._history and len(first._history) == 1
