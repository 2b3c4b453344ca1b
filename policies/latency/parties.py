from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import filterfalse
from math import isnan, nan
from typing import NamedTuple

from ...models import Decision, Duration, Need, Observation, Tenant
from ...models.parsing.units import Share as Fraction
from ..policy import Policy
from .shares import (
    BATCH,
    Core,
    Resource,
    Share,
    cores_in,
    is_left_alone,
    laid_out,
    other,
    require_targets,
    tenants_on,
)


@dataclass(eq=False)
class _Service(Share):
    resource: Resource = "core"  # the next to be tried
    slack: float = nan
    rests_until_ns: int = 0


class _Trial(NamedTuple):
    giver: Share
    taker: Share
    resource: Resource
    slacks_before: dict[str, float]


@dataclass
class _Socket:
    services: list[_Service]
    pool: Share  # what no service holds, which best-effort tenants run on
    least: dict[Resource, int]
    trial: _Trial | None = None
    state: str = "Steady"

    @property
    def cores(self) -> set[Core]:
        return cores_in([*self.services, self.pool])

    def carried_over(self, fresh: "_Socket") -> "_Socket":
        names = [[service.name for service in each.services] for each in (self, fresh)]
        if names[0] != names[1] or self.cores != fresh.cores:
            return fresh
        self.pool.tenants = fresh.pool.tenants
        return self

    def can_give(self, share: Share, resource: Resource) -> bool:
        return share.held(resource) > (0 if share is self.pool else self.least[resource])


class Parties(Policy):
    """Move one core or way at a time towards the service with the least latency slack.

    After Chen, Delimitrou and Martínez, ASPLOS 2019. Departures from the paper:

    - Only cores and ways move: not frequency, memory capacity, disk or network bandwidth.
    - A service starts with cores, where the paper draws at random, and gives up cores and ways in
      turn, since best-effort tenants stay paused until they have both.
    - No service is migrated when its socket cannot meet every target.
    - A critical forwarder or switch without a target keeps its cores, and may fill every way.
    """

    needs = Need.MASKS, Need.CPUS, Need.PAUSES, Need.LATENCY_REPORTS
    holds_every_core = True

    interval: Duration = Duration("500ms")
    upsize_below: Fraction = 0.05
    """A service with less slack than this gains a core or a way."""
    downsize_above: Fraction = 0.2
    """One with more slack than this gives one up."""
    rest: Duration = Duration("30s")
    """How long a service is not downsized after that hurt it."""

    _sockets: Sequence[_Socket] = ()

    def check(self, tenants: Collection[Tenant]) -> None:
        require_targets(filterfalse(is_left_alone, tenants), one_a_socket=False, with_peak=False)

    def arrange(self, seen: Observation) -> Decision:
        """A socket is dealt out anew only if its services have changed."""
        fresh = [_evenly(seen, socket) for socket in range(seen.limits.sockets)]
        self._sockets = [*map(_Socket.carried_over, self._sockets or fresh, fresh)]
        return self._answer(seen, ["the tenants have changed"])

    def step(self, seen: Observation) -> Decision:
        return self._answer(seen, [self._advance(seen, each) for each in self._sockets])

    def _advance(self, seen: Observation, socket: _Socket) -> str:
        for service in socket.services:
            service.slack = seen.tenants[service.name].slack_of(seen.tenants[service.name])
        trial, socket.trial, socket.state = socket.trial, None, "Steady"
        if trial and (reason := self._judge(trial, socket, seen.time_ns)):
            return reason
        known = [each for each in socket.services if not isnan(each.slack)]
        known.sort(key=lambda each: each.slack)
        roomy = [each for each in reversed(known) if each.slack > self.downsize_above]
        if known and known[0].slack < self.upsize_below:
            return _move(socket, "Upsize", known[0], [socket.pool, *known[:0:-1]], known[0])
        for service in roomy:
            rested = seen.time_ns >= service.rests_until_ns
            if rested and (reason := _move(socket, "Downsize", service, [service], socket.pool)):
                return reason
        return ""

    def _judge(self, trial: _Trial, socket: _Socket, now_ns: int) -> str:
        """Returns a reason if the last move is undone."""
        giver, taker, resource, before = trial
        if isinstance(taker, _Service) and not taker.slack > before[taker.name]:
            taker.resource = other(resource)
        if not isinstance(giver, _Service):
            return ""
        if taker is socket.pool:
            giver.resource = other(resource)
        if not giver.slack < min(self.upsize_below, before[giver.name]):
            return ""
        taker.give(giver, resource)
        if isinstance(taker, _Service):
            taker.resource = other(resource)
        giver.rests_until_ns, socket.state = now_ns + self.rest, "Revert"
        return f"{giver.name} needs its {resource} back"

    def _answer(self, seen: Observation, reasons: list[str]) -> Decision:
        allocation = seen.allocation
        for index, socket in enumerate(self._sockets):
            allocation = laid_out([*socket.services, socket.pool], allocation, seen, index)
        state = " | ".join(each.state for each in self._sockets)
        return Decision(allocation, state, " | ".join(filter(None, reasons)))


def _evenly(seen: Observation, socket: int) -> _Socket:
    tenants = list(filterfalse(is_left_alone, tenants_on(seen, socket)))
    services = [_Service(t.name, (t.name,)) for t in tenants if t.target_latency_seconds]
    pool = Share.of_the_rest(BATCH, seen, socket)
    pool.tenants = tuple(t.name for t in tenants if not t.target_latency_seconds)
    least_ways = seen.limits.least_ways
    pool.deal(services[: min(seen.limits.ways // least_ways, seen.limits.classes - 2)])
    return _Socket(services, pool, {"core": 1, "way": least_ways})


def _move(socket: _Socket, state: str, service: _Service, givers: list[Share], taker: Share) -> str:
    """One unit, of the resource whose turn it is if anybody can spare that. Returns a reason."""
    for resource in service.resource, other(service.resource):
        if giver := next((each for each in givers if socket.can_give(each, resource)), None):
            giver.give(taker, resource)
            slacks = {each.name: each.slack for each in socket.services}
            socket.state, socket.trial = state, _Trial(giver, taker, resource, slacks)
            verb = "gets" if taker is service else "gives up"
            return f"{service.name} has {service.slack:.0%} of slack, and {verb} a {resource}"
    return ""
