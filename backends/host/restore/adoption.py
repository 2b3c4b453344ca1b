"""The journal's entry for somebody else's threads, and how they go back."""

import errno
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal, Self

from ..linux.cgroups import cgroup_of, cgroup_processes, matching
from ..linux.kernel import Kernel
from ..linux.processes import KernelTask, ProcessTable, is_alive, lineage_of, threads_of
from ..linux.resctrl import ROOT, Resctrl, is_waylabs, monitor_in
from .undo_warning import THEIRS, UndoWarning

_MOST_RESCANS = 20
_NOBODY = KernelTask(0, 0)


@dataclass(frozen=True)
class Origin:
    thread: KernelTask
    group: str
    cpus: tuple[int, ...]  # empty if they were left alone


@dataclass(frozen=True)
class Adopted:
    """A thread that was born since goes where its nearest ancestor came from. An orphan goes where
    another of its cgroup came from, or else where the first thread did."""

    monitor: str  # the name of their monitor group, in whichever class that is by now
    cgroups: tuple[str, ...]  # patterns
    origins: tuple[Origin, ...]
    kind: Literal["adopted"] = "adopted"
    pinned_to: tuple[tuple[int, ...], ...] = ()  # by waylab, at any time; empty if not known

    def joined(self, later: Self) -> Self:
        origins, pinned_to = self.origins + later.origins, self.pinned_to + later.pinned_to
        return replace(later, origins=origins, pinned_to=pinned_to)

    def without(self, threads: Collection[int], kernel: Kernel) -> Self:
        """Nor those that have ended. The first origin stays, for orphans."""
        kept = [e for e in self._living(kernel).values() if e.thread.id not in threads]
        origins = replace(self.origins[0], thread=_NOBODY), *kept
        return replace(self, origins=origins, pinned_to=tuple(dict.fromkeys(self.pinned_to)))

    def undo(self, kernel: Kernel) -> str:
        resctrl, table, living = Resctrl(kernel), ProcessTable(kernel), self._living(kernel)
        returned: set[int] = set()
        changed_since: list[int] = []
        with resctrl.locked():
            for _ in range(_MOST_RESCANS):
                table.refresh()
                threads = {*living, *self._relatives(kernel, resctrl, table, living)} - returned
                if not threads:
                    break
                changed_since += self.send_back(kernel, resctrl, threads)
                returned |= threads
        if changed_since:
            threads_left = f"{len(changed_since)} threads, such as {min(changed_since)}"
            return UndoWarning(f"left the group or CPUs of {threads_left}, {THEIRS}")
        return f"returned {len(returned)} threads to their groups and CPUs"

    def send_back(self, kernel: Kernel, resctrl: Resctrl, threads: Collection[int]) -> list[int]:
        """Gives those whose group or CPUs it left, since they are somebody else's choice."""
        groups, changed_since = resctrl.groups_by_thread(), []
        for thread, origin in self._origins_of(kernel, sorted(threads)):
            has_cpus = self._return_cpus(kernel, thread, origin)
            if not self._return_group(resctrl, thread, groups, origin) or not has_cpus:
                changed_since.append(thread)
        return changed_since

    def _living(self, kernel: Kernel) -> dict[int, Origin]:
        return {each.thread.id: each for each in self.origins if is_alive(kernel, each.thread)}

    def _origins_of(self, kernel: Kernel, threads: list[int]) -> Iterator[tuple[int, Origin]]:
        living = self._living(kernel)

        @cache
        def by_cgroup() -> dict[tuple[str, ...], Origin]:
            """It reads files for every thread, and orphans are rare."""
            return {(*cgroup_of(kernel, t, None),): living[t] for t in reversed(living)}

        for thread in threads:
            origin = next((living[t] for t in lineage_of(kernel, thread) if t in living), None)
            origin = origin or by_cgroup().get((*cgroup_of(kernel, thread, None),))
            yield thread, origin or self.origins[0]

    def _return_cpus(self, kernel: Kernel, thread: int, origin: Origin) -> bool:
        """False if they are somebody else's choice."""
        try:
            if origin.cpus and (cpus := kernel.affinity(thread)) != set(origin.cpus):
                if self.pinned_to and not self._came_of_pinning(cpus, set(origin.cpus)):
                    return False
                kernel.set_affinity(thread, origin.cpus)
        except OSError as error:
            if error.errno not in (errno.ESRCH, errno.EINVAL):  # it has ended, or has a new cpuset
                raise
        return True

    def _came_of_pinning(self, cpus: set[int], before: set[int]) -> bool:
        """A thread may have narrowed what waylab gave it. One that was within it got nothing."""
        given = map(set, self.pinned_to)
        return any(cpus == each or (cpus < each and not before <= each) for each in given)

    def _return_group(
        self, resctrl: Resctrl, thread: int, groups: Mapping[int, str], origin: Origin
    ) -> bool:
        """False if it is in a group of somebody else's choice. The root is one only while waylab's
        class is still there, since removing that sends its threads to the root."""
        if not resctrl.folder or (group := groups.get(thread, ROOT)) == origin.group:
            return True
        parent = origin.group.partition("/")[0] if "/mon_groups/" in origin.group else ROOT
        classes = filter(is_waylabs, resctrl.control_groups())
        is_held = any(resctrl.exists(monitor_in(each, self.monitor)) for each in classes)
        if not is_waylabs(group) and (group not in (ROOT, parent) or (group == ROOT and is_held)):
            return False
        resctrl.move(thread, next(filter(resctrl.exists, (origin.group, parent)), ROOT))
        return True

    def _relatives(
        self, kernel: Kernel, resctrl: Resctrl, table: ProcessTable, living: Mapping[int, Origin]
    ) -> set[int]:
        """Those that took over waylab's settings, not those that were never moved."""
        ours = [group for group in resctrl.groups() if is_waylabs(group)]
        members = cgroup_processes(kernel, matching(kernel, self.cgroups))
        threads = threads_of(kernel, members if self.cgroups else table.family(living))
        if ours:
            threads &= {thread for group in ours for thread in resctrl.threads(group)}
        return threads | resctrl.monitored(self.monitor)
