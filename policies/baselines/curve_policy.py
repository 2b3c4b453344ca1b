"""Policies that measure each tenant at several widths, and then partition by the curves."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, takewhile, zip_longest
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...models import Allocation, Decision, Duration, Group, Limits, Need, Observation, WayMask
from ...models.allocation import DEFAULT_GROUP
from ...models.parsing.units import Share
from ..policy import Answer, Interval, Policy
from ..probes.probe import Procedure

Unit = tuple[str, ...]
"""One tenant, or those of a declared group."""


class Rates(NamedTuple):
    instructions: float
    cycles: float
    misses: float

    @classmethod
    def of(cls, unit: Unit, seen: Observation) -> "Rates":
        tenants = [seen.tenants[name] for name in unit]
        counts = "instructions", "cycles", "llc_misses"
        return cls(*(sum(t.per_second(getattr(t, name)) for t in tenants) for name in counts))

    @property
    def are_usable(self) -> bool:
        return self.instructions > 0 and self.cycles > 0 and self.misses >= 0


@dataclass(frozen=True)
class Curve:
    """Indexed by number of ways. More ways never hurt, so any such reading is taken for noise."""

    slowdown: NDArray[np.float64]
    mpki: NDArray[np.float64]
    misses_per_kilocycle: NDArray[np.float64]
    instructions_per_second: float

    @classmethod
    def through(cls, trials: Mapping[int, Rates], total_ways: int) -> "Curve":
        """With no usable trial it is flat, and has no misses."""
        usable = {ways: rates for ways, rates in trials.items() if rates.are_usable}
        usable = usable or {1: Rates(1, 1, 0)}
        instructions, cycles, misses = np.array(list(usable.values())).T

        def filled(values: NDArray[np.float64]) -> NDArray[np.float64]:
            return np.interp(range(total_ways + 1), list(usable), np.minimum.accumulate(values))

        pace = filled(cycles / instructions)
        mpki = filled(1000 * misses / instructions)
        return cls(pace / pace[-1], mpki, mpki / pace, float(instructions.mean()))


class Cluster(NamedTuple):
    units: list[Unit]
    ways: int


class CurvePolicy(Policy, ABC):
    needs: ClassVar[Iterable[Need]] = (Need.CORE_COUNTERS, Need.MASKS)

    settle: Interval = Duration("20ms")
    """The wait after each change of mask."""
    measure: Interval = Duration("30ms")
    """The time over which it then counts."""
    refresh: Interval = Duration("60s")
    """The age at which curves are measured again."""
    drift: Share = 0.25
    """The change in a tenant's IPC that starts a new measurement."""

    _curves: Mapping[Unit, Curve] = {}

    @abstractmethod
    def clusters(self, curves: Mapping[Unit, Curve], limits: Limits) -> Sequence[Cluster]:
        """For one socket. They are laid out from way 0 upward."""

    def arrange(self, seen: Observation) -> Answer:
        self._procedure = self._run(seen)
        return next(self._procedure)

    def step(self, seen: Observation) -> Answer:
        return self._procedure.send(seen)

    def probing_time(self, seen: Observation) -> Duration:
        turns = max((len(units) for units in _units(seen).values() if len(units) > 1), default=0)
        return Duration.from_ns(turns * len(_widths(seen.limits)) * (self.settle + self.measure))

    def results(self) -> dict[str, Any]:
        curves = {
            "+".join(unit): {"mpki": each.mpki[1:].tolist(), "slowdown": each.slowdown[1:].tolist()}
            for unit, each in self._curves.items()
        }
        return {"curves": curves}

    def _run(self, seen: Observation) -> Procedure[None]:
        contested = {socket: units for socket, units in _units(seen).items() if len(units) > 1}
        why = "these tenants are new"
        while True:
            seen = yield from self._probe(seen, contested, why)
            allocation, shares = seen.allocation.unpartitioned(), []
            for socket, units in contested.items():
                clusters = self.clusters({unit: self._curves[unit] for unit in units}, seen.limits)
                allocation = _laid_out(allocation, clusters, socket)
                shares += [f"{'+'.join(sum(units, ()))}: {ways}" for units, ways in clusters]
            why = f"ways for {', '.join(shares)}" if shares else "nobody shares a cache"
            seen = yield Decision(allocation, "partitioned", why)
            why, seen = yield from self._watch(seen)

    def _probe(
        self, seen: Observation, contested: Mapping[int, list[Unit]], why: str
    ) -> Procedure[Observation]:
        """One unit of each socket at a time has the lowest ways, and the others share the rest."""
        limits = seen.limits
        trials: dict[Unit, dict[int, Rates]] = {}
        for turn in zip_longest(*contested.values()):
            probed = {socket: unit for socket, unit in zip(contested, turn, strict=True) if unit}
            for ways in _widths(limits):
                allocation = seen.allocation.unpartitioned()
                for socket, unit in probed.items():
                    rest = {DEFAULT_GROUP: WayMask.span(ways, limits.ways - ways)}
                    allocation = _laid_out(allocation, [Cluster([unit], ways)], socket)
                    allocation = allocation.with_layout(rest, socket=socket)
                names = ", ".join(sum(probed.values(), ()))
                yield Decision(allocation, "probing", f"{why}: {names} at {ways}", self.settle)
                seen = yield Decision(None, "probing", wake_after=self.measure)
                for unit in probed.values():
                    trials.setdefault(unit, {})[ways] = Rates.of(unit, seen)
        self._curves = {unit: Curve.through(each, limits.ways) for unit, each in trials.items()}
        return seen

    def _watch(self, seen: Observation) -> Procedure[tuple[str, Observation]]:
        """Returns why the curves are stale. The first interval is skipped, while lines drain."""
        due_ns = seen.time_ns + self.refresh
        usual = seen = yield Decision(None, "partitioned")
        while seen.time_ns < due_ns:
            for name, tenant in seen.tenants.items():
                if abs(tenant.ipc - usual.tenants[name].ipc) > self.drift * usual.tenants[name].ipc:
                    return f"{name}'s IPC has moved", seen
            seen = yield Decision(None, "partitioned")
        return "the curves are old", seen


def most_clusters(limits: Limits, ways: int) -> int:
    return min(ways // limits.least_ways, limits.classes - 1)


def _units(seen: Observation) -> dict[int, list[Unit]]:
    members: dict[int, dict[str, Unit]] = {}
    for name, tenant in seen.tenants.items():
        units = members.setdefault(seen.allocation.socket_of(name), {})
        units[tenant.group or name] = (*units.get(tenant.group or name, ()), name)
    return {socket: list(units.values()) for socket, units in members.items()}


def _widths(limits: Limits) -> list[int]:
    """Ascending, since a cache fills sooner than it drains. The others keep at least two ways."""
    most = max(limits.ways - max(2, limits.least_ways), limits.least_ways)
    rising = (int(1.45**step) for step in count())
    return sorted({max(w, limits.least_ways) for w in takewhile(most.__gt__, rising)} | {most})


def _laid_out(allocation: Allocation, clusters: Sequence[Cluster], socket: int) -> Allocation:
    first = 0
    for units, ways in clusters:
        group = Group(units[0][0], WayMask.span(first, ways), sum(units, ()))
        allocation, first = allocation.with_group(group, socket=socket), first + ways
    return allocation
