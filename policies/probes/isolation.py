"""Giving one tenant a partition for a while, at the others' expense, and taking it back."""

from collections.abc import Sequence
from dataclasses import replace

from ...models import Allocation, Group, Limits, Observation, WayMask
from ...models.mask import widest_run
from .accountant import Portion

# A change to any of these puts a tenant back into the group that it declares.
_DECLARED = (
    *("initial_mask", "initial_bandwidth_percent", "initial_most_bytes_per_second"),
    *("priority", "does_io"),
)


class Isolation:
    """The tenant gets the lowest ways, which the other groups on its socket give up. It keeps off
    those that other tenants' packets fill, as far as there is room.

    For several at once on one socket, subclass it and ask an `Accountant` instead.
    """

    def __init__(self, seen: Observation, tenant: str) -> None:
        self.tenant = tenant
        self.limits: Limits = seen.limits
        self._socket = seen.allocation.socket_of(tenant)
        self._before = seen.allocation.sockets[self._socket].groups
        self._declared = self._declarations(seen)

    @property
    def available(self) -> Portion:
        """The most that the tenant could be given, with room left for the others."""
        has_others = len(self._declared) > 1 and self.limits.ways >= 2 * self.limits.least_ways
        return Portion(self.limits.ways - has_others * self.limits.least_ways, 100)

    def follow(self, seen: Observation) -> bool:
        """Takes the groups of tenants that have come or been declared anew as they are now, to
        return to. True if there were any."""
        before, self._declared = self._declared, self._declarations(seen)
        changed = {name for name, now in self._declared.items() if before.get(name) != now}
        if changed:
            default, *others = self._before
            staying = tuple(name for name in default.tenants if name not in changed)
            others = [each for each in others if changed.isdisjoint(each.tenants)]
            self._before = replace(default, tenants=staying), *others
            self._before = self._groups_as_before(seen.allocation)
        return bool(changed)

    def tried(self, allocation: Allocation, portion: Portion) -> Allocation:
        limits, own = self.limits, self._mask(allocation, portion.ways)
        group = Group(f"{self.tenant}.probe", own, (self.tenant,), portion.bandwidth_percent or 100)
        *others, _ = (
            self.undone(allocation).with_group(group, socket=self._socket).sockets[self._socket]
        ).groups

        def moved_over(other: Group) -> Group:
            left = other.mask - own, limits.all_ways - own
            masks = *(left if limits.sparse_masks else map(widest_run, left)), other.mask
            return replace(other, mask=next(m for m in masks if m.ways >= limits.least_ways))

        # As classes run short, those who are alike share one; then masks go, and throttles last.
        apart = [*map(moved_over, others)]
        unmasked = [moved_over(replace(each, mask=limits.all_ways)) for each in others]
        free = [replace(e, bandwidth_percent=100, most_bytes_per_second=None) for e in unmasked]
        choices = ([*each, group] for each in (apart, *map(_merged, (apart, unmasked, free))))
        return self._with_groups(allocation, next(filter(self._fit, choices)))

    def kept(self, allocation: Allocation, portion: Portion) -> Allocation:
        return self.tried(allocation, portion)

    def undone(self, allocation: Allocation) -> Allocation:
        """The groups as they were, but for the tenants that have come and gone since."""
        return self._with_groups(allocation, self._groups_as_before(allocation))

    def _mask(self, allocation: Allocation, ways: int) -> WayMask:
        limits, ddio = self.limits, allocation.sockets[self._socket].ddio
        others = (each for name, each in self._declared.items() if name != self.tenant)
        consumed = limits.consumed_mask if ddio and any(e["does_io"] for e in others) else None
        spans = (WayMask.span(first, ways) for first in range(limits.ways - ways + 1))
        return min(spans, key=lambda span: (span & (consumed | ddio)).ways if consumed else 0)

    def _declarations(self, seen: Observation) -> dict[str, dict[str, object]]:
        return {
            name: {key: getattr(tenant, key) for key in _DECLARED}
            for name, tenant in seen.tenants.items()
            if seen.allocation.socket_of(name) == self._socket
        }

    def _groups_as_before(self, allocation: Allocation) -> tuple[Group, ...]:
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
        while not self._fit([default, *others]):
            default = replace(default, tenants=default.tenants + others.pop().tenants)
        return default, *others

    def _fit(self, groups: Sequence[Group]) -> bool:
        throttled = any(each.bandwidth_percent < 100 for each in groups)
        return len(groups) <= (self.limits.classes_with_mba if throttled else self.limits.classes)

    def _with_groups(self, allocation: Allocation, groups: Sequence[Group]) -> Allocation:
        sockets = list(allocation.sockets)
        sockets[self._socket] = replace(sockets[self._socket], groups=tuple(groups))
        return replace(allocation, sockets=tuple(sockets))


def _merged(groups: Sequence[Group]) -> list[Group]:
    """Those with the same limits become the first of them. One in GB/s is a group's own."""
    merged: dict[object, Group] = {}
    for each in groups:
        key = each.mask, each.bandwidth_percent, each.most_bytes_per_second and each.name
        first = merged.get(key, replace(each, tenants=()))
        merged[key] = replace(first, tenants=first.tenants + each.tenants)
    return list(merged.values())
