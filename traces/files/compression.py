"""A trace file's contents in blocks, whichever way it is compressed."""

import bz2
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterator
from functools import partial
from io import BufferedIOBase, BufferedReader
from pathlib import Path
from typing import Any

from ...models._native import TraceError

BLOCK_BYTES = 2**19
_ZSTD_INPUT_BYTES = 2048  # which cannot grow past 64 MiB


def read_blocks(file: Path) -> Generator[bytes, None, None]:
    """All but the last are BLOCK_BYTES long. What precedes a fault is given before it is raised."""
    held = bytearray()
    try:
        with file.open("rb") as stream:
            start = stream.peek(16)
            unpack = next((how for magic, how in _UNPACKERS if re.match(magic, start)), _as_is)
            for piece in unpack(stream):
                if not held and len(piece) == BLOCK_BYTES:
                    yield piece
                    continue
                held += piece
                while len(held) >= BLOCK_BYTES:
                    yield bytes(held[:BLOCK_BYTES])
                    del held[:BLOCK_BYTES]
        fault = None
    except EOFError:
        fault = "the compressed data is cut short"
    except (OSError, lzma.LZMAError, zlib.error, zipfile.BadZipFile) as error:
        fault = getattr(error, "strerror", None) or f"the compressed data is damaged ({error})"
    if held:
        yield bytes(held)
    if fault:
        raise TraceError(fault)


def _as_is(stream: BufferedReader) -> Iterator[bytes]:
    return iter(partial(stream.read, BLOCK_BYTES), b"")


def _pieces(stream: BufferedIOBase) -> Iterator[bytes]:
    """Whatever each step unpacks, since `read` would lose what precedes a fault."""
    return iter(partial(stream.read1, BLOCK_BYTES), b"")


def _opened_pieces(opener: Callable[[BufferedReader], Any], raw: BufferedReader) -> Iterator[bytes]:
    with opener(raw) as stream:
        yield from _pieces(stream)


def _zstd_pieces(stream: BufferedReader) -> Iterator[bytes]:
    """Frame by frame, since the library's own reader takes a truncated file for a whole one."""
    import zstandard

    context, frame = zstandard.ZstdDecompressor(), None
    try:
        while packed := stream.read(_ZSTD_INPUT_BYTES):
            while packed:
                frame = frame or context.decompressobj()
                yield frame.decompress(packed)
                packed, frame = (frame.unused_data, None) if frame.eof else (b"", frame)
    except zstandard.ZstdError as error:
        raise OSError(error) from None
    if frame:
        raise EOFError


def _zip_pieces(stream: BufferedReader) -> Iterator[bytes]:
    """One trace, or the chunk.0000, chunk.0001 and so on that make up a drmemtrace file."""
    try:
        with zipfile.ZipFile(stream) as archive:
            names = archive.namelist()
            if len(names) > 1 and not all(re.fullmatch(r"chunk\.\d+", name) for name in names):
                raise TraceError(f"this is a zip archive of {len(names)} files; unpack the trace")
            for name in sorted(names, key=lambda name: (len(name), name)):
                with archive.open(name) as member:
                    assert isinstance(member, BufferedIOBase)
                    yield from _pieces(member)
    except (RuntimeError, ValueError) as error:  # a password, an unknown method or a bad name
        raise OSError(error) from None


def _refuse(stream: BufferedReader) -> Iterator[bytes]:
    raise TraceError("it is compressed with lz4 or snappy; unpack it, or use gz, xz, bz2 or zst")


_UNPACKERS: list[tuple[bytes, Callable[[BufferedReader], Iterator[bytes]]]] = [
    (rb"\x1f\x8b\x08", partial(_opened_pieces, gzip.open)),
    (rb"\xfd7zXZ\x00", partial(_opened_pieces, lzma.open)),
    (rb"BZh[1-9](1AY&SY|\x17rE8P\x90)", partial(_opened_pieces, bz2.open)),
    (rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18", _zstd_pieces),
    (rb"PK\x03\x04", _zip_pieces),
    (rb"\x04\x22\x4d\x18|\xff\x06\x00\x00sNaPpY", _refuse),
]
