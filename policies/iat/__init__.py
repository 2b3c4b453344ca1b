"""IAT: Yuan et al., "Don't Forget the I/O When Allocating Your LLC", ISCA 2021."""

from math import isfinite, isnan, nan
from typing import Annotated, Any, NamedTuple

from ...models import InputError, Need, Observation
from ...models.counters import ratio
from ...models.parsing.settings import within
from ...models.parsing.units import Count
from .base import Controller, Outcome, PerSecond, PerSocket
from .class_demand import SWITCH, Claim
from .states import CORE_DEMAND, IO_DEMAND, MACHINE, RECLAIM, WHY_STAY, Facts
from .trends import Trends
from .way_allocator import Ways


class Iat(PerSocket):
    """Size DDIO's and the tenants' ways by demand, and keep critical tenants off DDIO's."""

    machine = MACHINE

    low_misses: PerSecond = 1e6
    """DDIO's misses a second above which they count as high."""
    least_ddio_ways: Annotated[Count, within(1, 20)] = 1
    """DDIO's fewest ways, unless the platform needs more."""
    most_ddio_ways: Annotated[Count, within(1, 20)] = 6
    """DDIO's most ways."""
    resize_ddio: bool = True
    """If false, DDIO's mask is left alone, and the host needs no MSR writes."""
    resize_tenants: bool = True
    """If false, tenants are only reordered."""

    def __init__(self, **parameters: Any) -> None:
        super().__init__(**parameters)
        if self.least_ddio_ways > self.most_ddio_ways:
            allowed = f"allowed: up to most_ddio_ways, {self.most_ddio_ways}"
            raise InputError(f"least_ddio_ways = {self.least_ddio_ways}: {allowed}")
        resizing = [Need.DDIO_MASK] if self.resize_ddio else []
        vars(self)["needs"] = (*self.needs, Need.DDIO_COUNTERS, *resizing)

    def _controller(self, socket: int, seen: Observation, trends: Trends) -> Controller:
        return _Socket(self, Ways(socket, seen.limits, trends, ddio_ways="shared last"))


class _Io(NamedTuple):
    """Per second."""

    hits: float = nan
    misses: float = nan
    references: float = nan  # of the I/O tenants

    @property
    def traffic(self) -> float:
        return self.hits + self.misses

    @property
    def references_per_write(self) -> float:
        return ratio(self.references, self.traffic)


class _Socket:
    def __init__(self, policy: Iat, ways: Ways) -> None:
        self.ways = ways
        self.state = MACHINE.start
        self._policy = policy
        self._last = _Io()
        self._just_reclaimed = False
        # A reclaim that went too far is not repeated until DDIO's traffic falls below this.
        self._held_ways, self._held_traffic = 0, nan

    def decide(self, seen: Observation) -> Outcome:
        ways, ddio = self.ways, seen.sockets[self.ways.socket].ddio
        io = [claim for claim in ways.claims if claim.does_io]
        now = _Io(
            ddio.per_second(ddio.write_hits),
            ddio.per_second(ddio.write_misses),
            sum(claim.rates.references if claim.sampled else nan for claim in io),
        )
        self._hold_or_release(now)
        facts = self._facts(now, io)
        taken = MACHINE.next(self.state, facts)
        bypassed = taken is not None and taken.source is None
        ways.serve(claim for claim in ways.claims if not claim.does_io)
        if facts.sampled:
            self._last = self._last if ways.trends.in_doubt else now
            self._just_reclaimed = False
        if not bypassed:
            self.state = taken.target if taken and taken.target else self.state
            self._act(facts, io, by_ddio=taken is not None and taken.label.isdigit())
        why = taken.when if taken else WHY_STAY[self.state]
        if facts.sampled:
            why += f" ({now.misses / 1e6:.2f} M DDIO misses/s)"
        shuffle = not bypassed or facts.shuffle_would_help
        return Outcome(why, taken.label if taken else None, shuffle)

    def _act(self, facts: Facts, io: list[Claim], by_ddio: bool) -> None:
        """`by_ddio`: DDIO's counts led to this state, rather than a tenant's own."""
        ways = self.ways
        in_turn = sorted(io, key=lambda c: (c.rank == SWITCH, c.miss_rate_growth), reverse=True)
        if self.state == IO_DEMAND and not facts.at_most:
            ways.resize_ddio(1)
        elif self.state == CORE_DEMAND and self._policy.resize_tenants:
            if by_ddio and in_turn:
                in_turn[0].wish = "more"
            ways.serve([claim for claim in in_turn if claim.wish == "more"][:1])
        elif self.state == RECLAIM and not (facts.high or facts.at_least):
            ways.resize_ddio(-1)
            self._just_reclaimed = True
        elif self.state == RECLAIM:
            ways.serve([claim for claim in in_turn if claim.wish == "fewer"][:1])

    def _hold_or_release(self, now: _Io) -> None:
        if self._just_reclaimed and now.misses > self._policy.low_misses:
            self._held_ways, self._held_traffic = self.ways.ddio.ways + 1, self._last.traffic
        elif self.ways.trends.of(self._held_traffic, now.traffic) < 0:
            self._held_ways, self._held_traffic = 0, nan

    def _facts(self, now: _Io, io: list[Claim]) -> Facts:
        policy, ways, last = self._policy, self.ways, self._last
        trends, limits, floor = ways.trends, ways.limits, ways.trends.floor_per_second
        high = now.misses > policy.low_misses
        hits, misses = trends.of_rate(last.hits, now.hits), trends.of_rate(last.misses, now.misses)
        per_write = trends.of(last.references_per_write, now.references_per_write)
        for claim in ways.claims:
            # With leaky DMA an I/O tenant misses more too, and more ways of its own are no cure.
            leaking = claim.does_io and claim.hurt and high and per_write <= 0
            if leaking or not policy.resize_tenants:
                claim.wish = None
        moved = [claim for claim in ways.claims if claim.llc_moved]
        sharers = [c for c in moved if ways.layout.get(c.name, limits.all_ways).overlaps(ways.ddio)]
        contended = bool(hits or misses) and any(c.ipc_moved and not c.does_io for c in sharers)
        least = max(policy.least_ddio_ways, limits.least_ddio_ways, self._held_ways)
        most = min(policy.most_ddio_ways, limits.ways)
        return Facts(
            state=self.state,
            sampled=isfinite(now.traffic),
            high=high,
            misses=misses,
            hits=hits,
            traffic=trends.of(last.traffic, now.traffic, floor),
            io_references=trends.of(last.references, now.references, floor),
            references_per_write=per_write,
            at_most=ways.ddio.ways >= most or not policy.resize_ddio,
            at_least=ways.ddio.ways <= least or not policy.resize_ddio,
            just_reclaimed=self._just_reclaimed,
            io_wants_more=any(claim.wish == "more" for claim in io),
            io_wants_fewer=any(claim.wish == "fewer" for claim in io),
            ipc_moved=any(claim.ipc_moved for claim in ways.claims),
            llc_moved=bool(moved),
            io_or_sharer_moved=bool(sharers) or any(claim.does_io for claim in moved),
            bystander_moved=any(claim.ipc_moved for claim in moved),
            shuffle_would_help=contended and ways.placed() != ways.layout,
            first=isnan(last.traffic),
        )
