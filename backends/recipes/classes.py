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
    cpus: str
    has_unpinned: bool  # a tenant that no CPUs stand for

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


def classes_of(
    allocation: Allocation, limits: Limits, unpinned: Collection[str]
) -> list[ServiceClass]:
    """Without the default class, which has every way and no limit."""

    def is_limited(group: Group) -> bool:
        return bool(group.tenants) and (
            (group.mask, group.bandwidth_percent, group.most_bytes_per_second)
            != (limits.all_ways, 100, None)
        )

    classes: list[ServiceClass] = []
    for row in zip_longest(*(filter(is_limited, each.groups) for each in allocation.sockets)):
        groups = {l3: group for n, group in enumerate(row) if group for l3 in limits.l3s_of(n)}
        name = plain("llc", *(group.name for group in row if group))
        name = unused(name, [each.name for each in classes])
        tenants = frozenset(tenant for group in groups.values() for tenant in group.tenants)
        cpus = sorted({cpu for t in tenants.difference(unpinned) for cpu in allocation.cpus[t]})
        if unpinned:  # they run on every socket, and the scenario has them all on the first
            groups = dict.fromkeys(range(limits.sockets), next(filter(None, row))) | groups
        has_unpinned = not tenants.isdisjoint(unpinned)
        classes.append(ServiceClass(name, groups, tenants, ",".join(map(str, cpus)), has_unpinned))
    return classes
