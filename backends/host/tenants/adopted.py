"""A tenant that was running already: `pids`, a `cgroup` or a `container`."""

import os
from collections import Counter
from contextlib import suppress
from functools import reduce

from ....models import InputError, RunError
from ...plan.launch import is_pattern
from ..found_limits import Threads
from ..linux.cgroups import cgroup_processes, in_full, matching
from ..linux.containers import cgroups_of, docker_client, service_variables
from ..linux.processes import KernelTask, is_alive, process_of, status_of
from ..linux.resctrl import PREFIX, ROOT, is_waylabs
from ..restore.adoption import Adopted, Origin
from .context import Members
from .lifecycle import HostProgram


class Adoptee(HostProgram):
    """It is never ended. Its threads go back to the groups and CPUs that they came from."""

    is_ours = False
    _patterns: tuple[str, ...] = ()  # of its cgroups, which may come and go
    _members: frozenset[int] = frozenset()
    _firsts: tuple[KernelTask, ...] = ()
    _recorded: frozenset[KernelTask] = frozenset()  # threads whose origin is in the journal
    _scanned: frozenset[int] = frozenset()  # threads
    _pinned_to: frozenset[tuple[int, ...]] = frozenset()  # as the journal knows

    def prepare(self) -> None:
        if not self.launch.before:  # which may start it
            self._find()

    def processes(self) -> set[int]:
        if self._patterns:
            self.cgroups = matching(self.context.kernel, self._patterns)
            found = set(cgroup_processes(self.context.kernel, self.cgroups)) - {os.getpid()}
        else:
            found = self.context.table.family(self._members)
        self._members = frozenset(found)
        self.context.adopted[self.tenant] = Members(self._members, self._scan)
        return found

    def leave(self) -> None:
        super().leave()
        self.context.adopted.pop(self.tenant, None)

    def _find(self) -> tuple[tuple[str, ...], tuple[KernelTask, ...]]:
        """Its cgroups' patterns, and the processes that it is named by."""
        launch, kernel = self.launch, self.context.kernel
        patterns, pids = tuple(map(self._checked, launch.cgroup or ())), launch.pids or ()
        if launch.container:
            patterns, pids = self._container(launch.container)
        firsts = []
        for pid in pids:  # a log of threads needs their ids beside their process's
            status, process = status_of(kernel, pid), process_of(kernel, pid)
            if status is None or process not in pids:
                raise self._refusal(f"there is no process {pid}")
            if process == pid:
                firsts.append(status.task)
        self.context.table.refresh()
        members = cgroup_processes(kernel, matching(kernel, patterns))
        if os.getpid() in (members if patterns else self.context.table.family(pids)):
            raise self._refusal("it holds waylab itself")
        return patterns, tuple(firsts)

    def _checked(self, cgroup: str) -> str:
        if not matching(self.context.kernel, [pattern := in_full(self.context.kernel, cgroup)]):
            if not is_pattern(cgroup):
                raise self._refusal(f"there is no cgroup {pattern}")
            self._warn(f"no cgroup matched {pattern} at its start")
        return pattern

    def _container(self, name: str) -> tuple[tuple[str, ...], tuple[int, ...]]:
        with docker_client(service_variables()) as client:
            from docker.errors import NotFound

            with suppress(NotFound):
                container = client.containers.get(name)
                if process := container.attrs["State"]["Pid"]:
                    return cgroups_of(self.context.kernel, process, container.id or ""), (process,)
        raise self._refusal(f"no container {name} is running")

    def _refusal(self, problem: str) -> InputError:
        return InputError(f"tenant {self.tenant}: {problem}")

    def _start(self) -> None:
        self._patterns, self._firsts = self._find()
        self._members = frozenset(task.id for task in self._firsts)
        self.follow()

    def _exit_status(self) -> int | None:
        kernel = self.context.kernel
        if self.launch.cgroup or any(is_alive(kernel, task) for task in self._firsts):
            return None
        if any(status_of(kernel, process) for process in self._members):
            return None
        self._warn("its processes ended during the run")
        return 0

    def _scan(self) -> set[int]:
        """A process that has moved to another cgroup goes back, for any other tenant to take."""
        if not self._patterns:
            return super()._scan()
        # One that was born and moved between two scans shows only there. It is read first, or a
        # new thread would seem to have left.
        held = self._scanned.union(self._monitored_threads())
        self._scanned = frozenset(threads := super()._scan())
        if left := {each for each in held - threads if status_of(self.context.kernel, each)}:
            self._let_go(left)
        return threads

    def _let_go(self, threads: set[int]) -> None:
        if not (adoptions := self._adoptions):
            return
        kernel, resctrl = self.context.kernel, self.context.resctrl
        joined = reduce(Adopted.joined, adoptions)
        with resctrl.locked():
            joined.send_back(kernel, resctrl, threads)
        if [rest := joined.without(threads, kernel)] != adoptions:
            self._entries = [each for each in self._entries if each not in adoptions]
            self._record(rest)
            self.context.journal.forget(*(each for each in adoptions if each != rest))
        self._recorded = frozenset(origin.thread for origin in rest.origins)
        self.threads -= threads

    @property
    def _adoptions(self) -> list[Adopted]:
        return [each for each in self._entries if isinstance(each, Adopted)]

    def _groups_once_apart(self, threads: set[int]) -> dict[int, str]:
        """By thread, once other tenants have let go of what has just moved here from them."""
        adopted, resctrl = self.context.adopted, self.context.resctrl
        groups = resctrl.groups_by_thread()
        held_in = filter(is_waylabs, {groups.get(each, ROOT) for each in threads})
        is_anothers = any(not group.endswith(f"/{self.monitor}") for group in held_in)
        holders = [
            name
            for name, theirs in adopted.items()
            if name != self.tenant and (is_anothers or theirs.processes & self._members)
        ]
        for other in holders:
            adopted[other].scan_again()
            if both := adopted[other].processes & self.processes():
                raise RunError(f"process {min(both)} is in both tenant {other} and {self.tenant}")
        return resctrl.groups_by_thread() if holders else groups

    def _before_placing(self, threads: set[int]) -> None:
        groups, origins = self._groups_once_apart(threads), []
        found: Threads = Counter()
        for status in filter(
            None, (status_of(self.context.kernel, each) for each in sorted(threads))
        ):
            with suppress(ProcessLookupError):
                affinity = self.context.kernel.affinity(status.task.id)
                cpus = affinity if self.is_pinned else set()
                group = groups.get(status.task.id, ROOT)
                if status.task not in self._recorded and not self._inherited(group, cpus):
                    origins.append(Origin(status.task, group, tuple(sorted(cpus))))
                    found += self.context.found.of_thread(self.plan, group, affinity)
        self._note_found(found)
        if origins or (self._recorded and self.cpus not in self._pinned_to):
            monitor, pinned_to = PREFIX + self.label, (self.cpus,)
            self._record(Adopted(monitor, self._patterns, tuple(origins), pinned_to=pinned_to))
            self._pinned_to |= {self.cpus}
            self._recorded |= {origin.thread for origin in origins}
            self._forget_the_dead()

    def _forget_the_dead(self) -> None:
        """Pods come and go for months. The first entry stays, as the origin of unknown threads."""
        adoptions = self._adoptions
        for entry in adoptions[1:]:
            threads = {origin.thread for origin in entry.origins}
            is_alone = sum(each.pinned_to == entry.pinned_to for each in adoptions) == 1
            if (
                not is_alone
                and threads
                and not any(is_alive(self.context.kernel, t) for t in threads)
            ):
                self.context.journal.forget(entry)
                self._entries.remove(entry)
                adoptions.remove(entry)
                self._recorded -= threads

    def _inherited(self, group: str, cpus: set[int]) -> bool:
        """Whether a thread was born with waylab's settings, which are no place to go back to."""
        if not self._recorded:
            return False
        return is_waylabs(group) if self.group else cpus <= {*self.cpus, *self._earlier_cpus}
