"""SDCP: Han, Yu and Baek, "Secure and Dynamic Core and Cache Partitioning for Safe and Efficient
Server Consolidation". docs/sdcp.md lists where this departs from the paper."""

from collections.abc import Collection
from math import inf, nan
from typing import Annotated

from ...models import Decision, Duration, Need, Observation, SocketCounters, Tenant, TenantCounters
from ...models.parsing.settings import within
from ...models.parsing.units import BytesPerSecond, Count, Share
from ..policy import Interval, Policy
from ..transitions import StateMachine, Transition
from .sdcp_groups import SdcpGroups
from .shares import RESOURCES, Resource, laid_out, other, reports_of, require_targets

_Units = Annotated[Count, within(1, 64)]


class Sdcp(Policy):
    """Lend a service's spare cores and ways to batch tenants, and sanitize what secure ones leave.

    `interval` is the short period.
    """

    needs = (
        *(Need.MASKS, Need.CPUS, Need.PAUSES),
        *(Need.SANITIZING, Need.LATENCY_REPORTS, Need.MEMORY_COUNTERS),
    )
    holds_every_core = True

    interval: Duration = Duration("2s")
    long_interval: Interval = Duration("15s")
    """The time between the decisions to enable or disable batch groups."""
    least_slack: Share = 0.35
    """Below this slack the service takes resources back."""
    high_load: Share = 0.85
    """Above this load it does too."""
    low_load: Share = 0.80
    """Below this load batch groups may be enabled and grow."""
    memory_limit: BytesPerSecond = "27GB/s"  # type: ignore[assignment]
    """Above this memory traffic the service takes resources back."""
    scarce_cores: _Units = 3
    """Growth stops once fewer cores than this are available."""
    scarce_ways: _Units = 3
    """Likewise for ways."""
    least_ways: _Units = 2
    """The ways that a batch group starts with."""
    sanitize: bool = True
    """Whether what leaves a secure group is cleared before another gets it."""

    _controls: "list[_Control] | None" = None
    _short_due_ns = _long_due_ns = 0

    def check(self, tenants: Collection[Tenant]) -> None:
        require_targets(tenants, one_a_socket=True, with_peak=True)

    def arrange(self, seen: Observation) -> Decision:
        if self._controls is None:
            self._controls = [_Control(self, seen, each) for each in range(seen.limits.sockets)]
            self._short_due_ns = seen.time_ns + self.interval
            self._long_due_ns = seen.time_ns + self.long_interval
        for control in self._controls:
            control.regroup(seen)
        return self._decide(seen, [], "the tenants are grouped")

    def step(self, seen: Observation) -> Decision:
        is_long, is_short = seen.time_ns >= self._long_due_ns, seen.time_ns >= self._short_due_ns
        if is_long:
            self._long_due_ns = seen.time_ns + self.long_interval
        if is_short:
            self._short_due_ns = seen.time_ns + self.interval
        taken = [t for each in self._controls or () for t in each.step(seen, is_long, is_short)]
        return self._decide(seen, taken, "; ".join(f"{t.label}: {t.when}" for t in taken))

    def _decide(self, seen: Observation, taken: "list[Transition[_Control]]", why: str) -> Decision:
        allocation, controls = seen.allocation, self._controls or []
        for socket, control in enumerate(controls):
            allocation = laid_out(control.groups.all, allocation, seen, socket)
        released = tuple(each for control in controls for each in control.groups.released())
        wait_ns = min(self._short_due_ns, self._long_due_ns) - seen.time_ns
        return Decision(
            allocation,
            state=", ".join(control.state for control in controls),
            why=why,
            wake_after=Duration.from_ns(max(wait_ns, 1)),
            sanitize=released if self.sanitize else (),
            transitions=tuple(each.label for each in taken),
        )


class _Control:
    """Both controllers of one socket. `slack` and `load` are those of the period being judged."""

    def __init__(self, settings: Sdcp, seen: Observation, socket: int) -> None:
        self.settings, self._socket = settings, socket
        self.groups = SdcpGroups(seen, socket, settings.least_ways)
        self.grow = False
        self.phase: Resource = "core"
        self.slack = self.load = self.memory_bytes_per_second = nan
        self._long_load = -inf
        self._long: list[TenantCounters] = []
        self._short: list[TenantCounters] = []
        self._traffic: list[SocketCounters] = []

    @property
    def state(self) -> str:
        if not self.groups.service.tenants:
            return "no service"
        return "growing" if self.grow else "holding" if self.groups.enabled else "service alone"

    def regroup(self, seen: Observation) -> None:
        service = self.groups.service.name
        self.groups.regroup(seen)
        if service != self.groups.service.name:
            self._long, self._short, self._long_load = [], [], -inf
        self.grow &= bool(self.groups.enabled) and service == self.groups.service.name

    def available(self, resource: Resource) -> int:
        """A short period's load is noisy, so a low one counts once a long one has borne it out."""
        return self.groups.available(resource, max(self.load, self._long_load))

    def is_short_of(self, resource: Resource) -> bool:
        lacks = self.groups.service.held(resource) < self.groups.needed(resource, self.load)
        return self.load > 0 and lacks and bool(self.groups.givers(resource))

    def may_give(self, resource: Resource) -> bool:
        return (
            self.grow and self.slack >= self.settings.least_slack and self.available(resource) > 0
        )

    def step(
        self, seen: Observation, is_long: bool, is_short: bool
    ) -> "list[Transition[_Control]]":
        if not self.groups.service.tenants:
            return []
        service, taken = seen.tenants[self.groups.service.name], []
        for reports in self._long, self._short:
            reports.append(reports_of(service))
        self._traffic.append(seen.sockets[self._socket])
        if is_long:
            self._measure(service, self._long)
            self._long_load = self.load
            taken += self._take(LONG_TERM)
        if is_short:
            self._measure(service, self._short)
            traffic, self._traffic = sum(self._traffic[1:], self._traffic[0]), []
            self.memory_bytes_per_second = traffic.memory_bytes_per_second
            taken += self._take(SHORT_TERM)
        return taken

    def _measure(self, service: Tenant, reports: list[TenantCounters]) -> None:
        period = sum(reports[1:], reports[0])
        self.slack, self.load = service.slack_of(period), service.load_of(period)
        reports.clear()

    def _take(self, controller: "StateMachine[_Control]") -> "list[Transition[_Control]]":
        if (transition := controller.next(self.phase, self)) is None:
            return []
        match transition.label:
            case "disable":
                self.groups.disable_all()
            case "protect" | "bandwidth" | "reclaim":
                self.groups.shrink_batch()
            case "enable":
                self.groups.enable_next()
            case "lend core" | "lend way":
                self.groups.grow_batch(self.phase)
        if controller is LONG_TERM:
            self.grow = transition.label == "allow growth"
        elif transition.label not in ("bandwidth", "reclaim"):
            self.phase = other(self.phase) if self.available(other(self.phase)) else self.phase
            self.grow = (
                self.available("core") >= self.settings.scarce_cores
                and self.available("way") >= self.settings.scarce_ways
            )
        return [transition]


def _is_quiet(c: _Control) -> bool:
    return c.load < c.settings.low_load and c.slack >= c.settings.least_slack


LONG_TERM = StateMachine[_Control](
    "core",
    Transition("disable", None, None, "the target is missed", lambda c: c.slack < 0),
    Transition(
        *("protect", None, None, "slack is thin, or load is high"),
        lambda c: c.slack < c.settings.least_slack or c.load > c.settings.high_load,
    ),
    Transition(
        *("enable", None, None, "load is low, and a batch group is disabled"),
        lambda c: _is_quiet(c) and bool(c.groups.disabled) and c.groups.can_enable(c.load),
    ),
    Transition(
        *("wait", None, None, "a batch group is disabled, and nothing can be spared for it"),
        lambda c: _is_quiet(c) and bool(c.groups.disabled),
    ),
    Transition(
        *("allow growth", None, None, "load is low, and every batch group is enabled"),
        lambda c: _is_quiet(c) and bool(c.groups.enabled),
    ),
)

SHORT_TERM = StateMachine[_Control](
    "core",
    Transition(
        *("bandwidth", None, None, "memory traffic is above the limit"),
        lambda c: c.memory_bytes_per_second > c.settings.memory_limit,
    ),
    Transition(
        *("reclaim", None, None, "the service holds less than its load needs"),
        lambda c: any(map(c.is_short_of, RESOURCES)),
    ),
    Transition("lend core", "core", None, "a core is available", lambda c: c.may_give("core")),
    Transition("lend way", "way", None, "a way is available", lambda c: c.may_give("way")),
    Transition(
        *("switch phase", None, None, "only the other resource is available"),
        lambda c: c.may_give(other(c.phase)),
    ),
)
