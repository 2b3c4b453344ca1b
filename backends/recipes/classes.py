"""The classes of service that an allocation takes. Tenants go by their CPUs."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import zip_longest

from ...models import Allocation, Group, Limits
from ...models.limits import BANDWIDTH_STEP_BYTES_PER_SECOND
from .recipe import plain, unused


@dataclass(frozen=True)
class ServiceClass:
    """A class has a mask on every socket, so it can hold one group from each."""

    name: str
    groups: dict[int, Group]
    tenants: frozenset[str]
    cpus: str = ""
    has_unpinned: bool = False  # a tenant that no CPUs stand for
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
    everything_else: str | None = None


def classes_of(allocation: Allocation, limits: Limits, members: Membership) -> list[ServiceClass]:
    """The default class is left out if it has every way and no limit. Otherwise it comes last, and
    those who are to have every way need a class too."""

    def is_limited(group: Group) -> bool:
        return bool(group.tenants) and (
            (group.mask, group.bandwidth_percent, group.most_bytes_per_second)
            != (limits.all_ways, 100, None)
        )

    unpinned, rest = members.unpinned, members.everything_else
    default = allocation.group_of(rest) if rest and is_limited(allocation.group_of(rest)) else None

    def needs_a_class(group: Group) -> bool:
        return bool(group.tenants) and rest not in group.tenants if default else is_limited(group)

    classes: list[ServiceClass] = []
    for row in zip_longest(*(filter(needs_a_class, each.groups) for each in allocation.sockets)):
        groups = {l3: group for n, group in enumerate(row) if group for l3 in limits.l3s_of(n)}
        name = plain("llc", *(group.name for group in row if group))
        name = unused(name, [each.name for each in classes])
        tenants = frozenset(tenant for group in groups.values() for tenant in group.tenants)
        cpus = sorted({cpu for t in tenants.difference(unpinned) for cpu in allocation.cpus[t]})
        if unpinned:  # they run on every socket, and the scenario has them all on the first
            groups = dict.fromkeys(range(limits.sockets), next(filter(None, row))) | groups
        has_unpinned = not tenants.isdisjoint(unpinned)
        classes.append(ServiceClass(name, groups, tenants, ",".join(map(str, cpus)), has_unpinned))
    if default:
        groups, tenants = dict.fromkeys(range(limits.sockets), default), frozenset(default.tenants)
        classes.append(ServiceClass("default", groups, tenants, is_default=True))
    return classes
