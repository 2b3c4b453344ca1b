"""The journal's entries. Each undoes one change, whether or not that change was ever made."""

import os
import shutil
import signal
import subprocess
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self

from ....models import RunError
from ....models.output import open_log
from ....models.parsing.units import NS_PER_SECOND
from ..linux.containers import remove_container
from ..linux.kernel import Kernel
from ..linux.processes import KernelTask, ProcessTable, is_alive, lineage_of, process_of, status_of
from ..linux.resctrl import ROOT, Resctrl, Schemata
from ..schemata_changes import in_one_line
from .adoption import Adopted
from .undo_warning import THEIRS, UndoWarning

_GRACE_NS = 5 * NS_PER_SECOND
_POLL_NS = 5_000_000
_HOOK_SECONDS = 60


@dataclass(frozen=True)
class Stopped:
    process: KernelTask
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

    process: KernelTask
    kind: Literal["started"] = "started"
    monitor: str | None = None  # the group that still holds a daemon which has left that session

    def undo(self, kernel: Kernel) -> str:
        table = ProcessTable(kernel)
        holder = status_of(kernel, self.process.id)
        session = self.process.id if holder is None or holder.task == self.process else None
        family: set[int] = set()

        def living() -> set[int]:
            nonlocal family
            table.refresh()
            family = table.family(family | self.monitored(kernel), session)
            return {each for each in family if status_of(kernel, each)}

        _send(kernel, living(), signal.SIGTERM, signal.SIGCONT)
        kill_at_ns = kernel.now_ns() + _GRACE_NS
        while left := living():
            if kernel.now_ns() > kill_at_ns + _GRACE_NS:
                raise RunError(f"process {min(left)} outlives SIGKILL")
            if kernel.now_ns() > kill_at_ns:
                _send(kernel, left, signal.SIGKILL)
            kernel.sleep(_POLL_NS)
        return f"ended process {self.process.id} and its children"

    def monitored(self, kernel: Kernel) -> set[int]:
        threads = Resctrl(kernel).monitored(self.monitor) if self.monitor else ()
        return {process for each in threads if (process := process_of(kernel, each))}


@dataclass(frozen=True)
class Container:
    name: str
    service: dict[str, str]  # the DOCKER_ variables that it was made under
    kind: Literal["container"] = "container"

    def undo(self, kernel: Kernel) -> str:
        remove_container(self.name, self.service)
        return f"removed container {self.name}"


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
    wrote: tuple[Schemata, ...] = ()  # any other value is somebody else's; empty if not known

    def undo(self, kernel: Kernel) -> str:
        resctrl = Resctrl(kernel)
        if not resctrl.folder:
            return "unmounting has reset the root group"
        with resctrl.locked():
            found = resctrl.schemata(ROOT)
            ours: Schemata = {name: {} for name in self.before}
            theirs: Schemata = {name: {} for name in self.before}
            for name, values in self.before.items():
                for cache_id, before in values.items():
                    now = found.get(name, {}).get(cache_id, before)
                    wrote = [each.get(name, {}).get(cache_id) for each in self.wrote]
                    if now != before and (now in wrote or not wrote):
                        ours[name][cache_id] = before
                    elif now != before:
                        theirs[name][cache_id] = now
            if any(ours.values()):
                resctrl.set_schemata(ROOT, ours)
        if left := in_one_line(theirs):
            return UndoWarning(f"left the root group's {left}, {THEIRS}")
        return "gave the root group its schemata back"

    def joined(self, later: Self) -> Self:
        before = {
            n: self.before.get(n, {}) | later.before.get(n, {}) for n in self.before | later.before
        }
        return replace(later, before=before, wrote=self.wrote + later.wrote)


@dataclass(frozen=True)
class Register:
    cpu: int
    register: int
    before: int
    kind: Literal["register"] = "register"
    wrote: tuple[int, ...] = ()  # as for RootMasks

    def undo(self, kernel: Kernel) -> str:
        name = f"MSR {self.register:#x} of CPU {self.cpu}"
        if (found := kernel.read_msr(self.cpu, self.register)) != self.before:
            if self.wrote and found not in self.wrote:
                return UndoWarning(f"left {found:#x} in {name}, {THEIRS}")
            kernel.write_msr(self.cpu, self.register, self.before)
        if (found := kernel.read_msr(self.cpu, self.register)) != self.before:
            raise RunError(f"{name} reads {found:#x} after {self.before:#x} was put back")
        return f"put {self.before:#x} back in {name}"

    def joined(self, later: Self) -> Self:
        return replace(later, wrote=self.wrote + later.wrote)


@dataclass(frozen=True)
class IoMasks:
    """Those of AMD's io_alloc, by cache id."""

    before: dict[int, int] | None  # None if it was off
    kind: Literal["io_alloc"] = "io_alloc"
    wrote: tuple[dict[int, int], ...] = ()  # as for RootMasks

    def undo(self, kernel: Kernel) -> str:
        resctrl = Resctrl(kernel)
        if not resctrl.folder:
            return "resctrl is no longer mounted, so io_alloc is left as it is"
        with resctrl.locked():
            if (found := resctrl.io_masks()) != self.before:
                if self.wrote and found not in self.wrote:
                    return UndoWarning(f"left io_alloc's masks, {THEIRS}")
                resctrl.set_io_masks(self.before)
        return "gave io_alloc its masks back" if self.before else "turned io_alloc off"

    def joined(self, later: Self) -> Self:
        """A write that was under way may have left anything."""
        return replace(later, wrote=self.wrote + later.wrote if self.wrote and later.wrote else ())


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
            with open_log(Path(self.log)) as log:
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
        # Its arguments may be secret, and these messages go into the summary.
        except subprocess.CalledProcessError as error:
            return UndoWarning(f"an `after` hook failed with status {error.returncode}")
        except subprocess.TimeoutExpired:
            return UndoWarning(f"an `after` hook failed to end within {_HOOK_SECONDS} s")
        except OSError as error:
            return UndoWarning(f"an `after` hook failed: {error.strerror}")
        return f"ran {self.command[0]}"


@dataclass(frozen=True)
class Scratch:
    path: str
    kind: Literal["scratch"] = "scratch"

    def undo(self, kernel: Kernel) -> str:
        shutil.rmtree(self.path, ignore_errors=True)
        return f"removed {self.path}"


Entry = (
    Stopped
    | Written
    | Started
    | Container
    | Adopted
    | Made
    | RootMasks
    | Register
    | IoMasks
    | AfterHook
    | Scratch
)
"""In the order of undoing: threads must thaw before they can end, and leave a group before it."""


def _send(kernel: Kernel, processes: set[int], *numbers: int) -> None:
    """Parents first, or a script would end with its child and never run its own handler."""
    in_order = sorted(processes, key=lambda process: len([*lineage_of(kernel, process)]))
    for number in numbers:
        for process in in_order:
            with suppress(ProcessLookupError):
                kernel.signal(process, number)
