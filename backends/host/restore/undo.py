"""The journal's entries. Each undoes one change, whether or not that change was ever made."""

import errno
import os
import shutil
import signal
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from ....models import RunError
from ....models.parsing.units import NS_PER_SECOND
from ..linux.cgroups import cgroup_processes, matching
from ..linux.containers import remove_container
from ..linux.kernel import Kernel
from ..linux.processes import ProcessTable, Task, is_alive, process_of, status_of, threads_of
from ..linux.resctrl import ROOT, Resctrl, Schemata, is_waylabs

_GRACE_NS = 5 * NS_PER_SECOND
_POLL_NS = 5_000_000
_MOST_RESCANS = 20
_HOOK_SECONDS = 60


@dataclass(frozen=True)
class Stopped:
    process: Task
    kind: Literal["stopped"] = "stopped"

    def undo(self, kernel: Kernel) -> str:
        if is_alive(kernel, self.process):
            _send(kernel, {self.process.id}, signal.SIGCONT)
        return f"resumed process {self.process.id}"


@dataclass(frozen=True)
class Written:
    """A cgroup's file. The cgroup may have gone since."""

    path: str
    before: str
    kind: Literal["written"] = "written"

    def undo(self, kernel: Kernel) -> str:
        with suppress(FileNotFoundError):
            kernel.write(self.path, f"{self.before}\n")
        return f"put {self.before} back in {self.path}"


@dataclass(frozen=True)
class Started:
    """A process that leads a session of its own."""

    process: Task
    kind: Literal["started"] = "started"

    def undo(self, kernel: Kernel) -> str:
        table = ProcessTable(kernel)
        family: set[int] = set()

        def living() -> set[int]:
            nonlocal family
            table.refresh()
            family = table.family(family, session=self.process.id)
            return {each for each in family if status_of(kernel, each)}

        holder = status_of(kernel, self.process.id)
        if holder is None or holder.task == self.process:
            _send(kernel, living(), signal.SIGTERM, signal.SIGCONT)
            kill_at_ns = kernel.now_ns() + _GRACE_NS
            while left := living():
                if kernel.now_ns() > kill_at_ns + _GRACE_NS:
                    raise RunError(f"process {min(left)} outlives SIGKILL")
                if kernel.now_ns() > kill_at_ns:
                    _send(kernel, left, signal.SIGKILL)
                kernel.sleep(_POLL_NS)
        return f"ended process {self.process.id} and its children"


@dataclass(frozen=True)
class Container:
    name: str
    service: dict[str, str]  # the DOCKER_ variables that it was made under
    kind: Literal["container"] = "container"

    def undo(self, kernel: Kernel) -> str:
        remove_container(self.name, self.service)
        return f"removed container {self.name}"


@dataclass(frozen=True)
class Origin:
    thread: Task
    group: str
    cpus: tuple[int, ...]  # empty if they were left alone


@dataclass(frozen=True)
class Adopted:
    """Somebody else's threads. Those born since go where their nearest ancestor came from."""

    monitor: str  # the name of their monitor group, in whichever class that is by now
    cgroups: tuple[str, ...]  # patterns
    origins: tuple[Origin, ...]
    kind: Literal["adopted"] = "adopted"

    def undo(self, kernel: Kernel) -> str:
        resctrl, table = Resctrl(kernel), ProcessTable(kernel)
        living = {each.thread.id: each for each in self.origins if is_alive(kernel, each.thread)}
        returned: set[int] = set()
        with resctrl.locked():
            for _ in range(_MOST_RESCANS):
                table.refresh()
                threads = {*living, *self._relatives(kernel, resctrl, table, living)} - returned
                if not threads:
                    break
                for thread in sorted(threads):
                    lineage = (living[each] for each in _lineage(kernel, thread) if each in living)
                    _send_back(kernel, resctrl, thread, next(lineage, self.origins[0]))
                returned |= threads
        return f"returned {len(returned)} threads to their groups and CPUs"

    def _relatives(
        self, kernel: Kernel, resctrl: Resctrl, table: ProcessTable, living: dict[int, Origin]
    ) -> set[int]:
        """Those that took over waylab's settings, not those that were never moved."""
        ours = [group for group in resctrl.groups() if is_waylabs(group)]
        members = cgroup_processes(kernel, matching(kernel, self.cgroups))
        threads = threads_of(kernel, members if self.cgroups else table.family(living))
        if ours:
            threads &= {thread for group in ours for thread in resctrl.threads(group)}
        monitors = (group for group in ours if group.endswith(f"/{self.monitor}"))
        return threads.union(*map(resctrl.threads, monitors))


@dataclass(frozen=True)
class Made:
    """A resctrl group."""

    group: str
    kind: Literal["made"] = "made"

    def undo(self, kernel: Kernel) -> str:
        resctrl = Resctrl(kernel)
        with resctrl.locked():
            resctrl.remove(self.group)
        return f"removed group {self.group}"


@dataclass(frozen=True)
class RootMasks:
    before: Schemata
    kind: Literal["root"] = "root"

    def undo(self, kernel: Kernel) -> str:
        resctrl = Resctrl(kernel)
        if resctrl.folder:  # unmounting has reset them
            with resctrl.locked():
                resctrl.set_schemata(ROOT, self.before)
        return "gave the root group its schemata back"


@dataclass(frozen=True)
class Register:
    cpu: int
    register: int
    before: int
    kind: Literal["register"] = "register"

    def undo(self, kernel: Kernel) -> str:
        name = f"MSR {self.register:#x} of CPU {self.cpu}"
        if kernel.read_msr(self.cpu, self.register) != self.before:
            kernel.write_msr(self.cpu, self.register, self.before)
        if (found := kernel.read_msr(self.cpu, self.register)) != self.before:
            raise RunError(f"{name} reads {found:#x} after {self.before:#x} was put back")
        return f"put {self.before:#x} back in {name}"


@dataclass(frozen=True)
class AfterHook:
    """Its failure is reported but not tried again, lest it block every later run."""

    command: tuple[str, ...]
    directory: str
    environment: dict[str, str]
    log: str
    kind: Literal["hook"] = "hook"

    def undo(self, kernel: Kernel) -> str:
        try:
            with open(self.log, "ab") as log:  # noqa: PTH123
                subprocess.run(
                    self.command,
                    cwd=self.directory,
                    env=os.environ | self.environment,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                    timeout=_HOOK_SECONDS,
                    check=True,
                )
        except (OSError, subprocess.SubprocessError) as error:
            return Mishap(f"an `after` hook failed: {error}")
        return f"ran {self.command[0]}"


@dataclass(frozen=True)
class Scratch:
    path: str
    kind: Literal["scratch"] = "scratch"

    def undo(self, kernel: Kernel) -> str:
        shutil.rmtree(self.path, ignore_errors=True)
        return f"removed {self.path}"


class Mishap(str):
    """The outcome of an entry that is done with, but that the user must hear of."""


Entry = (
    Stopped
    | Written
    | Started
    | Container
    | Adopted
    | Made
    | RootMasks
    | Register
    | AfterHook
    | Scratch
)
"""In the order of undoing: threads must thaw before they can end, and leave a group before it."""


def _send(kernel: Kernel, processes: set[int], *numbers: int) -> None:
    for number in numbers:
        for process in processes:
            with suppress(ProcessLookupError):
                kernel.signal(process, number)


def _lineage(kernel: Kernel, thread: int) -> Iterator[int]:
    yield thread
    process = process_of(kernel, thread)
    while process and (status := status_of(kernel, process)):
        yield process
        process = status.parent


def _send_back(kernel: Kernel, resctrl: Resctrl, thread: int, origin: Origin) -> None:
    try:
        if origin.cpus and kernel.affinity(thread) != set(origin.cpus):
            kernel.set_affinity(thread, origin.cpus)
    except OSError as error:
        if error.errno not in (errno.ESRCH, errno.EINVAL):  # it has ended, or has a new cpuset
            raise
    if resctrl.folder:
        parent = origin.group.partition("/")[0] if "/mon_groups/" in origin.group else ROOT
        resctrl.move(thread, next(filter(resctrl.exists, (origin.group, parent)), ROOT))
