"""Recording a program under Valgrind, with a tool of our own that is built on first use."""

import os
import re
import shutil
import signal
import struct
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import IO, Self

from ...models import InputError, RunError, _native
from ..files.formats import Body
from ..files.reading import Hints, TraceReading, decode
from .valgrind_tool import built_tool

_QUIETLY = "--tool=waylab", "--command-line-only=yes", "--quiet", "--vgdb=no"
_KEEPING_LOADS = "--px-default=allregs-at-each-insn"  # or Valgrind drops those that nothing uses
# Valgrind runs one thread at a time, so one that spins would do so for its whole turn.
_NO_SPINNING = {"OMP_WAIT_POLICY": "passive"}
_BLOCK_RECORDS = 2**14
_LAST_RECORD = struct.Struct("=Q16x")  # instructions run, above the six bits of its kind
_ENDED, _REPLACED, _ENDED_AFTER_FORK = 4, 5, 6
UNTIL_MARK = 10**18  # instructions to skip: all before the program calls getpgid(0x7761796c)


@dataclass(frozen=True)
class InstructionWindow:
    """The part of a program's instructions to record."""

    skip: int = 0
    limit: int | None = None

    @classmethod
    def parse(cls, skip: str, limit: str | None) -> Self:
        skipped = UNTIL_MARK if skip.strip().lower() == "mark" else _count("--skip", skip, 0)
        return cls(skipped, None if limit is None else _count("--limit", limit, 1))

    @property
    def options(self) -> list[str]:
        return [f"--skip={self.skip}", *([f"--limit={self.limit}"] if self.limit else [])]


@dataclass(frozen=True)
class Recording:
    reading: TraceReading
    warnings: list[str]  # known once the program has ended


@contextmanager
def record(
    command: Sequence[str], window: InstructionWindow, output: IO[str] | None = None
) -> Iterator[Recording]:
    """Runs the program while its reading is read. A signal asks it to end; another kills it."""
    if not shutil.which(command[0]):
        raise InputError(f"{command[0]}: there is no such program")
    if not (valgrind := shutil.which("valgrind")):
        raise RunError("recording needs Linux and Valgrind; install the package valgrind")
    tool = built_tool(Path(valgrind).resolve().parents[1])
    reading_end, writing_end = os.pipe()
    with os.fdopen(reading_end, "rb") as pipe:
        with os.fdopen(writing_end, "wb"):
            options = *_QUIETLY, _KEEPING_LOADS, f"--pipe={writing_end}", *window.options
            process = subprocess.Popen(
                [str(tool), *options, *command],
                env=_NO_SPINNING | dict(os.environ) | {"VALGRIND_LAUNCHER": valgrind},
                pass_fds=[writing_end],
                stdout=output,
            )
        warnings: list[str] = []
        records = _records(pipe, process, command[0], window, warnings)
        body = Body(_native.recorded_decoder, records, names_threads=True)
        # Traces are passed around, and arguments may be secret.
        origin = f"recorded with {' '.join(window.options)}: {Path(command[0]).name}"
        origin = origin.replace(str(UNTIL_MARK), "mark")
        with _interruptible(process):
            yield Recording(
                decode("recorder", [(Path(command[0]), body)], Hints(), origin), warnings
            )


def _records(
    pipe: IO[bytes],
    process: subprocess.Popen[bytes],
    name: str,
    window: InstructionWindow,
    notes: list[str],
) -> Iterator[bytes]:
    last, recorded_any = b"", False
    while block := pipe.read(_BLOCK_RECORDS * _LAST_RECORD.size):
        records = len(block) // _LAST_RECORD.size  # a killed tool may leave part of one
        block = block[: records * _LAST_RECORD.size]
        recorded_any |= bool(last) or records > 1
        last = block[-_LAST_RECORD.size :] or last
        yield block
    executed, kind = divmod(_LAST_RECORD.unpack(last)[0] if last else 0, 64)
    if kind == _REPLACED:
        notes.append(f"{name} ran another program in its place, which is not recorded; name that")
    if kind == _ENDED_AFTER_FORK:
        notes.append(f"{name} started other processes, which are not recorded")
    if status := process.wait():
        notes.append(
            f"{name} ended with {f'status {status}' if status > 0 else f'signal {-status}'}"
        )
    if not last:
        raise RunError(f"Valgrind recorded nothing of {name}")
    if window.skip == UNTIL_MARK:
        if not recorded_any:
            raise InputError(f"--skip mark: {name} never called getpgid(0x7761796c)")
    elif kind >= _ENDED and executed <= window.skip:
        ended = notes[-1] if notes else f"{name} ended"
        raise InputError(f"--skip {window.skip}: after only {executed} instructions, {ended}")


def _count(option: str, text: str, least: int) -> int:
    found = re.fullmatch(r"(\d[\d_]{0,20}(?:\.\d+)?(?:e\d\d?)?) ?([kmg]?)", text.strip().lower())
    count = (
        Decimal(found[1].replace("_", "")) * 1000 ** " kmg".index(found[2] or " ") if found else -1
    )
    if not least <= count <= 10**18 or count % 1:
        raise InputError(f"{option} {text}: expected a number of instructions, such as 5e8 or 500M")
    return int(count)


@contextmanager
def _interruptible(process: subprocess.Popen[bytes]) -> Iterator[None]:
    ways = iter([process.terminate])
    before = {
        number: signal.signal(number, lambda *_: next(ways, process.kill)())
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    except BaseException:
        process.kill()
        raise
    finally:
        process.wait()
        for number, handler in before.items():
            signal.signal(number, handler)
