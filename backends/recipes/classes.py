"""The classes of service that an allocation takes. Tenants go by their CPUs."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

from ...models import Allocation, Group, Limits
from ...models.limits import BANDWIDTH_STEP_BYTES_PER_SECOND
from ..plan.timeline import Timeline
from .recipe import plain, unused


@dataclass(frozen=True)
class ServiceClass:
    """A class has a mask on every socket, so it can hold one group from each."""

    name: str
    groups: dict[int, Group]
    tenants: frozenset[str]
    cpus: str = ""
    unpinned: tuple[str, ...] = ()  # the tenants that no CPUs stand for
    is_default: bool = False  # resctrl's root group, which holds whatever no other does

    @property
    def is_throttled(self) -> bool:
        return any(group.bandwidth_percent < 100 for group in self.groups.values())

    @property
    def rates(self) -> dict[int, int]:
        """AMD's limits, in resctrl's unit."""
        return {
            l3: round(group.most_bytes_per_second / BANDWIDTH_STEP_BYTES_PER_SECOND)
            for l3, group in self.groups.items()
            if group.most_bytes_per_second
        }


@dataclass(frozen=True)
class Membership:
    """The tenants that do not join a class by their CPUs."""

    unpinned: Collection[str] = ()
    roaming: Collection[str] = ()  # those of them that may be on any L3
    everything_else: str | None = None

    @classmethod
    def of(cls, timeline: Timeline, moved: Collection[str] = ()) -> Self:
        """waylab pins a running tenant to its `cores` only for the length of a run. A CPU that two
        tenants use in turn cannot stand for either."""
        users = Counter(cpu for each in timeline.measured_tenants.values() for cpu in each.cpus)
        in_turn = (p for p in timeline.plans if any(users[cpu] > 1 for cpu in p.tenant.cpus))
        unpinned = [
            plan
            for plan in timeline.plans
            if not plan.launch.is_pinned
            or (plan.launch.is_adopted and not plan.lists_cpus and plan.tenant.name not in moved)
        ]
        return cls(
            {plan.tenant.name for plan in (*unpinned, *in_turn)},
            {plan.tenant.name for plan in unpinned if not plan.names_l3},
            next((e.tenant.name for e in timeline.plans if e.launch.everything_else), None),
        )


def classes_of(
    allocation: Allocation, limits: Limits, members: Membership, present: Allocation
) -> list[ServiceClass]:
    """The default class is left out if it has every way and no limit. Otherwise it comes last, and
    those who are to have every way need a class too."""

    def is_limited(group: Group) -> bool:
        return bool(group.tenants) and (
            (group.mask, group.bandwidth_percent, group.most_bytes_per_second)
            != (limits.all_ways, 100, None)
        )

    rest = members.everything_else
    default = allocation.group_of(rest) if rest and is_limited(allocation.group_of(rest)) else None
    used = {l3 for name in allocation.cpus for l3 in limits.l3s_of(allocation.socket_of(name))}

    def needs_a_class(group: Group) -> bool:
        return bool(group.tenants) and rest not in group.tenants if default else is_limited(group)

    def elsewhere(tenant: str, roams: bool) -> dict[int, Group]:
        """Its limits hold on idle L3s too. They were not chosen to suit the tenants of another L3,
        so there it keeps those that it has."""
        own, now = allocation.group_of(tenant), present.group_of(tenant)
        idle = dict.fromkeys(set(range(limits.sockets)) - used, own)
        return idle | (dict.fromkeys(used, now) if roams and is_limited(now) else {})

    classes: list[ServiceClass] = []
    for row in _rows([[*filter(needs_a_class, e.groups)] for e in allocation.sockets], members):
        tenants = [tenant for group in row.values() for tenant in group.tenants]
        unpinned = tuple(each for each in tenants if each in members.unpinned)
        groups = {l3: group for socket, group in row.items() for l3 in limits.l3s_of(socket)}
        for tenant in unpinned:
            groups = elsewhere(tenant, tenant in members.roaming) | groups
        name = plain("llc", *(group.name for group in row.values()))
        name = unused(name, [each.name for each in classes])
        cpus = sorted({cpu for t in {*tenants}.difference(unpinned) for cpu in allocation.cpus[t]})
        in_order, listed = dict(sorted(groups.items())), ",".join(map(str, cpus))
        classes.append(ServiceClass(name, in_order, frozenset(tenants), listed, unpinned))
    if rest and default:
        own = dict.fromkeys(limits.l3s_of(allocation.socket_of(rest)), default)
        groups = dict(sorted((elsewhere(rest, roams=True) | own).items()))
        classes.append(ServiceClass("default", groups, frozenset(default.tenants), is_default=True))
    return classes


def _rows(by_socket: list[list[Group]], members: Membership) -> list[dict[int, Group]]:
    """For each class, its group on each socket. A tenant that roams would get the ways of those on
    other sockets, so its group shares no class with them."""
    rows: list[dict[int, Group]] = []
    shared: list[dict[int, Group]] = []
    for socket, groups in enumerate(by_socket):
        for group in groups:
            roams = any(tenant in members.roaming for tenant in group.tenants)
            row = next((each for each in shared if socket not in each and not roams), None)
            if row is None:
                rows.append(row := {})
                shared += [row] * (not roams)
            row[socket] = group
    return rows
