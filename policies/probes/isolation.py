"""Giving one tenant a partition for a while, at the others' expense, and taking it back."""

from dataclasses import replace

from ...models import DEFAULT_GROUP, Allocation, Group, Limits, Observation, WayMask
from .accountant import Portion


class Isolation:
    """The tenant gets the lowest ways, which the other groups on its socket give up.

    For several at once on one socket, subclass it and ask an `Accountant` instead.
    """

    def __init__(self, seen: Observation, tenant: str) -> None:
        self.tenant = tenant
        self.limits: Limits = seen.limits
        self._socket = seen.allocation.socket_of(tenant)
        self._before = seen.allocation.sockets[self._socket].groups

    @property
    def available(self) -> Portion:
        """The most that the tenant could be given."""
        return Portion(self.limits.ways, 100)

    def tried(self, allocation: Allocation, portion: Portion) -> Allocation:
        limits, own = self.limits, WayMask.span(0, portion.ways)
        group = Group(f"{self.tenant}.probe", own, (self.tenant,), portion.bandwidth_percent or 100)
        *others, _ = (
            self.undone(allocation).with_group(group, socket=self._socket).sockets[self._socket]
        ).groups
        throttled = any(each.bandwidth_percent < 100 for each in (*others, group))
        if len(others) >= (limits.classes_with_mba if throttled else limits.classes):
            everyone = tuple(name for each in others for name in each.tenants)
            others = [Group(DEFAULT_GROUP, limits.all_ways, everyone)]

        def moved_over(other: Group) -> Group:
            masks = other.mask - own, limits.all_ways - own, other.mask
            return replace(other, mask=next(m for m in masks if m.ways >= limits.least_ways))

        return self._with_groups(allocation, [*map(moved_over, others), group])

    def kept(self, allocation: Allocation, portion: Portion) -> Allocation:
        return self.tried(allocation, portion)

    def undone(self, allocation: Allocation) -> Allocation:
        """The groups as they were, but for the tenants that have come and gone since."""
        now = allocation.sockets[self._socket].groups
        present = {name for group in now for name in group.tenants}
        known = {name for group in self._before for name in group.tenants}
        groups = {
            group.name: replace(group, tenants=tuple(n for n in group.tenants if n in present))
            for group in self._before
        }
        for group in now:
            if newcomers := tuple(name for name in group.tenants if name not in known):
                old = groups.get(group.name, replace(group, tenants=()))
                groups[group.name] = replace(old, tenants=old.tenants + newcomers)
        default, *others = groups.values()
        others = [each for each in others if each.tenants]
        throttled = any(each.bandwidth_percent < 100 for each in groups.values())
        while len(others) >= (self.limits.classes_with_mba if throttled else self.limits.classes):
            default = replace(default, tenants=default.tenants + others.pop().tenants)
        return self._with_groups(allocation, [default, *others])

    def _with_groups(self, allocation: Allocation, groups: list[Group]) -> Allocation:
        sockets = list(allocation.sockets)
        sockets[self._socket] = replace(sockets[self._socket], groups=tuple(groups))
        return replace(allocation, sockets=tuple(sockets))
