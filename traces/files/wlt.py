"""waylab's own trace format, .wlt. docs/trace-formats.md gives the layout."""

import struct
import zlib
from collections.abc import Iterable, Iterator
from typing import BinaryIO

from ...models._native import Chunk, TraceError, Unpacker
from .totals import Totals

MAGIC = b"\x89waylab\n"
VERSION = 2  # a trace with no dependences is still written as version 1

_HEADER = struct.Struct("<8sIQ4072s")  # magic, version, blocks, totals as JSON
_WORD = struct.Struct("<I")
_BLOCK_ENTRIES = 2**16
_MOST_BLOCK_BYTES = 2**28
_ORIGIN_LETTERS = 500


class NativeWriter:
    """The header comes first and is written last, so `stream` must be able to seek."""

    def __init__(self, stream: BinaryIO, level: int) -> None:
        import zstandard

        self._stream = stream
        self._compressor = zstandard.ZstdCompressor(level, write_checksum=True)
        self._end_of_part = zstandard.COMPRESSOBJ_FLUSH_BLOCK
        self._held = Chunk()
        self._blocks = 0
        stream.seek(_HEADER.size + _WORD.size)

    def add(self, chunk: Chunk) -> None:
        self._held.append(chunk)
        if self._held.entries >= _BLOCK_ENTRIES:
            self._write_block()

    def finish(self, totals: Totals) -> None:
        if self._held.entries:
            self._write_block()
        totals = totals.model_copy(update={"origin": totals.origin[:_ORIGIN_LETTERS]})
        version, text = 1 + totals.dependences, totals.model_dump_json(exclude_defaults=True)
        header = _HEADER.pack(MAGIC, version, self._blocks, text.encode())
        self._stream.seek(0)
        self._stream.write(header + _WORD.pack(zlib.crc32(header)))

    def _write_block(self) -> None:
        """Each part gets entropy tables of its own."""
        parts, self._held = self._held.pack(), Chunk()
        frame = self._compressor.compressobj(sum(map(len, parts)))
        packed = b"".join(frame.compress(part) + frame.flush(self._end_of_part) for part in parts)
        packed += frame.flush()
        self._stream.write(_WORD.pack(len(packed)) + packed)
        self._blocks += 1


class NativeReader:
    def __init__(self, contents: Iterable[bytes]) -> None:
        self._contents = iter(contents)
        self._held = bytearray()
        self.place = "the header"
        header = self._take(_HEADER.size)
        magic, version, self._blocks, totals = _HEADER.unpack(header)
        if magic != MAGIC:
            raise TraceError("it is not that of a waylab trace")
        if version > VERSION:
            raise TraceError(
                f"it is of version {version}, and this waylab reads up to {VERSION}; upgrade waylab"
            )
        try:
            if self._take(_WORD.size) != _WORD.pack(zlib.crc32(header)):
                raise ValueError
            self.totals = Totals.model_validate_json(totals.rstrip(b"\0"))
        except ValueError:
            raise TraceError("it is damaged") from None

    def chunks(self) -> Iterator[Chunk]:
        import zstandard

        unpacker, decompressor = Unpacker(), zstandard.ZstdDecompressor()
        for block in range(self._blocks):
            self.place = f"block {block + 1} of {self._blocks}"
            packed = self._take(*_WORD.unpack(self._take(_WORD.size)))
            try:
                if not 0 < zstandard.frame_content_size(packed) <= _MOST_BLOCK_BYTES:
                    raise TraceError("its length is wrong")
                yield unpacker.unpack(decompressor.decompress(packed))
            except (zstandard.ZstdError, TraceError) as error:
                raise TraceError(f"it is damaged ({error})") from None
        if self._held or next(self._contents, None):
            raise TraceError("more data follows it, though it is the last")

    def _take(self, size_bytes: int) -> bytes:
        if size_bytes > _MOST_BLOCK_BYTES:
            raise TraceError("it is damaged (its length is wrong)")
        while len(self._held) < size_bytes:
            if not (more := next(self._contents, b"")):
                raise TraceError(f"cut short after {len(self._held)} of {size_bytes} bytes")
            self._held += more
        taken = bytes(self._held[:size_bytes])
        del self._held[:size_bytes]
        return taken
