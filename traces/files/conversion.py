"""Counting what a trace holds, and saving it in the native format."""

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, BinaryIO

from ...models import InputError
from ...models._native import Census, Chunk
from ...models.output import check_is_no_input, replacing
from ...models.parsing.units import LINE_BYTES
from .reading import TraceReading
from .wlt import NativeWriter

_FAST_LEVEL, _SMALL_LEVEL = 3, 19  # of zstd


def trace_files(paths: Sequence[Path]) -> list[Path]:
    """A folder stands for the drmemtrace files in it, one for each thread."""
    files = []
    for path in paths:
        found = [path]
        if path.is_dir():
            inside = (*path.glob("*.trace*"), *path.glob("trace/*.trace*"))
            found = sorted(file for file in inside if file.is_file())
        if not found:
            raise InputError(f"{path}: this folder holds no file named *.trace*")
        files += found
    return files


def describe(reading: TraceReading, each: Callable[[Chunk], None] | None = None) -> dict[str, Any]:
    """Reads to the end, and gives what `waylab trace info` prints."""
    census = Census()
    for chunk in reading.chunks:
        census.add(chunk)
        if each:
            each(chunk)
    return {
        "format": reading.format,
        **reading.totals().model_dump(),
        "lines": census.lines,
        "footprint_bytes": census.lines * LINE_BYTES,
        "pages": census.pages,
        "l1_misses": census.misses,
        "l1_write_backs": census.write_backs,
    }


def save(reading: TraceReading, stream: BinaryIO, small: bool) -> dict[str, Any]:
    writer = NativeWriter(stream, _SMALL_LEVEL if small else _FAST_LEVEL)
    facts = describe(reading, writer.add)
    writer.finish(reading.totals())
    return facts | {"format": "waylab"}


def new_file(out: Path, force: bool, inputs: Iterable[Path]) -> AbstractContextManager[BinaryIO]:
    check_is_no_input(out, inputs)
    if out.exists() and not (force and out.is_file()):
        raise InputError(f"{out} exists; choose another name, or replace a file with --force")
    if not os.access(out.parent, os.W_OK):
        problem = "its folder is not writable" if out.parent.is_dir() else "there is no such folder"
        raise InputError(f"cannot write to {out}: {problem}")
    return replacing(out)
