"""An allocation's groups as resctrl's.

A resctrl group has a mask on every socket, so each one that waylab makes holds one of the
allocation's groups from each. The default group gets one too: the root is the whole system's.
Where a tenant is not pinned, its socket's groups also hold on the L3s that have no tenant.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from itertools import count
from operator import or_

from ...models import Allocation, Group, RunError, SocketAllocation, Tenant, WayMask
from ...models.limits import BANDWIDTH_STEP_BYTES_PER_SECOND
from ..plan.timeline import Timeline
from .capabilities import Survey
from .linux.resctrl import PREFIX, ROOT, Schemata, monitor_in
from .mask_order import ordered_writes
from .other_groups import overlaps, protected_in, read_other_groups
from .restore.undo import Made
from .root_mask import root_mask
from .root_record import RootRecord
from .schemata_changes import differing, in_one_line, merged
from .tenants.context import HostContext
from .tenants.tenant import HostTenant

Classes = dict[str, Group]
"""One socket's groups that have tenants, by the resctrl group that holds each."""


class ResctrlGroups:
    def __init__(self, context: HostContext, survey: Survey, timeline: Timeline) -> None:
        self._context, self._resctrl, self._features = context, context.resctrl, survey.features
        self._usable = survey.resctrl_obstacle is None
        self._cache_ids = _cache_ids(survey, timeline)
        free = (name for n in count(1) if (name := f"{PREFIX}{n}") not in survey.others)
        self._names = [next(free) for _ in range(survey.free_classes)]
        self._classes: list[Classes] = [{} for _ in self._cache_ids]
        self._made: list[str] = []
        self._confines_system = timeline.host.confine_system
        self._rest = {plan.tenant.name for plan in timeline.plans if plan.launch.everything_else}
        self._all_ways = timeline.limits.all_ways
        found = self._resctrl.schemata(ROOT) if self._usable and self._names else {}
        self._root = RootRecord(context.journal, found)
        self._written: dict[str, Schemata] = {}  # by group, as the kernel then showed it
        self._unlimited: dict[tuple[str, int], int] = {}

    def check(self, allocation: Allocation, tenants: Mapping[str, Tenant]) -> list[str]:
        """Warnings of other programs' groups. Raises RunError if it must not be applied."""
        if not self._usable or not self._names or not self._features.all_ways:
            return []
        with self._resctrl.locked(exclusive=False):
            others = read_other_groups(self._resctrl, self._features, self._made)
        return [
            warning
            for wanted, cache_ids in zip(allocation.sockets, self._cache_ids, strict=False)
            for group in wanted.groups
            for warning in overlaps(
                others, group, protected_in(group, tenants, self._all_ways), cache_ids
            )
        ]

    def enforce(
        self,
        allocation: Allocation,
        tenants: Mapping[str, Tenant],
        host_tenants: Iterable[HostTenant],
    ) -> None:
        """It works from what it finds, so it can also take back an update that failed halfway."""
        if not self._usable:
            return
        sockets = allocation.sockets[: len(self._classes)] if self._names else ()
        with self._resctrl.locked():
            if self._names:
                self._note_changes_to_root()
            homes: dict[str, str] = {}
            for socket, wanted in enumerate(sockets):
                self._assign(socket, wanted)
                classes = self._classes[socket].items()
                homes |= {tenant: name for name, group in classes for tenant in group.tenants}
            in_use = set(homes.values())
            for host_tenant in host_tenants:
                home = homes.get(host_tenant.tenant, ROOT)
                if host_tenant.monitor and self._features.monitors:
                    self._make(home := monitor_in(home, host_tenant.monitor), host_tenant.group)
                in_use.add(home)
                host_tenant.join(home)
            for group in reversed([each for each in self._made if each not in in_use]):
                self._resctrl.remove(group)
                self._forget(group)
            for socket, wanted in enumerate(sockets):
                if self._cache_ids[socket]:
                    self._set_limits(socket, wanted, tenants)

    def put_back(self, allocation: Allocation, tenants: Mapping[str, Tenant]) -> Iterator[str]:
        """Undoes what other programs did to waylab's masks and limits, and says what that was.
        A value that they gave the root is then the one to restore."""
        if not (self._usable and self._names):
            return
        with self._resctrl.locked(exclusive=False):
            found = {group: self._resctrl.schemata_if_there(group) for group in self._written}
            in_root = self._note_changes_to_root()
        for group, now in found.items():
            if not now:
                raise RunError(f"another program has removed {self._resctrl.path(group)}")
            if ours := differing(self._written[group], now):
                theirs = {name: {each: now[name][each] for each in ours[name]} for name in ours}
                if group == ROOT:
                    self._root.adopt(theirs)
                with self._resctrl.locked():
                    self._set(group, ours)
                whose = f"group {group}" if group else "the root group"
                yield f"{_meddling(theirs, whose)}; waylab put {in_one_line(ours)} back"
        for socket, wanted in enumerate(allocation.sockets[: len(self._classes)]):
            if any(values.keys() & self._cache_ids[socket] for values in in_root.values()):
                with self._resctrl.locked():
                    before = self._resctrl.schemata(ROOT)
                    self._set_limits(socket, wanted, tenants)
                    ours = differing(self._resctrl.schemata(ROOT), before)
                if ours:
                    yield f"{_meddling(in_root, 'the root group')}; waylab set {in_one_line(ours)}"

    def read_back(self, allocation: Allocation) -> Allocation:
        if not self._usable or not self._names:
            return allocation
        sockets = list(allocation.sockets)
        with self._resctrl.locked(exclusive=False):
            for socket, wanted in enumerate(sockets[: len(self._classes)]):
                classes = self._with_root(socket, wanted).items()
                held = {group.name: self._as_found(group, socket, name) for name, group in classes}
                groups = tuple(held.get(group.name, group) for group in wanted.groups)
                sockets[socket] = replace(wanted, groups=groups)
        return replace(allocation, sockets=tuple(sockets))

    def _note_changes_to_root(self) -> Schemata:
        return self._root.note_changes(self._resctrl.schemata(ROOT), self._written.get(ROOT, {}))

    def _with_root(self, socket: int, wanted: SocketAllocation) -> Classes:
        """The root follows the group that everything else is in."""
        rest = [(ROOT, group) for group in wanted.groups if self._rest & {*group.tenants}]
        return dict(rest) | self._classes[socket]

    def _as_found(self, group: Group, socket: int, name: str) -> Group:
        features, found = self._features, self._resctrl.schemata(name)
        mask = self._mask(socket, found) if features.all_ways else group.mask
        percent = found["MB"][self._cache_ids[socket][0]] if features.takes_percent else 100
        return replace(group, mask=mask, bandwidth_percent=percent)

    def _mask(self, socket: int, found: Schemata) -> WayMask:
        """The ways that it can fill on any of the socket's L3s, with code or with data."""
        resources, cache_ids = self._features.mask_resources, self._cache_ids[socket]
        return WayMask(reduce(or_, (found[r][each] for r in resources for each in cache_ids)))

    def _assign(self, socket: int, wanted: SocketAllocation) -> None:
        """Groups stay where their tenants are, since a tenant that moves starts its counts anew."""
        before = self._classes[socket]
        homes = {tenant: name for name, group in before.items() for tenant in group.tenants}
        waiting = [group for group in wanted.groups if {*group.tenants} - self._rest]
        classes: Classes = {}
        for group in sorted(waiting, key=lambda group: -len(group.tenants)):
            old = (homes[tenant] for tenant in group.tenants if tenant in homes)
            if name := next((each for each in old if each not in classes), None):
                classes[name] = group
                waiting.remove(group)
        for group in waiting:
            free = [name for name in self._names if name not in classes]
            name = min(free, key=lambda name: (name not in self._made, name not in before))
            classes[name] = group
            if name not in before:
                # Its tenants keep their ways until it is their turn to change.
                held = (before[homes[tenant]].mask for tenant in group.tenants if tenant in homes)
                self._make(name)
                self._write(name, socket, next(held, group.mask), group)
        self._classes[socket] = classes

    def _make(self, group: str, earlier: str | None = None) -> None:
        """A monitor group is made by moving its `earlier` one if it can, since lines stay charged
        to the one that loaded them."""
        if group in self._made:
            return
        if self._resctrl.exists(group):
            raise RunError(f"somebody else has made {self._resctrl.path(group)}")
        self._context.journal.record(Made(group))
        if earlier in self._made:
            with suppress(OSError):
                self._resctrl.rename(earlier, group)
                self._forget(earlier)
        if not self._resctrl.exists(group):
            self._resctrl.make(group)
            if self._features.assigns_counters:
                with suppress(OSError):  # none is left, of which the run has warned
                    self._resctrl.assign_counter(group)
        self._made.append(group)

    def _forget(self, group: str) -> None:
        self._made.remove(group)
        self._written.pop(group, None)
        self._context.journal.forget(Made(group))

    def _set_limits(
        self, socket: int, wanted: SocketAllocation, tenants: Mapping[str, Tenant]
    ) -> None:
        classes, features = self._with_root(socket, wanted), self._features
        if features.all_ways:
            new = {name: group.mask for name, group in classes.items()}
            if self._confines_system is not False:
                original = self._mask(socket, self._root.originals)
                avoids_all = bool(self._confines_system)
                mask = new.get(ROOT) or root_mask(wanted, tenants, original, features, avoids_all)
                self._check_root(mask, wanted, tenants)
                if mask != original or ROOT in self._written:
                    new[ROOT] = mask
            old = {name: self._mask(socket, self._resctrl.schemata(name)) for name in new}
            for name, mask in ordered_writes(old, new, features.all_ways, features.least_ways):
                self._write(name, socket, mask, None)
        for name, group in classes.items():
            self._write(name, socket, group.mask, group)

    def _check_root(
        self, mask: WayMask, wanted: SocketAllocation, tenants: Mapping[str, Tenant]
    ) -> None:
        partitions = (each for each in wanted.groups if each.mask != wanted.all_ways)
        for group in (each for each in partitions if each.tenants and each.mask.overlaps(mask)):
            protected = protected_in(group, tenants, self._all_ways)
            if self._rest & {*group.tenants} or not (
                protected or (self._confines_system and group.name in wanted.partitions)
            ):
                continue
            problem = "the partitions leave no way for the system, which therefore shares them"
            if self._rest:
                problem = f"the mask of {min(self._rest)} lets the system fill {group.name}'s ways"
            if any(tenant.secure for tenant in protected):
                raise RunError(f"{problem}; a secure tenant cannot run like that")
            self._context.warn(problem)

    def _write(self, name: str, socket: int, mask: WayMask | None, group: Group | None) -> None:
        """The bandwidth limit is that of `group`."""
        found = self._resctrl.schemata(name)
        limit = self._bandwidth(name, socket, group, found) if group else None
        values: Mapping[str, int] = {
            **(dict.fromkeys(self._features.mask_resources, mask.bits) if mask else {}),
            **({"MB": limit} if limit else {}),
        }
        wanted = {key: dict.fromkeys(self._cache_ids[socket], each) for key, each in values.items()}
        if name == ROOT and not self._rest:
            wanted = self._root.no_wider(wanted, self._features.least_ways)
        if changes := differing(wanted, found):
            self._set(name, changes)
            found = self._resctrl.schemata(name)  # the kernel rounds a bandwidth
        if name != ROOT or name in self._written:
            held = {key: {each: found[key][each] for each in wanted[key]} for key in wanted}
            self._written[name] = merged(self._written.get(name, {}), held)

    def _bandwidth(self, name: str, socket: int, group: Group, found: Schemata) -> int | None:
        """In resctrl's unit. AMD's value for no limit differs by CPU, so it is read, and kept."""
        if self._features.takes_percent:
            return group.bandwidth_percent
        if not group.most_bytes_per_second:
            return self._unlimited.get((name, socket))
        self._unlimited.setdefault((name, socket), found["MB"][self._cache_ids[socket][0]])
        return round(group.most_bytes_per_second / BANDWIDTH_STEP_BYTES_PER_SECOND)

    def _set(self, name: str, changes: Schemata) -> None:
        if name != ROOT:
            self._resctrl.set_schemata(name, changes)
            return
        with self._root.journalled(wrote := merged(self._written.get(ROOT, {}), changes)):
            self._resctrl.set_schemata(ROOT, changes)
            self._written[ROOT] = wrote


def _cache_ids(survey: Survey, timeline: Timeline) -> list[list[int]]:
    """By socket, the L3s on which its groups hold."""
    own = survey.cache_ids(timeline.limits)
    floating = [plan for plan in timeline.plans if not plan.launch.is_pinned]
    if not floating:
        return own
    used = {plan.tenant.socket for plan in timeline.plans_with_jobs}
    held = [ids if socket in used else [] for socket, ids in enumerate(own)]
    every = (domain.cache_id for domain in survey.topology.domains)
    spare = [each for each in every if not any(each in ids for ids in held)]
    held[max(floating, key=lambda plan: bool(plan.launch.everything_else)).tenant.socket] += spare
    return held


def _meddling(theirs: Schemata, whose: str) -> str:
    return f"another program set {in_one_line(theirs)} in {whose}"
