"""Finding the ways and bandwidth that a tenant needs, by trying them. After Eberhardt, UPC 2026."""

from dataclasses import dataclass, replace
from itertools import takewhile
from math import ceil, isnan, nan
from typing import Annotated, Literal, get_args

from pydantic import AfterValidator

from ...models import Allocation, Decision, Duration, Limits, Observation, TenantCounters
from ...models.limits import BANDWIDTH_STEP_PERCENT
from ...models.parsing.numbers import Numbers
from ...models.parsing.settings import any_case, within
from ...models.parsing.units import Count, Percent, Share
from ..policy import Interval
from .accountant import Portion
from .isolation import Isolation
from .probe import Probe, Procedure, hold

Order = Literal["ascending", "descending", "greedy", "full"]
AnyOrder = Annotated[Order, any_case(*get_args(Order))]
Metric = Literal["ipce", "memory-ipce"]


def mba_setting(percent: int) -> int:
    if percent not in range(0, 101, BANDWIDTH_STEP_PERCENT):
        raise ValueError(f"allowed: up to 100%, in steps of {BANDWIDTH_STEP_PERCENT}%")
    return percent


Bandwidths = Annotated[Numbers, AfterValidator(lambda each: tuple(map(mba_setting, each)))]


_TIME, _WARMUP, _COOLDOWN = map(Duration, ("12s", "3s", "1s"))
_OCCUPANCY_NOISE = 0.1


@dataclass(kw_only=True, eq=False)
class ProbeOptions:
    """A policy that also inherits from a probe's options has them as parameters."""

    time: Interval = _TIME
    """For all the trials together, which share it evenly."""
    warmup: Duration = _WARMUP
    """The wait before the first trial."""
    cooldown: Duration = _COOLDOWN
    """The wait after the last."""
    sample: Interval | None = None
    """The longest time between samples during the probe."""


@dataclass(kw_only=True, eq=False)
class AllocationOptions(ProbeOptions):
    """What an `AllocationProbe` tries, and for how long."""

    ways: Numbers = (2, 3, 4)
    """The widths to try: a number, a range or a set, such as `2-12:2`."""
    bandwidth: Bandwidths = (10, 20)
    """The MBA settings to try, in percent."""
    order: AnyOrder = "ascending"
    """The order of the trials, and how the result is chosen."""
    metric: Annotated[Metric, any_case(*get_args(Metric))] = "ipce"
    """What the trials are judged by."""
    share_of_best: Share = 0.9
    """The target of a tenant that declares none, as a share of the best trial."""
    keep: bool = True
    """Whether the result stays in force."""
    buffer_ways: Annotated[Count, within(0, 20)] = 0
    """Ways that are added to the result."""
    buffer_bandwidth: Annotated[Percent, AfterValidator(mba_setting)] = 0
    """Bandwidth that is added to the result."""

    def candidates(self, limits: Limits, most_ways: int) -> list[Portion]:
        """Ascending. Those that are too wide or too narrow become the nearest that is not."""
        widths = sorted({min(max(ways, limits.least_ways), most_ways) for ways in self.ways})
        percents = sorted(self.bandwidth) if limits.classes_with_mba else [None]
        return [Portion(ways, percent) for ways in widths for percent in percents]

    def buffered(self, portion: Portion, most_ways: int) -> Portion:
        percent = portion.bandwidth_percent
        return Portion(
            min(portion.ways + self.buffer_ways, most_ways),
            percent and min(percent + self.buffer_bandwidth, 100),
        )

    def value(self, counters: TenantCounters) -> float:
        return counters.ipce if self.metric == "ipce" else counters.memory_ipce


class AllocationProbe(Probe[Portion | None]):
    """Its result is the portion that it chose, with the buffers. `trials` holds all that it saw."""

    def __init__(
        self,
        seen: Observation,
        tenant: str,
        options: AllocationOptions | None = None,
        *,
        isolation: Isolation | None = None,
        worth: float | None = None,
    ) -> None:
        """With `worth`, it ignores the tenant's target and descends, and gives up with no result
        if the largest portion does not reach that value."""
        self.trials: dict[Portion, TenantCounters] = {}
        self._options = options or AllocationOptions()
        self._isolation = isolation or Isolation(seen, tenant)
        self._target = seen.tenants[tenant].target_ipce if worth is None else None
        self._worth = worth
        self._order: Order = self._options.order if worth is None else "descending"
        # In an inclusive LLC, a wide trial leaves lines that every narrower one would hit.
        self._goes_down = self._order == "descending" and (
            worth is not None or not seen.limits.inclusive
        )
        self._in_force: Portion | None = None
        super().__init__(tenant, self._run(seen), self._options.sample)

    def follow(self, seen: Observation) -> Allocation | None:
        if self._isolation.follow(seen) and self._in_force:
            return self._isolation.tried(seen.allocation, self._in_force)
        return None

    def used_ways(self, portion: Portion) -> int:
        """In an inclusive LLC a trial still hits the lines that it has in other ways, until a
        neighbour evicts them. It then shows how the tenant runs in as many as it fills."""
        limits = self._isolation.limits
        filled = self.trials[portion].llc_occupancy_bytes / limits.way_bytes
        has_more = limits.inclusive and filled > (1 + _OCCUPANCY_NOISE) * portion.ways
        return ceil(filled) if has_more else portion.ways

    def undo(self, allocation: Allocation) -> Allocation:
        return self._isolation.undone(allocation)

    def _run(self, seen: Observation) -> Procedure[Portion | None]:
        options, isolation, name = self._options, self._isolation, self.tenant
        if warmup := Duration(options.warmup):
            if seen.limits.inclusive:  # so that it leaves no lines outside the narrowest trial
                narrowest = options.candidates(seen.limits, isolation.available.ways)[0]
                self._in_force = Portion(narrowest.ways, None)
            confined = isolation.tried(seen.allocation, self._in_force) if self._in_force else None
            seen = yield hold(confined, warmup, f"{name} warms up")
        candidates = options.candidates(seen.limits, isolation.available.ways)
        each = Duration.from_ns(max(Duration(options.time) // len(candidates), 1))
        for portion in reversed(candidates) if self._goes_down else candidates:
            trial, self._in_force = isolation.tried(seen.allocation, portion), portion
            seen = yield hold(trial, each, f"{name} tries {portion}")
            self.trials[portion] = seen.tenants[name]
            if self._has_seen_enough(portion):
                break
        self._in_force = None
        if choice := self._choice():
            choice = replace(choice, ways=min(self.used_ways(choice), candidates[-1].ways))
        choice = choice and options.buffered(choice, isolation.available.ways)
        if choice and options.keep:
            after, why = isolation.kept(seen.allocation, choice), f"{name} keeps {choice}"
        else:
            after = isolation.undone(seen.allocation)
            why = f"{name} needs {choice}" if choice else f"{name} gains too little"
        yield Decision(after, why=why, wake_after=Duration(options.cooldown) or None)
        return choice

    @property
    def _best(self) -> float:
        values = map(self._options.value, self.trials.values())
        return max((value for value in values if not isnan(value)), default=nan)

    @property
    def _is_worthless(self) -> bool:
        return self._worth is not None and not self._best >= self._worth

    def _passes(self, portion: Portion) -> bool:
        target = self._target or self._options.share_of_best * self._best
        return self._options.value(self.trials[portion]) >= target

    def _has_seen_enough(self, latest: Portion) -> bool:
        """A share of the best is not known on the way up."""
        if self._goes_down:
            return self._is_worthless or not self._passes(latest)
        return self._order == "ascending" and bool(self._target) and self._passes(latest)

    def _choice(self) -> Portion | None:
        if self._is_worthless:
            return None
        passing = [portion for portion in self.trials if self._passes(portion)]
        if self._order == "descending":
            passing = list(takewhile(self._passes, sorted(self.trials, reverse=True)))
        if not passing:
            return max(self.trials)
        return min(passing, key=self._strain) if self._order == "greedy" else min(passing)

    def _strain(self, portion: Portion) -> list[float]:
        """The shares that it takes of what is available, the scarcer resource's first."""
        available = self._isolation.available
        bandwidth = (portion.bandwidth_percent or 0) / (available.bandwidth_percent or 100)
        return sorted((portion.ways / available.ways, bandwidth), reverse=True)
