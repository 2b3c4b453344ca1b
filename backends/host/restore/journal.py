"""How to undo each change, on disk before the change is made, and the lock on the machine."""

import fcntl
import json
import os
from collections.abc import Iterable
from functools import cache, reduce
from pathlib import Path
from typing import Any, get_args

from pydantic import TypeAdapter, ValidationError

from ....models import InputError, RunError
from ..linux.kernel import Kernel
from .adoption import Adopted
from .undo import Entry, IoMasks, Register, RootMasks
from .undo_warning import UndoWarning

FORMAT = 1
_COMPACTED_BYTES = 2**20


@cache
def _entry_format() -> TypeAdapter[Entry]:
    return TypeAdapter(Entry)


def journal_file(kernel: Kernel) -> Path:
    return kernel.state_folder() / "journal.jsonl"


class Journal:
    """A line is `{"do": entry}` or `{"undone": entry}`. A dry run's stays in memory.

    It opens with what a killed run left, for `restore` to undo.
    """

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._entries: list[Entry] = []
        self._descriptor: int | None = None
        self._most_bytes = _COMPACTED_BYTES
        self.warnings: list[str] = []
        self._file = journal_file(kernel)
        if kernel.dry:
            self._check_is_clear()
        else:
            self._descriptor = _claim(self._file)
            try:
                os.ftruncate(self._descriptor, self._load())
            except BaseException:
                self.close()
                raise

    def record(self, *entries: Entry) -> None:
        fresh = [entry for entry in entries if entry not in self._entries]
        self._entries += fresh
        self._append("do", fresh)

    def forget(self, *entries: Entry) -> None:
        """For changes that their maker has undone."""
        known = [entry for entry in entries if entry in self._entries]
        self._append("undone", known)
        self._entries = [entry for entry in self._entries if entry not in known]
        if self._descriptor is not None and os.fstat(self._descriptor).st_size > self._most_bytes:
            self._compact(self._descriptor)

    def undo(self, entries: Iterable[Entry]) -> list[str]:
        """Says what it did. Tries all, keeps those that fail, and then raises RunError."""
        chosen = [entry for entry in entries if entry in self._entries]
        done, failures = [], []
        for step, parts in _steps(chosen):
            try:
                done.append(step.undo(self._kernel))
                self.forget(*parts)
            except (OSError, RunError, InputError) as error:
                failures.append(str(error))
        self.warnings += [each for each in done if isinstance(each, UndoWarning)]
        if failures:
            problems = "; ".join(dict.fromkeys(failures))
            raise RunError(f"not all was undone: {problems}. `waylab restore` tries again")
        return done

    def restore(self) -> list[str]:
        done = self.undo(self._entries)
        if self._descriptor is not None:
            os.ftruncate(self._descriptor, 0)
        return done

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    def _compact(self, old_descriptor: int) -> None:
        """Into a file of the open entries alone, which is locked before it takes the name."""
        (draft := self._file.with_suffix(".part")).unlink(missing_ok=True)
        self._descriptor = _claim(draft)
        try:
            self._append("do", self._entries)
            draft.replace(self._file)
        except BaseException:
            os.close(self._descriptor)
            self._descriptor = old_descriptor
            raise
        os.close(old_descriptor)
        self._most_bytes = max(_COMPACTED_BYTES, 2 * os.fstat(self._descriptor).st_size)

    def _header(self) -> dict[str, object]:
        return {"format": FORMAT, "boot": self._kernel.read("/proc/sys/kernel/random/boot_id")}

    def _append(self, verb: str, entries: list[Entry]) -> None:
        if self._descriptor is None or not entries:
            return
        size_bytes = os.fstat(self._descriptor).st_size
        records = [] if size_bytes else [self._header()]
        records += [{verb: _entry_format().dump_python(entry)} for entry in entries]
        data = "".join(f"{json.dumps(record)}\n" for record in records).encode()
        if os.write(self._descriptor, data) < len(data):
            os.ftruncate(self._descriptor, size_bytes)
            raise RunError(f"there is no room for the journal {self._file}")
        os.fsync(self._descriptor)

    def _check_is_clear(self) -> None:
        """A dry run would take what a killed run left for the machine's own allocation."""
        if os.access(self._file, os.R_OK):
            with self._file.open("rb") as stream:
                _lock(stream.fileno(), self._file)
                self._load()
        if self._entries:
            raise RunError(
                "a run that was killed has left changes behind, and a dry run undoes nothing; "
                "run `waylab restore` first"
            )

    def _load(self) -> int:
        """Gives the bytes of the file that hold."""
        # A line that was cut short announced a change that was never made.
        whole, newline, _ = self._file.read_bytes().rpartition(b"\n")
        try:
            header, *records = [json.loads(line) for line in whole.splitlines()] or [self._header()]
            if header["format"] > FORMAT:
                raise InputError(f"{self._file} is a newer waylab's; restore with that one")
            if header != self._header():  # a reboot has undone everything
                whole, newline, records = b"", b"", []
            for record in records:
                ((verb, written),) = record.items()
                change = self._entries.append if verb == "do" else self._entries.remove
                change(_entry_format().validate_python(written))
        except InputError:
            raise
        except (ValueError, LookupError, TypeError, AttributeError, ValidationError):
            raise RunError(f"{self._file} is damaged; undo what it lists, and remove it") from None
        return len(whole + newline)


def _claim(file: Path) -> int:
    file.parent.mkdir(mode=0o711, parents=True, exist_ok=True)
    descriptor = os.open(file, os.O_RDWR | os.O_CREAT | os.O_APPEND | os.O_NOFOLLOW, 0o600)
    try:
        if os.fstat(descriptor).st_uid != os.geteuid():  # it can name commands to run
            raise RunError(f"{file} is another user's; run waylab as that user")
        _lock(descriptor, file)
    except BaseException:
        os.close(descriptor)
        raise
    folder = os.open(file.parent, os.O_RDONLY)
    os.fsync(folder)
    os.close(folder)
    return descriptor


def _lock(descriptor: int, file: Path) -> None:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if not os.fstat(descriptor).st_nlink:  # its holder has just compacted it
            raise BlockingIOError
    except BlockingIOError:
        raise RunError(f"another waylab is using this machine: it holds {file}") from None


def _steps(entries: list[Entry]) -> list[tuple[Entry, list[Entry]]]:
    """By kind, and newest first. Entries about one tenant or one setting are undone as one."""
    alike: dict[object, list[Any]] = {}
    for index, entry in enumerate(entries):
        alike.setdefault(_subject(entry) or index, []).append(entry)
    steps = [(reduce(lambda a, b: a.joined(b), parts), parts) for parts in alike.values()]
    steps.reverse()
    return sorted(steps, key=lambda step: get_args(Entry).index(type(step[0])))


def _subject(entry: Entry) -> object:
    match entry:
        case Adopted():
            return entry.kind, entry.monitor
        case Register():
            return entry.kind, entry.cpu, entry.register
        case RootMasks() | IoMasks():
            return entry.kind
    return None
