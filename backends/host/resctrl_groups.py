"""An allocation's groups as resctrl's.

A resctrl group has a mask on every socket, so each one that waylab makes holds one of the
allocation's groups from each. The default group gets one too: the root is the whole system's.
Where a tenant may run on any socket, the first socket's groups hold for them all.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import count

from ...models import Allocation, Group, RunError, SocketAllocation, WayMask
from ..plan.preflight import floating_tenant
from ..plan.timeline import Timeline
from .capabilities import Survey
from .linux.resctrl import PREFIX, ROOT, Schemata, monitor_in
from .mask_order import ordered_writes, widest_run
from .restore.undo import Made, RootMasks
from .tenants.context import Site
from .tenants.tenant import Resident

Seats = dict[str, Group]
"""One socket's groups that have tenants, by the resctrl group that holds each."""


class Classes:
    def __init__(self, site: Site, survey: Survey, timeline: Timeline) -> None:
        self._site, self._resctrl, self._features = site, site.resctrl, survey.features
        self._usable = survey.resctrl_obstacle is None
        every = [domain.cache_id for domain in survey.topology.domains]
        own = [[cache_id] for cache_id in every[: timeline.limits.sockets]]
        self._cache_ids = [every] if floating_tenant(timeline) else own
        free = (name for n in count(1) if (name := f"{PREFIX}{n}") not in survey.others)
        self._names = [next(free) for _ in range(survey.free_classes)]
        self._seats: list[Seats] = [{} for _ in self._cache_ids]
        self._made: list[str] = []
        self._confines_system = timeline.host.confine_system
        self._rest = {plan.tenant.name for plan in timeline.plans if plan.launch.everything_else}
        changeable = *self._features.mask_resources, *(["MB"] if self._rest else [])
        found = self._resctrl.schemata(ROOT) if self._usable and self._names else {}
        self._root = {name: found[name] for name in changeable if name in found}  # as it was

    def enforce(self, allocation: Allocation, residents: Iterable[Resident]) -> None:
        """It works from what it finds, so it can also take back an update that failed halfway."""
        if not self._usable:
            return
        sockets = allocation.sockets[: len(self._seats)] if self._names else ()
        with self._resctrl.locked():
            homes: dict[str, str] = {}
            for socket, wanted in enumerate(sockets):
                self._seat(socket, wanted)
                seats = self._seats[socket].items()
                homes |= {tenant: name for name, group in seats for tenant in group.tenants}
            in_use = set(homes.values())
            for resident in residents:
                home = homes.get(resident.tenant, ROOT)
                if resident.monitor and self._features.monitors:
                    self._make(home := monitor_in(home, resident.monitor))
                in_use.add(home)
                resident.join(home)
            for group in reversed([each for each in self._made if each not in in_use]):
                self._resctrl.remove(group)
                self._made.remove(group)
                self._site.journal.forget(Made(group))
            for socket, wanted in enumerate(sockets):
                self._set_limits(socket, wanted)

    def read_back(self, allocation: Allocation) -> Allocation:
        if not self._usable or not self._names:
            return allocation
        sockets = list(allocation.sockets)
        with self._resctrl.locked(exclusive=False):
            for socket, wanted in enumerate(sockets[: len(self._seats)]):
                seats = self._with_root(socket, wanted).items()
                held = {group.name: self._as_found(group, socket, name) for name, group in seats}
                groups = tuple(held.get(group.name, group) for group in wanted.groups)
                sockets[socket] = replace(wanted, groups=groups)
        return replace(allocation, sockets=tuple(sockets))

    def _with_root(self, socket: int, wanted: SocketAllocation) -> Seats:
        """The root follows the group that everything else is in."""
        rest = [(ROOT, group) for group in wanted.groups if self._rest & {*group.tenants}]
        return dict(rest) | self._seats[socket]

    def _as_found(self, group: Group, socket: int, name: str) -> Group:
        features, found = self._features, self._resctrl.schemata(name)
        mask = self._mask(socket, found) if features.all_ways else group.mask
        percent = found["MB"][self._cache_ids[socket][0]] if features.takes_percent else 100
        return Group(group.name, mask, group.tenants, percent)

    def _mask(self, socket: int, found: Schemata) -> WayMask:
        """Under CDP, the data's."""
        return WayMask(found[self._features.mask_resources[-1]][self._cache_ids[socket][0]])

    def _seat(self, socket: int, wanted: SocketAllocation) -> None:
        """Groups stay where their tenants are, since a tenant that moves starts its counts anew."""
        before = self._seats[socket]
        homes = {tenant: name for name, group in before.items() for tenant in group.tenants}
        waiting = [group for group in wanted.groups if {*group.tenants} - self._rest]
        seats: Seats = {}
        for group in sorted(waiting, key=lambda group: -len(group.tenants)):
            old = (homes[tenant] for tenant in group.tenants if tenant in homes)
            if name := next((each for each in old if each not in seats), None):
                seats[name] = group
                waiting.remove(group)
        for group in waiting:
            free = [name for name in self._names if name not in seats]
            name = min(free, key=lambda name: (name not in self._made, name not in before))
            seats[name] = group
            if name not in before:
                # Its tenants keep their ways until it is their turn to change.
                held = (before[homes[tenant]].mask for tenant in group.tenants if tenant in homes)
                self._make(name)
                self._write(name, socket, next(held, group.mask), group.bandwidth_percent)
        self._seats[socket] = seats

    def _make(self, group: str) -> None:
        if group not in self._made:
            if self._resctrl.exists(group):
                raise RunError(f"somebody else has made {self._resctrl.path(group)}")
            self._site.journal.record(Made(group))
            self._resctrl.make(group)
            self._made.append(group)

    def _set_limits(self, socket: int, wanted: SocketAllocation) -> None:
        seats, features = self._with_root(socket, wanted), self._features
        if features.all_ways:
            new = {name: group.mask for name, group in seats.items()}
            if self._confines_system:
                new[ROOT] = self._system_mask(wanted, self._mask(socket, self._root))
            old = {name: self._mask(socket, self._resctrl.schemata(name)) for name in new}
            for name, mask in ordered_writes(old, new, features.all_ways, features.least_ways):
                self._write(name, socket, mask, None)
        for name, group in seats.items():
            self._write(name, socket, group.mask, group.bandwidth_percent)

    def _system_mask(self, wanted: SocketAllocation, found: WayMask) -> WayMask:
        """The widest run of idle ways, without just one of the I/O ways, which Skylake widens."""
        io_ways = self._features.io_ways or WayMask(0)
        for ways in wanted.idle & wanted.groups[0].mask, wanted.idle:
            mask = widest_run(ways & found)
            mask = widest_run(mask - io_ways) if io_ways - mask and wanted.partitions else mask
            if mask.ways >= self._features.least_ways:
                return mask
        self._site.warn("the partitions leave no way for the system, which therefore shares them")
        return found

    def _write(self, name: str, socket: int, mask: WayMask | None, percent: int | None) -> None:
        values: Mapping[str, int] = {
            **(dict.fromkeys(self._features.mask_resources, mask.bits) if mask else {}),
            **({"MB": percent} if percent and self._features.takes_percent else {}),
        }
        found, cache_ids = self._resctrl.schemata(name), self._cache_ids[socket]
        changes = {
            resource: {each: value for each in cache_ids if found[resource][each] != value}
            for resource, value in values.items()
        }
        if any(changes.values()):
            if name == ROOT:
                self._site.journal.record(RootMasks(self._root))
            self._resctrl.set_schemata(name, changes)
