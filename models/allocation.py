"""Who holds which ways, bandwidth and CPUs. Every helper returns a changed copy."""

import operator
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, Self, TypeVar

from . import layout
from .errors import suggest
from .limits import Limits
from .mask import WayMask
from .tenant import Tenant

DEFAULT_GROUP = ".default"
"""The class of tenants that have no other. The dot keeps it apart from tenants' names."""

Stress = Literal["idle", "llc", "memory-read", "memory-write", "system-call", "prefetch"]
_PerSocket = TypeVar("_PerSocket")


def only_socket(sockets: tuple[_PerSocket, ...]) -> _PerSocket:
    if len(sockets) != 1:
        raise ValueError(f"this machine has {len(sockets)} sockets: use .sockets[i], or socket=i")
    return sockets[0]


@dataclass(frozen=True)
class Group:
    """One class of service: its tenants fill only its ways."""

    name: str
    mask: WayMask
    tenants: tuple[str, ...] = ()
    bandwidth_percent: int = 100
    most_bytes_per_second: float | None = None  # of memory traffic, where limits are absolute

    @property
    def written_bandwidth(self) -> str:
        rate = self.most_bytes_per_second
        return f"{rate / 1e9:g} GB/s" if rate else f"{self.bandwidth_percent}%"


@dataclass(frozen=True)
class Stressor:
    """An antagonist that runs in a tenant's group, to measure that tenant's sensitivity."""

    kind: Stress
    beside: str
    cpus: tuple[int, ...]


@dataclass(frozen=True)
class SocketAllocation:
    """The groups of one L3 domain, and DDIO's mask there."""

    all_ways: WayMask
    ddio: WayMask
    groups: tuple[Group, ...]  # the default group is the first

    @property
    def partitions(self) -> dict[str, WayMask]:
        """The masks of the groups, other than the default one, that are not given every way."""
        return {group.name: group.mask for group in self.groups[1:] if group.mask != self.all_ways}

    @property
    def idle(self) -> WayMask:
        """Ways in no partition. DDIO's may be among them."""
        idle = self.all_ways
        for mask in self.partitions.values():
            idle -= mask
        return idle


@dataclass(frozen=True)
class Allocation:
    """Helpers that take a `name` accept a tenant's or a group's, and act on the whole group.

    A tenant in the default group is first given a group of its own.
    """

    sockets: tuple[SocketAllocation, ...]
    cpus: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    paused: tuple[str, ...] = ()
    stressors: tuple[Stressor, ...] = ()
    why: str = field(default="", compare=False)

    @classmethod
    def declared(cls, limits: Limits, tenants: Iterable[Tenant] = ()) -> Self:
        """What the tenants asked for, with DDIO at the platform's default."""
        default = Group(DEFAULT_GROUP, limits.all_ways)
        empty = SocketAllocation(limits.all_ways, limits.default_ddio, (default,))
        allocation = cls((empty,) * limits.sockets)
        for tenant in tenants:
            allocation = allocation.admit(tenant)
        return allocation

    @property
    def ddio(self) -> WayMask:
        """Shorthand for a machine with one socket."""
        return only_socket(self.sockets).ddio

    def socket_of(self, name: str) -> int:
        return self._find(name)[0]

    def group_of(self, name: str) -> Group:
        return self._find(name)[1]

    def mask(self, name: str) -> WayMask:
        return self.group_of(name).mask

    def ways(self, name: str) -> int:
        return self.mask(name).ways

    def bandwidth(self, name: str) -> int:
        """Its MBA setting, in per cent."""
        return self.group_of(name).bandwidth_percent

    def with_ddio(self, ways: int | WayMask, *, socket: int | None = None, why: str = "") -> Self:
        """A count is taken from the top way down. Without `socket`, every socket changes."""
        total = self.sockets[0].all_ways.ways
        if socket not in (None, *range(len(self.sockets))):
            raise ValueError(f"there is no socket {socket}; allowed: 0 to {len(self.sockets) - 1}")
        if not isinstance(ways, WayMask) and not 0 < ways <= total:
            raise ValueError(f"DDIO cannot have {ways} ways of {total}")
        mask = ways if isinstance(ways, WayMask) else WayMask.span(total - ways, ways)
        sockets = (
            replace(each, ddio=mask) if socket in (None, index) else each
            for index, each in enumerate(self.sockets)
        )
        return replace(self, sockets=tuple(sockets), why=why or self.why)

    def with_mask(self, name: str, mask: WayMask, *, why: str = "") -> Self:
        socket, group = self._own_group(name)
        return self.with_group(replace(group, mask=mask), socket=socket, why=why)

    def with_bandwidth(self, name: str, percent: int, *, why: str = "") -> Self:
        socket, group = self._own_group(name)
        percent = int(percent) if percent % 1 == 0 else percent  # the validator refuses the rest
        return self.with_group(replace(group, bandwidth_percent=percent), socket=socket, why=why)

    def with_ways(self, name: str, ways: int, *, why: str = "") -> Self:
        """Resizes a partition. Others move over if they must, and stay off DDIO if they can."""
        return self._resize({name: ways}, why)

    def move_ways(self, ways: int, *, giver: str, taker: str, why: str = "") -> Self:
        return self._resize({giver: self.ways(giver) - ways, taker: self.ways(taker) + ways}, why)

    def with_layout(self, masks: Mapping[str, WayMask], *, socket: int = 0, why: str = "") -> Self:
        """Sets several masks at once, by the names of groups that exist."""
        sockets, groups = list(self.sockets), self.sockets[socket].groups
        names = [group.name for group in groups]
        for name in masks.keys() - names:
            raise LookupError(f"socket {socket} has no group {name}; {suggest(name, names)}")
        moved = (replace(each, mask=masks.get(each.name, each.mask)) for each in groups)
        sockets[socket] = replace(sockets[socket], groups=tuple(moved))
        return replace(self, sockets=tuple(sockets), why=why or self.why)

    def repacked(self, *, socket: int = 0, why: str = "") -> Self:
        """Closes the gaps between partitions, so that the idle ways are the top ones."""
        current = self.sockets[socket]
        in_order = sorted(current.partitions.items(), key=lambda item: item[1].first)
        widths = {name: mask.ways for name, mask in in_order}
        placed = layout.packed(widths, current.all_ways.ways)
        return self.with_layout(placed, socket=socket, why=why)

    def on_ddio(self, name: str, *, why: str = "") -> Self:
        """Moves a partition to the top ways, where DDIO is, and the others below it."""
        socket, group = self._own_group(name)
        current = self.sockets[socket]
        placed = layout.with_last(
            current.partitions, group.name, group.mask.ways, current.all_ways.ways
        )
        return self.with_group(group, socket=socket).with_layout(placed, socket=socket, why=why)

    def with_group(self, group: Group, *, socket: int = 0, why: str = "") -> Self:
        """Adds or replaces a group. Its tenants leave the groups that they were in."""
        rest = self._without_members(group.tenants, keep=group.name)
        groups = {each.name: each for each in rest[socket].groups} | {group.name: group}
        rest[socket] = replace(rest[socket], groups=tuple(groups.values()))
        return replace(self, sockets=tuple(rest), why=why or self.why)

    def unpartitioned(self, *, why: str = "") -> Self:
        """Everyone in the default group, with every way and full bandwidth."""
        sockets = []
        for index, socket in enumerate(self.sockets):
            tenants = tuple(name for name in self.cpus if self.socket_of(name) == index)
            everyone = Group(DEFAULT_GROUP, socket.all_ways, tenants)
            sockets.append(replace(socket, groups=(everyone,)))
        return replace(self, sockets=tuple(sockets), why=why or self.why)

    def admit(self, tenant: Tenant, *, why: str = "") -> Self:
        """Places a tenant on its socket and CPUs, with the mask and bandwidth that it declares.

        To admit a queued job, or move a running one, pass a copy with those filled in.
        """
        socket = self.sockets[tenant.socket]
        bandwidth = tenant.initial_bandwidth_percent, tenant.initial_most_bytes_per_second
        plain = tenant.initial_mask is None and bandwidth == (100, None)
        name = tenant.group or (DEFAULT_GROUP if plain else tenant.name)
        group = next((each for each in socket.groups if each.name == name), None)
        others = tuple(each for each in group.tenants if each != tenant.name) if group else ()
        if group is None or name != DEFAULT_GROUP:
            mask = tenant.initial_mask or socket.all_ways
            group = Group(name, mask, (), *bandwidth)
        joined = replace(group, tenants=(*others, tenant.name))
        return self.with_group(joined, socket=tenant.socket).with_cpus(
            tenant.name, tenant.cpus, why=why
        )

    def without(self, tenant: str) -> Self:
        """What is left when a tenant has gone."""
        return replace(
            self,
            sockets=tuple(self._without_members((tenant,))),
            cpus={name: cpus for name, cpus in self.cpus.items() if name != tenant},
            paused=tuple(name for name in self.paused if name != tenant),
            stressors=tuple(each for each in self.stressors if each.beside != tenant),
        )

    def with_cpus(self, tenant: str, cpus: Iterable[int], *, why: str = "") -> Self:
        return replace(
            self, cpus={**self.cpus, tenant: tuple(map(operator.index, cpus))}, why=why or self.why
        )

    def with_paused(self, tenant: str, paused: bool = True, *, why: str = "") -> Self:
        names = {*self.paused, tenant} if paused else {*self.paused} - {tenant}
        return replace(self, paused=tuple(sorted(names)), why=why or self.why)

    def with_stressors(self, *stressors: Stressor, why: str = "") -> Self:
        return replace(self, stressors=stressors, why=why or self.why)

    def _find(self, name: str) -> tuple[int, Group]:
        groups = [(i, group) for i, socket in enumerate(self.sockets) for group in socket.groups]
        found = [entry for entry in groups if name in entry[1].tenants] or [
            entry for entry in groups if name == entry[1].name
        ]
        if not found:
            raise LookupError(f"no tenant or group is called {name}; {suggest(name, self.cpus)}")
        return found[0]

    def _own_group(self, name: str) -> tuple[int, Group]:
        socket, group = self._find(name)
        if group.name == DEFAULT_GROUP and name != DEFAULT_GROUP:
            return socket, replace(group, name=name, tenants=(name,))
        return socket, group

    def _without_members(
        self, tenants: tuple[str, ...], keep: str = DEFAULT_GROUP
    ) -> list[SocketAllocation]:
        """A group that loses its last tenant goes too."""
        sockets = []
        for socket in self.sockets:
            groups = []
            for group in socket.groups:
                staying = tuple(name for name in group.tenants if name not in tenants)
                if staying == group.tenants:
                    groups.append(group)
                elif staying or group.name in (DEFAULT_GROUP, keep):
                    groups.append(replace(group, tenants=staying))
            sockets.append(replace(socket, groups=tuple(groups)))
        return sockets

    def _resize(self, ways_by_name: Mapping[str, int], why: str) -> Self:
        sockets = {self.socket_of(name) for name in ways_by_name}
        if len(sockets) > 1:
            raise ValueError(f"{' and '.join(ways_by_name)} are on different sockets")
        (socket,), grouped, widths = sockets, self, {}
        for name, ways in ways_by_name.items():
            if ways < 1:
                raise ValueError(f"{name} cannot have {ways} ways")
            group = self._own_group(name)[1]
            grouped, widths[group.name] = grouped.with_group(group, socket=socket), ways
        current = self.sockets[socket]
        placed = layout.resized(current.partitions, widths, current.all_ways.ways, current.ddio)
        return grouped.with_layout(placed, socket=socket, why=why)
