"""Trace files: telling their formats apart, and streaming them through L1 in blocks."""

import bz2
import gzip
import lzma
import re
import zlib
from collections.abc import Callable, Generator, Iterator
from io import BufferedIOBase
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ..models import InputError
from ..models._native import Chunk, L1Filter, TraceError

Format = Literal["npy", "champsim", "lackey"]

_BLOCK_BYTES = 2**19
_CHAMPSIM_RECORD_BYTES = 64
_DECOMPRESSORS: dict[str, Callable[[Path, Literal["rb"]], Any]] = {
    ".gz": gzip.open,
    ".xz": lzma.open,
    ".bz2": bz2.open,
}
_LACKEY_START = re.compile(rb"^(==\d+==|\s*[ILSM] +[0-9a-fA-F]+,\d+\s*$)", re.MULTILINE)


def read_chunks(
    file: Path, form: Format | None, l1: L1Filter | None = None
) -> Generator[Chunk, None, None]:
    """One pass over a trace. Afterwards `l1` holds its totals."""
    l1 = l1 or L1Filter()
    try:
        with _DECOMPRESSORS.get(file.suffix.lower(), open)(file, "rb") as stream:
            head = stream.read(4096)
            stream.seek(0)
            if head[257:262] == b"ustar":
                raise TraceError("this is a tar archive; unpack the trace from it")
            if not head:
                raise TraceError("the file is empty")
            yield from _READERS[form or _recognise(file, head)](stream, l1)
        if not l1.loads and not l1.stores:
            raise TraceError("it holds no loads or stores")
    except (TraceError, OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"{file}: {error}") from None


def _recognise(file: Path, head: bytes) -> Format:
    if head.startswith(np.lib.format.MAGIC_PREFIX):
        return "npy"
    if _LACKEY_START.search(head):
        return "lackey"
    if "champsim" in file.name.lower():  # its files have no signature
        return "champsim"
    raise TraceError(
        "its format cannot be told from its name or contents; give the workload a format: "
        + ", ".join(_READERS)
    )


def _read_npy(stream: BufferedIOBase, l1: L1Filter) -> Iterator[Chunk]:
    try:
        version = np.lib.format.read_magic(stream)
        shape, _, dtype = (
            np.lib.format.read_array_header_1_0(stream)
            if version == (1, 0)
            else np.lib.format.read_array_header_2_0(stream)
        )
    except ValueError as error:
        raise TraceError(f"not a .npy file: {error}") from None
    if len(shape) != 1 or dtype.kind not in "iu":
        raise TraceError(f"holds {dtype} in shape {shape}; expected a flat array of uint64")
    for done in range(0, shape[0], _BLOCK_BYTES // 8):
        wanted = min(shape[0] - done, _BLOCK_BYTES // 8)
        block = stream.read(wanted * dtype.itemsize)
        if (found := len(block) // dtype.itemsize) < wanted:
            raise TraceError(f"cut short after {done + found} of its {shape[0]} addresses")
        if dtype != "<u8":
            addresses = np.frombuffer(block, dtype)
            if (negative := np.flatnonzero(addresses < 0)).size:
                raise TraceError(f"address {done + negative[0] + 1} is negative")
            block = addresses.astype("<u8").tobytes()
        yield l1.decode_addresses(block, done + 1)


def _read_champsim(stream: BufferedIOBase, l1: L1Filter) -> Iterator[Chunk]:
    record = 1
    while block := stream.read(_BLOCK_BYTES):
        chunk = l1.decode_champsim(block, record)
        records, extra_bytes = divmod(len(block), _CHAMPSIM_RECORD_BYTES)
        record += records
        if extra_bytes:
            raise TraceError(f"record {record}: cut short after {extra_bytes} of its 64 bytes")
        yield chunk


def _read_lackey(stream: BufferedIOBase, l1: L1Filter) -> Iterator[Chunk]:
    line = 1
    while block := stream.read(_BLOCK_BYTES) + stream.readline(_BLOCK_BYTES):
        yield l1.decode_lackey(block.removeprefix(b"\xef\xbb\xbf"), line)
        line += block.count(b"\n")


_READERS: dict[Format, Callable[[BufferedIOBase, L1Filter], Iterator[Chunk]]] = {
    "npy": _read_npy,
    "champsim": _read_champsim,
    "lackey": _read_lackey,
}
