"""Processes and threads, as /proc lists them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from .kernel import Kernel


@dataclass(frozen=True)
class KernelTask:
    """A process or a thread. Ids are reused, so its start time tells it from a successor."""

    id: int
    started: int


@dataclass(frozen=True)
class Status:
    task: KernelTask
    state: str
    parent: int
    session: int


def status_of(kernel: Kernel, task_id: int) -> Status | None:
    """None once it has ended."""
    text = kernel.read_if_there(f"/proc/{task_id}/task/{task_id}/stat")
    if not text:
        return None
    fields = text.rpartition(")")[2].split()  # the name before it may hold anything
    state, parent, session, threads, started = (fields[index] for index in (0, 1, 3, 17, 19))
    if state in "ZX" and int(threads) <= 1:  # a process lives on after its first thread
        return None
    return Status(KernelTask(task_id, int(started)), state, int(parent), int(session))


def is_alive(kernel: Kernel, task: KernelTask) -> bool:
    status = status_of(kernel, task.id)
    return status is not None and status.task == task


def process_of(kernel: Kernel, thread: int) -> int | None:
    lines = (kernel.read_if_there(f"/proc/{thread}/status") or "").splitlines()
    return next((int(line.split()[1]) for line in lines if line.startswith("Tgid:")), None)


def lineage_of(kernel: Kernel, thread: int) -> Iterator[int]:
    """Itself, its process, and then that one's ancestors."""
    yield thread
    process = process_of(kernel, thread)
    while process and (status := status_of(kernel, process)):
        yield process
        process = status.parent


def threads_of(kernel: Kernel, processes: Iterable[int]) -> set[int]:
    return {int(name) for each in processes for name in kernel.names(f"/proc/{each}/task")}


class ProcessTable:
    """Each process is read once, so an orphan is still its first parent's."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._known: dict[int, Status | None] = {}
        self._followers: dict[int, list[int]] = {}

    def refresh(self) -> None:
        present = {int(name) for name in self._kernel.names("/proc") if name.isdigit()}
        if present == self._known.keys():
            return
        known = self._known
        self._known = {
            each: known[each] if each in known else status_of(self._kernel, each)
            for each in present
        }
        self._followers = {}
        for status in filter(None, self._known.values()):
            for leader in status.parent, -status.session:
                self._followers.setdefault(leader, []).append(status.task.id)

    def family(self, processes: Iterable[int], session: int | None = None) -> set[int]:
        """Those of the processes, and of the session, that are present, and their descendants."""
        waiting = [each for each in processes if each in self._known]
        waiting += self._followers.get(-session, ()) if session else ()
        found: set[int] = set()
        while waiting:
            if (process := waiting.pop()) not in found:
                found.add(process)
                waiting += self._followers.get(process, ())
        return found
