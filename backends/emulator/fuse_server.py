"""Serving the emulated machine's files through FUSE, with resctrl's in the folder `resctrl`."""

import errno
import os
import stat
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from itertools import count
from typing import Any, Concatenate, ParamSpec, TypeVar

import mfusepy

from . import mounts
from .machine import EmulatedMachine
from .tree import File, FileTree, Registers, os_error

_REGISTER_BYTES = 8
_CLONE_FS = 0x200
_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def calling_thread() -> int:
    return int(mfusepy.fuse_get_context()[2])


def serve(machine: EmulatedMachine, descriptor: int) -> None:
    """Until the last process leaves the namespace. Nothing is cached, as in sysfs."""
    # libfuse changes to the root folder, which must not move the other threads' relative paths.
    mounts.call("cannot give a thread its own working folder", "unshare", _CLONE_FS)
    mfusepy.FUSE(
        _Operations(machine),
        f"/dev/fd/{descriptor}",
        foreground=True,
        nothreads=True,
        direct_io=True,
        entry_timeout=0,
        attr_timeout=0,
        negative_timeout=0,
    )


@dataclass
class _Opened:
    identity: object
    content: bytes | None = None  # as at the first read, so that a file read in parts is whole


def _locked(
    operation: Callable[Concatenate["_Operations", _Arguments], _Result],
) -> Callable[Concatenate["_Operations", _Arguments], _Result]:
    @wraps(operation)
    def locked(
        self: "_Operations", /, *args: _Arguments.args, **keys: _Arguments.kwargs
    ) -> _Result:
        with self.machine.lock:
            return operation(self, *args, **keys)

    return locked


class _Operations(mfusepy.Operations):
    use_ns = True

    def __init__(self, machine: EmulatedMachine) -> None:
        self.machine = machine
        self._opened: dict[int, _Opened] = {}
        self._handles = count(1)

    @_locked
    def getattr(self, path: str, fh: int | None = None) -> dict[str, Any]:
        tree, inside = self._route(path)
        if not isinstance(found := tree.find(inside), File):
            return {"st_mode": stat.S_IFDIR | 0o755, "st_nlink": 1}
        is_writable = found.write or isinstance(found, Registers)
        return {"st_mode": stat.S_IFREG | (0o644 if is_writable else 0o444), "st_nlink": 1}

    @_locked
    def readdir(self, path: str, fh: int) -> list[str]:
        tree, inside = self._route(path)
        return [".", "..", *tree.names(inside)]

    @_locked
    def open(self, path: str, flags: int) -> int:
        if flags & os.O_ACCMODE != os.O_RDONLY and not self.getattr(path)["st_mode"] & stat.S_IWUSR:
            raise os_error(errno.EACCES)
        tree, inside = self._route(path)
        self._opened[handle := next(self._handles)] = _Opened(tree.identity(inside))
        return handle

    @_locked
    def release(self, path: str, fh: int) -> int:
        del self._opened[fh]
        return 0

    @_locked
    def read(self, path: str, size: int, offset: int, fh: int) -> bytes:
        tree, inside, opened = *self._route_opened(path, fh), self._opened[fh]
        if isinstance(found := tree.find(inside), Registers):
            if size % _REGISTER_BYTES:
                raise os_error(errno.EINVAL)
            return found.get(offset).to_bytes(_REGISTER_BYTES, "little")
        if opened.content is None or not offset:
            self.machine.accrue()
            opened.content = os.fsencode(tree.read(inside))
        return opened.content[offset : offset + size]

    @_locked
    def write(self, path: str, data: bytes, offset: int, fh: int) -> int:
        tree, inside = self._route_opened(path, fh)
        if isinstance(found := tree.find(inside), Registers):
            if len(data) != _REGISTER_BYTES:
                raise os_error(errno.EINVAL)
            found.set(offset, int.from_bytes(data, "little"))
        else:
            self.machine.accrue()
            tree.write(inside, os.fsdecode(data))
        return len(data)

    @_locked
    def mkdir(self, path: str, mode: int) -> int:
        tree, inside = self._route(path)
        tree.make(inside)
        return 0

    @_locked
    def rmdir(self, path: str) -> int:
        tree, inside = self._route(path)
        self.machine.accrue()
        tree.remove(inside)
        return 0

    @_locked
    def rename(self, old: str, new: str) -> int:
        tree, inside = self._route(old)
        tree.rename(inside, self._route(new)[1])
        return 0

    def truncate(self, path: str, length: int, fh: int | None = None) -> int:
        return 0  # a shell's > asks for it

    def create(self, path: str, mode: int, fi: object = None) -> int:
        raise os_error(errno.EACCES)

    def unlink(self, path: str) -> int:
        raise os_error(errno.EPERM)

    def _route(self, path: str) -> tuple[FileTree, str]:
        first, _, rest = path.lstrip("/").partition("/")
        return (self.machine.resctrl, rest) if first == "resctrl" else (self.machine, path[1:])

    def _route_opened(self, path: str | None, handle: int) -> tuple[FileTree, str]:
        """A file of a group that has been removed is dead, even if another has its name."""
        tree, inside = self._route(path or "")
        if path is None or tree.identity(inside) != self._opened[handle].identity:
            raise os_error(errno.ENODEV)
        return tree, inside
