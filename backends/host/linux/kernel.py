"""Every way in which the host backend touches the machine, so that a dry run or a test can
stand in for it. Failures are OSErrors."""

import ctypes
import errno
import fcntl
import os
import struct
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ....models.parsing.units import NS_PER_SECOND

Whose = str | int | None
"""What a counter counts: a cgroup by its folder, a thread by its id, or whatever runs."""

ANY_CPU = -1
_PERF_EVENT_OPEN = {"x86_64": 298, "aarch64": 241}
_PERF_EVENT_IOC_ENABLE = 0x2400
_READ_BYTES = 2**16
_LOCK_PATIENCE_NS = 10 * NS_PER_SECOND
_LOCK_RETRY_NS = 2_000_000


@contextmanager
def _opened(path: str, flags: int) -> Iterator[int]:
    descriptor = os.open(path, flags)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


class Kernel:
    """Paths are text, since polling reads thousands a second."""

    dry = False

    def state_folder(self) -> Path:
        """Where the lock and the journal are."""
        usual = "/run/waylab" if os.geteuid() == 0 else "~/.local/state/waylab"
        return Path(os.environ.get("WAYLAB_STATE") or usual).expanduser().absolute()

    def read(self, path: str) -> str:
        with _opened(path, os.O_RDONLY) as descriptor:
            return os.fsdecode(b"".join(iter(lambda: os.read(descriptor, _READ_BYTES), b"")))

    def read_if_there(self, path: str) -> str | None:
        """Stripped. None if it cannot be read, as when its process has just ended."""
        try:
            return self.read(path).strip()
        except OSError:
            return None

    def write(self, path: str, text: str) -> None:
        """One unbuffered write, which the kernel takes as one command."""
        with _opened(path, os.O_WRONLY) as descriptor:
            os.write(descriptor, text.encode())

    def names(self, path: str) -> list[str]:
        """Empty if there is no such folder."""
        try:
            return os.listdir(path)  # noqa: PTH208
        except (FileNotFoundError, NotADirectoryError, ProcessLookupError):
            return []

    def folders(self, path: str) -> list[str]:
        """The names of those directly below it."""
        return next(os.walk(path), (path, [], []))[1]

    def is_folder(self, path: str) -> bool:
        return Path(path).is_dir()

    def may_write(self, path: str) -> bool:
        return os.access(path, os.W_OK)

    def make_folder(self, path: str) -> None:
        Path(path).mkdir()

    def remove_folder(self, path: str) -> None:
        Path(path).rmdir()

    def rename(self, old: str, new: str) -> None:
        Path(old).rename(new)

    @contextmanager
    def locked(self, path: str, exclusive: bool) -> Iterator[None]:
        mode = (fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH) | fcntl.LOCK_NB
        give_up_ns = self.now_ns() + _LOCK_PATIENCE_NS
        with _opened(path, os.O_RDONLY) as descriptor:
            while True:
                try:
                    fcntl.flock(descriptor, mode)
                    break
                except BlockingIOError:
                    if self.now_ns() > give_up_ns:
                        problem = "another program has held its lock for 10 s"
                        raise OSError(errno.EBUSY, problem, path) from None
                    self.sleep(_LOCK_RETRY_NS)
            yield

    def read_msr(self, cpu: int, register: int) -> int:
        with _opened(msr_device(cpu), os.O_RDONLY) as descriptor:
            return int.from_bytes(os.pread(descriptor, 8, register), "little")

    def write_msr(self, cpu: int, register: int, value: int) -> None:
        with _opened(msr_device(cpu), os.O_WRONLY) as descriptor:
            os.pwrite(descriptor, value.to_bytes(8, "little"), register)

    def affinity(self, thread: int) -> set[int]:
        return os.sched_getaffinity(thread)

    def set_affinity(self, thread: int, cpus: Iterable[int]) -> None:
        os.sched_setaffinity(thread, cpus)

    def signal(self, process: int, number: int) -> None:
        os.kill(process, number)

    def open_counter(self, attributes: bytes, cpu: int, leader: int, whose: Whose) -> int:
        cgroup_flag, close_on_exec = 4, 8
        if not isinstance(whose, str):
            return _perf_event_open(attributes, whose or -1, cpu, leader, close_on_exec)
        with _opened(whose, os.O_RDONLY) as folder:
            return _perf_event_open(attributes, folder, cpu, leader, close_on_exec | cgroup_flag)

    def start_counters(self, leader: int) -> None:
        fcntl.ioctl(leader, _PERF_EVENT_IOC_ENABLE, 0)

    def read_counters(self, leader: int) -> tuple[int, ...]:
        """A group's time enabled, time running and counts."""
        data = os.read(leader, 256)
        return struct.unpack(f"{len(data) // 8}Q", data)[1:]

    def close_counter(self, descriptor: int) -> None:
        os.close(descriptor)

    def now_ns(self) -> int:
        return time.monotonic_ns()

    def sleep(self, time_ns: int) -> None:
        time.sleep(time_ns / NS_PER_SECOND)


def msr_device(cpu: int) -> str:
    return f"/dev/cpu/{cpu}/msr"


def _perf_event_open(attributes: bytes, *numbers: int) -> int:
    if (call := _PERF_EVENT_OPEN.get(os.uname().machine)) is None:
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))
    syscall = ctypes.CDLL(None, use_errno=True).syscall
    buffer = ctypes.create_string_buffer(attributes)
    descriptor: int = syscall(ctypes.c_long(call), buffer, *map(ctypes.c_long, numbers))
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor
