from collections.abc import Collection, Sequence
from itertools import filterfalse
from math import ceil, nan
from typing import Annotated

from ...models import Decision, Duration, Need, Observation, Tenant, TenantCounters
from ...models.parsing.settings import within
from ...models.parsing.units import BytesPerSecond, Count
from ...models.parsing.units import Share as Fraction
from ..policy import Policy
from ..transitions import StateMachine, Transition
from .shares import (
    BATCH,
    Share,
    cores_in,
    is_left_alone,
    laid_out,
    reports_of,
    require_targets,
    tenants_on,
)


class Heracles(Policy):
    """Grow best-effort work beside one service while latency slack and memory bandwidth last.

    After Lo et al., ISCA 2015. Departures from the paper:

    - There is no power or network subcontroller.
    - The service's bandwidth is measured, where the paper looks it up in an offline model.
    - A way is kept if memory traffic fell; the paper also asks whether best-effort work gained.
    - The service keeps as large a share of the cores as its load is of its peak. Slack gives no
      warning of the core whose loss overloads it.
    - `memory_limit` is given, not found by profiling: set it to 90% of the socket's peak.
    - A critical forwarder or switch without a target keeps its cores, and may fill every way.
    """

    needs = Need.MASKS, Need.CPUS, Need.PAUSES, Need.LATENCY_REPORTS, Need.MEMORY_COUNTERS
    holds_every_core = True

    interval: Duration = Duration("2s")
    long_steps: Annotated[Count, within(1, 1000)] = 8
    """Intervals between the decisions to enable or disable best-effort work."""
    cooldown: Duration = Duration("5min")
    """How long that work stays disabled after a missed target."""
    high_load: Fraction = 0.85
    """Above this load it is disabled."""
    low_load: Fraction = 0.80
    """Below this load it is enabled."""
    grow_slack: Fraction = 0.10
    """Above this slack it may grow."""
    shrink_slack: Fraction = 0.05
    """Below this slack it keeps only two cores."""
    memory_limit: BytesPerSecond = "60GB/s"  # type: ignore[assignment]
    """Above this memory traffic it loses cores."""

    _sockets: "Sequence[_Control]" = ()

    def check(self, tenants: Collection[Tenant]) -> None:
        require_targets(filterfalse(is_left_alone, tenants), one_a_socket=True, with_peak=True)

    def arrange(self, seen: Observation) -> Decision:
        """A socket starts afresh only if its service has changed."""
        fresh = [_Control(self, seen, each) for each in range(seen.limits.sockets)]
        self._sockets = [*map(_Control.carried_over, self._sockets or fresh, fresh)]
        return self._answer(seen, [])

    def step(self, seen: Observation) -> Decision:
        return self._answer(seen, [taken for each in self._sockets if (taken := each.step(seen))])

    def _answer(self, seen: Observation, taken: "list[Transition[_Control]]") -> Decision:
        allocation = seen.allocation
        for socket, each in enumerate(self._sockets):
            allocation = laid_out([each.service, each.batch], allocation, seen, socket)
        return Decision(
            allocation,
            state=" | ".join(each.state for each in self._sockets),
            why=" | ".join(each.when for each in taken),
            transitions=tuple(each.label for each in taken),
        )


class _Control:
    """One socket's. The long-period figures are NaN between top-level decisions."""

    service: Share
    least_ways: int
    slack: float
    long_slack: float
    load: float
    spare_cores: float
    # In bytes a second.
    traffic: float
    traffic_before_way: float
    traffic_per_core: float
    excess: float

    def __init__(self, settings: Heracles, seen: Observation, socket: int) -> None:
        self.settings, self._socket, self.state = settings, socket, MACHINE.start
        tenants = list(filterfalse(is_left_alone, tenants_on(seen, socket)))
        served = tuple(each.name for each in tenants if each.target_latency_seconds)[:1]
        self.service = Share.of_the_rest(served[0] if served else ".nobody", seen, socket)
        self.service.tenants = served
        self.batch = Share(BATCH, tuple(each.name for each in tenants if each.name not in served))
        if not served:
            self.service.give_all(self.batch)
        self.least_ways = seen.limits.least_ways
        self._first_ways = max(seen.limits.ways // 10, self.least_ways)
        self._reports: list[TenantCounters] = []
        self._cooled_at_ns = 0
        self.traffic = self.traffic_before_way = nan

    def carried_over(self, fresh: "_Control") -> "_Control":
        has_same_cores = cores_in([self.service, self.batch]) == cores_in(
            [fresh.service, fresh.batch]
        )
        if (
            not (has_same_cores and self.service.tenants)
            or fresh.service.tenants != self.service.tenants
        ):
            return fresh
        self.batch.tenants = fresh.batch.tenants
        if not self.batch.tenants:
            self.batch.give_all(self.service)
            self.state, self._reports = MACHINE.start, []
        return self

    def step(self, seen: Observation) -> "Transition[_Control] | None":
        if not (self.service.tenants and self.batch.tenants):
            return None
        self._measure(seen)
        if taken := MACHINE.next(self.state, self):
            self.state = taken.target or self.state
            self._carry_out(taken.label, seen.time_ns)
        return taken

    def _measure(self, seen: Observation) -> None:
        service = seen.tenants[self.service.name]
        self._reports.append(reports_of(service))
        self.slack, self.long_slack, self.load = service.slack_of(service), nan, nan
        if len(self._reports) == self.settings.long_steps:
            period, self._reports = sum(self._reports[1:], self._reports[0]), []
            self.long_slack, self.load = service.slack_of(period), service.load_of(period)
        needed_cores = service.load_of(service) * len(seen.limits.cores[self._socket])
        self.spare_cores = self.service.held("core") - max(needed_cores, 1)
        self.traffic = seen.sockets[self._socket].memory_bytes_per_second
        batch_traffic = self.traffic - service.per_second(service.memory_bytes)
        self.traffic_per_core = max(batch_traffic, 1) / max(self.batch.held("core"), 1)
        self.excess = self.traffic - self.settings.memory_limit
        self.is_cool = seen.time_ns >= self._cooled_at_ns

    def _carry_out(self, label: str, now_ns: int) -> None:
        service, batch, cores = self.service, self.batch, self.batch.held("core")
        self.traffic_before_way = self.traffic if label == "add way" else nan
        match label:
            case "cool down" | "disable":
                batch.give_all(service)
                self._cooled_at_ns = now_ns + self.settings.cooldown * (label == "cool down")
            case "enable":
                service.give(batch, "core")
                service.give(batch, "way", self._first_ways)
            case "cut cores":
                batch.give(service, "core", max(cores - 2, 0))
            case "bandwidth":
                too_many = ceil(min(cores - 1, self.excess / self.traffic_per_core))
                batch.give(service, "core", too_many)
            case "add way" | "add core":
                service.give(batch, "way" if label == "add way" else "core")
            case "roll back":
                batch.give(service, "way")

    def can_enable(self) -> bool:
        has_room = len(self.service.cores) > 1 and self.service.ways > 2 * self._first_ways
        is_quiet = self.load < self.settings.low_load and self.long_slack >= 0
        return has_room and is_quiet and self.is_cool


_OFF, _WAYS, _CORES = "Disabled", "Grow LLC", "Grow cores"

MACHINE = StateMachine[_Control](
    _OFF,
    Transition("enable", _OFF, _WAYS, "load is low", _Control.can_enable),
    Transition("stay off", _OFF, None, "the service runs alone", lambda c: True),
    Transition("cool down", None, _OFF, "the target is missed", lambda c: c.long_slack < 0),
    Transition("disable", None, _OFF, "load is high", lambda c: c.load > c.settings.high_load),
    Transition(
        *("cut cores", None, None, "slack is nearly gone"),
        lambda c: c.long_slack < c.settings.shrink_slack,
    ),
    Transition("bandwidth", None, None, "memory is near its limit", lambda c: c.excess > 0),
    Transition(
        *("hold", None, None, "slack is too thin to grow"),
        lambda c: not c.slack > c.settings.grow_slack,
    ),
    Transition(
        *("roll back", _WAYS, _CORES, "the last way saved no memory traffic"),
        lambda c: c.traffic >= c.traffic_before_way,
    ),
    Transition(
        *("add way", _WAYS, None, "another way may save memory traffic"),
        lambda c: c.service.ways > c.least_ways,
    ),
    Transition("no way left", _WAYS, _CORES, "the service has its fewest ways", lambda c: True),
    Transition(
        *("try ways", _CORES, _WAYS, "another core would pass the memory limit"),
        lambda c: c.excess + c.traffic_per_core > 0,
    ),
    Transition("add core", _CORES, None, "there is slack", lambda c: c.spare_cores >= 1),
)
