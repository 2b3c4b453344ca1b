"""A kernel that is only read. What would be written is printed, and read back as if it had been."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from signal import Signals

from ....models.parsing.cpu_list import format_cpus
from .cgroups import cgroup_of, cpuset_of
from .kernel import Kernel
from .resctrl import format_schemata, parse_schemata

_OBSERVING = (
    *("names", "folders", "may_write", "now_ns", "sleep"),
    *("open_counter", "start_counters", "read_counters", "close_counter"),
)


def announce(change: str) -> None:
    print(f"would {change}", file=sys.stderr)


class DryRun(Kernel):
    dry = True

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._files: dict[str, str] = {}
        self._folders: set[str] = set()
        self._msrs: dict[tuple[int, int], int] = {}
        self._affinities: dict[int, set[int]] = {}
        vars(self).update({name: getattr(kernel, name) for name in _OBSERVING})

    def read(self, path: str) -> str:
        return self._files[path] if path in self._files else self._kernel.read(path)

    def write(self, path: str, text: str) -> None:
        announce(f"write {text!r} to {path}")
        if path.endswith("/schemata"):
            found, changes = parse_schemata(self.read(path)), parse_schemata(text)
            text = format_schemata({name: found[name] | changes.get(name, {}) for name in found})
        elif path.endswith("/io_alloc"):
            text = "enabled" if int(text) else "disabled"
        if not path.endswith("/tasks"):
            self._files[path] = text

    def is_folder(self, path: str) -> bool:
        return path in self._folders or self._kernel.is_folder(path)

    def make_folder(self, path: str) -> None:
        announce(f"make {path}")
        self._folders.add(path)
        if inherited := self._kernel.read_if_there(f"{path.rpartition('/')[0]}/schemata"):
            self._files[f"{path}/schemata"] = inherited

    def remove_folder(self, path: str) -> None:
        announce(f"remove {path}")
        self._folders.discard(path)

    def rename(self, old: str, new: str) -> None:
        announce(f"rename {old} to {new}")
        self._folders = self._folders - {old} | {new}

    @contextmanager
    def locked(self, path: str, exclusive: bool) -> Iterator[None]:
        with self._kernel.locked(path, exclusive=False):
            yield

    def read_msr(self, cpu: int, register: int) -> int:
        return self._msrs.get((cpu, register)) or self._kernel.read_msr(cpu, register)

    def write_msr(self, cpu: int, register: int, value: int) -> None:
        announce(f"write {value:#x} to MSR {register:#x} of CPU {cpu}")
        self._msrs[cpu, register] = value

    def affinity(self, thread: int) -> set[int]:
        return self._affinities.get(thread) or self._kernel.affinity(thread)

    def set_affinity(self, thread: int, cpus: Iterable[int]) -> None:
        """As the kernel would, it keeps only those that the thread's cpuset allows."""
        self._affinities[thread] = set(cpus)
        for folder in cgroup_of(self, thread, "cpuset"):
            if allowed := cpuset_of(self, folder):
                self._affinities[thread] = self._affinities[thread] & allowed or allowed
        announce(f"pin thread {thread} to CPUs {format_cpus(self._affinities[thread])}")

    def signal(self, process: int, number: int) -> None:
        announce(f"send {Signals(number).name} to process {process}")
