from dataclasses import dataclass, field
from math import isnan
from typing import Annotated, NamedTuple

from ...models import Allocation, Decision, Duration, Group, Need, Observation, SeenTenant, WayMask
from ...models.parsing.settings import within
from ...models.parsing.units import Count, Share
from ..policy import Interval, Policy
from ..transitions import StateMachine, Transition

_NARROWEST_ZONE = 2


class _SocketState(NamedTuple):
    blind: bool
    hurt: bool  # a critical tenant's hit rate is well below its best
    widest: bool
    stale: bool


@dataclass
class _Zones:
    """One socket's. Widths count ways, upward from the inclusive ones."""

    state: str
    since_ns: int
    low_ways: int = _NARROWEST_ZONE
    trash_ways: int = _NARROWEST_ZONE
    baseline: dict[str, float] = field(default_factory=dict)
    antagonists: set[str] = field(default_factory=set)


class A4(Policy):
    """Keep other work off the ways that I/O passes through, and squeeze cache antagonists.

    After Park et al., ISCA 2025, with the thresholds of their scripts. Departures from the paper:

    - It does not turn DDIO off for a storage device, which no allocation can. A best-effort I/O
      tenant that misses as an antagonist does is squeezed like one.
    - `references` for each thousand instructions stands in for the L2 miss rate of 80%, since an
      observation has no L2 hits.
    - Critical tenants are never demoted to antagonists, and there is one trash zone for all.
    - The zone is sized anew after `refresh`, where A4 returns to it briefly to compare.
    """

    needs = Need.CORE_COUNTERS, Need.MASKS

    drop: Share = 0.2
    """The fall in a critical tenant's LLC hit rate that counts as harm."""
    miss_ratio: Share = 0.9
    """An antagonist misses more than this share of its LLC references."""
    references: Annotated[float, within(0, 1000)] = 10
    """An antagonist makes more LLC references than this in a thousand instructions."""
    inclusive_ways: Annotated[Count, within(0, 20)] = 2
    """The ways to which I/O lines move once a core has read them."""
    refresh: Interval = Duration("60s")
    """How often it starts again."""

    machine = StateMachine[_SocketState](
        "Narrow",
        Transition("blind", None, None, "no tenant has a sample", lambda f: f.blind),
        Transition("begin", "Narrow", "Widening", "hit rates are noted", lambda f: True),
        Transition("back off", "Widening", "Settled", "a hit rate fell", lambda f: f.hurt),
        Transition("full", "Widening", "Settled", "the zone has every way", lambda f: f.widest),
        Transition("widen", "Widening", None, "hit rates hold", lambda f: True),
        Transition("restart", "Settled", "Narrow", "a hit rate fell", lambda f: f.hurt),
        Transition("refresh", "Settled", "Narrow", "the baseline is old", lambda f: f.stale),
        Transition("squeeze", "Settled", None, "hit rates hold", lambda f: True),
    )

    def arrange(self, seen: Observation) -> Decision:
        self._sockets = [_Zones(self.machine.start, seen.time_ns) for _ in seen.sockets]
        return self._answer(seen, [])

    def step(self, seen: Observation) -> Decision:
        return self._answer(seen, [self._advance(seen, at) for at in range(len(self._sockets))])

    def _advance(self, seen: Observation, socket: int) -> Transition[_SocketState]:
        zones, tenants = self._sockets[socket], _tenants_on(socket, seen)
        hits = {each.name: 1 - each.miss_ratio for each in tenants if each.critical}
        facts = _SocketState(
            blind=all(isnan(each.llc_misses) for each in tenants),
            hurt=any(hits[name] < (1 - self.drop) * was for name, was in zones.baseline.items()),
            widest=zones.low_ways >= self._open_ways(seen, socket).ways,
            stale=seen.time_ns - zones.since_ns >= self.refresh,
        )
        taken = self.machine.next(zones.state, facts)
        assert taken
        zones.state = taken.target or zones.state
        for name, rate in hits.items():  # the best so far, since the first are of a cold cache
            zones.baseline[name] = max(zones.baseline.get(name, 0), rate)
        match taken.label:
            case "begin" | "widen":
                zones.low_ways += 1
            case "back off":
                zones.low_ways, zones.baseline = zones.low_ways - 1, {}
            case "restart" | "refresh":
                self._sockets[socket] = _Zones(zones.state, seen.time_ns)
            case "squeeze":
                before = zones.trash_ways if zones.antagonists else zones.low_ways
                zones.antagonists = {each.name for each in tenants if self._antagonises(each)}
                zones.trash_ways = max(before - 1, _NARROWEST_ZONE)
        return taken

    def _antagonises(self, tenant: SeenTenant) -> bool:
        passes_l2 = 1000 * tenant.llc_references > self.references * tenant.instructions
        return not tenant.critical and passes_l2 and tenant.miss_ratio > self.miss_ratio

    def _open_ways(self, seen: Observation, socket: int) -> WayMask:
        """Between the inclusive ways and DDIO's. If too few lie there, it takes some of theirs."""
        beside = _beside_ddio(seen, socket)
        end = beside.last + 1
        first = min(max(self.inclusive_ways, beside.first), end - _NARROWEST_ZONE)
        return WayMask.span(first, end - first)

    def _answer(self, seen: Observation, taken: list[Transition[_SocketState]]) -> Decision:
        allocation = seen.allocation.unpartitioned()
        for socket in range(len(self._sockets)):
            allocation = self._zoned(allocation, seen, socket)
        return Decision(
            allocation if allocation != seen.allocation else None,
            state=" | ".join(zones.state for zones in self._sockets),
            why=" | ".join(each.when for each in taken) or "zones for these tenants",
            transitions=tuple(each.label for each in taken),
        )

    def _zoned(self, allocation: Allocation, seen: Observation, socket: int) -> Allocation:
        """Critical I/O stays in the default group, with every way."""
        zones, open_ways = self._sockets[socket], self._open_ways(seen, socket)
        tenants = _tenants_on(socket, seen)
        low = [each.name for each in tenants if not each.critical]
        masks_and_members = {
            "high": (
                _beside_ddio(seen, socket),
                [each.name for each in tenants if each.critical and not each.does_io],
            ),
            "low": (
                WayMask.span(open_ways.first, zones.low_ways) & open_ways,
                [name for name in low if name not in zones.antagonists],
            ),
            "trash": (
                WayMask.span(open_ways.first, zones.trash_ways) & open_ways,
                [name for name in low if name in zones.antagonists],
            ),
        }
        for zone, (mask, members) in masks_and_members.items():
            if members:
                group = Group(f"{zone}-zone", mask, tuple(members))
                allocation = allocation.with_group(group, socket=socket)
        return allocation


def _beside_ddio(seen: Observation, socket: int) -> WayMask:
    """The wider side of DDIO's ways, and at least a zone. Without DDIO, every way."""
    ddio, ways = seen.allocation.sockets[socket].ddio, seen.limits.ways
    below, above = (ddio.first, ways - 1 - ddio.last) if ddio else (ways, 0)
    width = max(below, above, _NARROWEST_ZONE)
    return WayMask.span(0 if below >= above else ways - width, width)


def _tenants_on(socket: int, seen: Observation) -> list[SeenTenant]:
    return [
        each for name, each in seen.tenants.items() if seen.allocation.socket_of(name) == socket
    ]
