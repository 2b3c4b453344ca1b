"""A tree of files whose contents are made when they are read, as in sysfs."""

import errno
import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass


def os_error(number: int) -> OSError:
    return OSError(number, os.strerror(number))


@dataclass(frozen=True)
class File:
    read: Callable[[], str]
    write: Callable[[str], None] | None = None


@dataclass(frozen=True, kw_only=True)
class Registers(File):
    """A device whose offsets are register numbers, each of eight bytes."""

    read: Callable[[], str] = str
    get: Callable[[int], int]
    set: Callable[[int, int], None]


Folder = dict[str, "File | Folder | Callable[[], Folder]"]
"""A function stands for a folder that is listed only if a path leads through it."""


def constant(value: object) -> File:
    return File(lambda: f"{value}\n")


class FileTree(ABC):
    """Paths have no leading slash, and failures are OSErrors. Its shape is fixed by default."""

    @abstractmethod
    def root(self) -> Folder: ...

    def find(self, path: str) -> File | Folder:
        found: File | Folder = self.root()
        for name in filter(None, path.split("/")):
            if isinstance(found, File):
                raise os_error(errno.ENOTDIR)
            if (entry := found.get(name)) is None:
                raise os_error(errno.ENOENT)
            found = entry() if callable(entry) else entry
        return found

    def identity(self, path: str) -> object:
        """What stays the same through a rename, and differs once the path is made anew."""
        return path

    def is_folder(self, path: str) -> bool:
        try:
            return not isinstance(self.find(path), File)
        except OSError:
            return False

    def names(self, path: str) -> list[str]:
        if isinstance(found := self.find(path), File):
            raise os_error(errno.ENOTDIR)
        return sorted(found)

    def read(self, path: str) -> str:
        return self._file(path).read()

    def write(self, path: str, text: str) -> None:
        if (write := self._file(path).write) is None:
            raise os_error(errno.EACCES)
        write(text)

    def make(self, path: str) -> None:
        raise os_error(errno.EPERM)

    def remove(self, path: str) -> None:
        raise os_error(errno.EPERM)

    def rename(self, old: str, new: str) -> None:
        raise os_error(errno.EPERM)

    def _file(self, path: str) -> File:
        if not isinstance(found := self.find(path), File):
            raise os_error(errno.EISDIR)
        return found
