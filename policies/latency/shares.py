"""A socket's cores and ways, dealt out in whole units, for policies that serve latency targets."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Self

from ...models import DEFAULT_GROUP, Allocation, Group, InputError, Observation, Tenant, WayMask
from ...models.counters import TenantCounters

Resource = Literal["core", "way"]
Core = tuple[int, ...]  # its hyperthreads

RESOURCES: tuple[Resource, Resource] = "core", "way"
BATCH = ".batch"
"""The group of the tenants that have no target. The dot keeps it apart from tenants' names."""


def other(resource: Resource) -> Resource:
    return "way" if resource == "core" else "core"


def is_left_alone(tenant: Tenant) -> bool:
    """A critical forwarder or switch without a target keeps its cores, and may fill every way."""
    has_requests = tenant.target_latency_seconds or tenant.peak_per_second
    return tenant.critical and tenant.does_io and not has_requests


def require_targets(tenants: Iterable[Tenant], *, one_a_socket: bool, with_peak: bool) -> None:
    """For `Policy.check`."""
    services = [each for each in tenants if each.critical or each.target_latency_seconds]
    for service in services:
        if not service.target_latency_seconds:
            raise InputError(
                f"tenants.{service.name} is latency-critical but has no target; give it one, such "
                "as `target_latency: 1ms`, or `priority: best-effort`"
            )
        if with_peak and not service.peak_per_second:
            raise InputError(
                f"tenants.{service.name} needs `peak_rate`, the requests a second that it can "
                "serve with a socket to itself"
            )
    for socket, count in Counter(each.socket for each in services).items():
        if one_a_socket and count > 1:
            names = " and ".join(each.name for each in services if each.socket == socket)
            raise InputError(f"{names} are latency-critical; allowed: one on a socket")


def tenants_on(seen: Observation, socket: int) -> list[Tenant]:
    return [t for t in seen.tenants.values() if seen.allocation.socket_of(t.name) == socket]


def reports_of(counted: TenantCounters) -> TenantCounters:
    """Only what a service reports, so that several intervals' can be added."""
    return TenantCounters(
        elapsed_ns=counted.elapsed_ns,
        offered=counted.offered,
        drops=counted.drops,
        latencies=counted.latencies,
    )


@dataclass(eq=False)
class Share:
    """One group's part. With no core or no way, its tenants are paused."""

    name: str
    tenants: tuple[str, ...] = ()
    secure: bool = False
    cores: list[Core] = field(default_factory=list)
    ways: int = 0

    @classmethod
    def of_everything(cls, name: str, seen: Observation, socket: int) -> Self:
        return cls(name, cores=list(seen.limits.cores[socket]), ways=seen.limits.ways)

    @classmethod
    def of_the_rest(cls, name: str, seen: Observation, socket: int) -> Self:
        """Everything but the cores of tenants that are left alone."""
        kept = {cpu for t in tenants_on(seen, socket) if is_left_alone(t) for cpu in t.cpus}
        cores = [core for core in seen.limits.cores[socket] if kept.isdisjoint(core)]
        return cls(name, cores=cores, ways=seen.limits.ways)

    @property
    def enabled(self) -> bool:
        return bool(self.cores and self.ways)

    def held(self, resource: Resource) -> int:
        return len(self.cores) if resource == "core" else self.ways

    def give(self, taker: "Share", resource: Resource, count: int = 1) -> None:
        for _ in range(count):
            if resource == "core":
                taker.cores.append(self.cores.pop())
            else:
                self.ways, taker.ways = self.ways - 1, taker.ways + 1

    def give_all(self, taker: "Share") -> None:
        for resource in RESOURCES:
            self.give(taker, resource, self.held(resource))

    def deal(self, takers: Sequence["Share"]) -> None:
        """Gives all that it has to these, in turn."""
        for resource in RESOURCES if takers else ():
            for turn in range(self.held(resource)):
                self.give(takers[turn % len(takers)], resource)


def cores_in(shares: Iterable[Share]) -> set[Core]:
    return {core for share in shares for core in share.cores}


def masks_of(shares: Sequence[Share]) -> Iterator[tuple[Share, WayMask]]:
    """Side by side from way 0, so a way that moves shifts every group between giver and taker."""
    first = 0
    for share in shares:
        yield share, WayMask.span(first, share.ways)
        first += share.ways


def laid_out(
    shares: Sequence[Share], allocation: Allocation, seen: Observation, socket: int
) -> Allocation:
    """A group's cores go round its tenants. Hyperthreads stay idle, unless a tenant had declared
    both of a core's."""
    groups: list[Group] = []
    dealt = {name for share in shares for name in share.tenants}
    waiting = [each.name for each in tenants_on(seen, socket) if each.name not in dealt]
    for share, mask in masks_of(shares):
        runs = share.enabled and mask.ways >= seen.limits.least_ways
        if runs and share.tenants:
            groups.append(Group(share.name, mask, share.tenants))
        else:
            waiting += share.tenants
        for index, name in enumerate(share.tenants):
            cores = share.cores[index :: len(share.tenants)] if runs else []
            threads = None if len(seen.tenants[name].cpus) > seen.tenants[name].cores else 1
            cpus = sorted(cpu for core in cores for cpu in core[:threads])
            allocation = allocation.with_cpus(name, cpus).with_paused(name, not cpus)
    sockets = list(allocation.sockets)
    default = Group(DEFAULT_GROUP, seen.limits.all_ways, tuple(waiting))
    sockets[socket] = replace(sockets[socket], groups=(default, *groups))
    return replace(allocation, sockets=tuple(sockets))
