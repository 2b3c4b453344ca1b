"""The sizes and times of the packets in a pcap or pcapng file."""

import struct
from collections.abc import Iterator
from functools import lru_cache
from io import SEEK_CUR
from itertools import count, islice
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from ...models import InputError

MOST_PACKETS = 2_000_000

_Packets = Iterator[tuple[int, int]]  # nanoseconds, bytes on the wire
_NS_PER_TICK_BY_MAGIC = {0xA1B2C3D4: 1000, 0xA1B23C4D: 1}
_SECTION, _INTERFACE, _ENHANCED_PACKET = 0x0A0D0D0A, 1, 6
_RESOLUTION_OPTION = 9


def read_capture(file: Path) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Times in nanoseconds from the first packet, and lengths in bytes, in order of time."""
    return _read(file, file.stat().st_mtime_ns)


@lru_cache(maxsize=4)
def _read(file: Path, modified_ns: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    packets: list[tuple[int, int]] = []
    with file.open("rb") as stream:
        is_pcapng = stream.peek(4)[:4] == _SECTION.to_bytes(4)
        try:
            packets.extend(islice((_pcapng if is_pcapng else _pcap)(stream), MOST_PACKETS + 1))
            times_ns, sizes_bytes = np.array(sorted(packets), dtype=np.int64).reshape(-1, 2).T
        except (struct.error, IndexError, OverflowError):
            raise InputError(f"{file}: packet {len(packets) + 1} is cut short or damaged") from None
        except ValueError as error:
            raise InputError(f"{file}: {error}") from None
    if len(packets) > MOST_PACKETS:
        raise InputError(f"{file}: has more than {MOST_PACKETS} packets, which is the limit")
    if len(packets) < 2 or times_ns[0] == times_ns[-1]:
        raise InputError(f"{file}: needs at least two packets, at different times")
    return times_ns - times_ns[0], sizes_bytes


def _pcap(stream: BinaryIO) -> _Packets:
    header = stream.read(24).ljust(4)
    magics = {order: struct.unpack_from(f"{order}I", header)[0] for order in "<>"}
    order = next((each for each in magics if magics[each] in _NS_PER_TICK_BY_MAGIC), None)
    if order is None:
        raise ValueError("not a pcap or pcapng file; unpack it first if it is compressed")
    while record := stream.read(16):
        seconds, ticks, captured_bytes, wire_bytes = struct.unpack(f"{order}4I", record)
        if captured_bytes:
            stream.seek(captured_bytes - 1, SEEK_CUR)
            struct.unpack("B", stream.read(1))  # fails if the file ends within the packet
        yield seconds * 10**9 + ticks * _NS_PER_TICK_BY_MAGIC[magics[order]], wire_bytes


def _pcapng(stream: BinaryIO) -> _Packets:
    order = "<"
    ticks_per_second: list[int] = []  # by interface
    for number in count(1):
        if not (head := stream.read(12)):
            return
        if head[:4] == _SECTION.to_bytes(4):
            order, ticks_per_second = "<" if head[8:9] == b"\x4d" else ">", []
        kind, length = struct.unpack_from(f"{order}2I", head)
        block = head + stream.read(length - 12) if 12 <= length <= 2**24 else b""
        if len(block) != length or not length:
            raise ValueError(f"block {number} is cut short or damaged")
        if kind == _INTERFACE:
            ticks_per_second.append(_resolution(block[16:-4], order))
        elif kind == _ENHANCED_PACKET:
            interface, high, low, _, wire_bytes = struct.unpack_from(f"{order}5I", block, 8)
            yield (high << 32 | low) * 10**9 // ticks_per_second[interface], wire_bytes


def _resolution(options: bytes, order: str) -> int:
    while options:
        code, length = struct.unpack_from(f"{order}2H", options)
        if code == _RESOLUTION_OPTION:
            return int((2 if options[4] & 0x80 else 10) ** (options[4] & 0x7F))
        options = options[4 + (length + 3) // 4 * 4 :]
    return 10**6
