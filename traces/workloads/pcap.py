"""The sizes and times of the packets in a pcap or pcapng file.

It is read here since the usual libraries give the bytes that were captured and not the length on
the wire, or leave out pcapng's simple packets.
"""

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

_Packets = Iterator[tuple[int | None, int]]  # nanoseconds if it has a time, and bytes on the wire
_NS_PER_TICK_BY_MAGIC = {0xA1B2C3D4: 1000, 0xA1B23C4D: 1}
_SECTION, _INTERFACE, _OLD_PACKET, _SIMPLE_PACKET, _ENHANCED_PACKET = 0x0A0D0D0A, 1, 2, 3, 6
_RESOLUTION_OPTION = 9
# What a link type's header lacks of Ethernet's: loopback, raw IP, and `tcpdump -i any`.
_MISSING_BYTES_BY_LINK = {0: 10, 108: 10, 101: 14, 228: 14, 229: 14, 113: -2, 276: -6}
_JUMBO_BYTES, _FRAME_BYTES, _TCP_HEADERS_BYTES = 9238, 1514, 66
_MOST_RECORD_BYTES = 2**19  # of BIG TCP


def read_capture(file: Path) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Times in nanoseconds from the first frame, and Ethernet lengths, in order of time."""
    return _read(file, file.stat().st_mtime_ns)


@lru_cache(maxsize=4)
def _read(file: Path, modified_ns: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    packets: list[tuple[int | None, int]] = []
    with file.open("rb") as stream:
        is_pcapng = stream.peek(4)[:4] == _SECTION.to_bytes(4)
        try:
            frames = _frames((_pcapng if is_pcapng else _pcap)(stream))
            packets.extend(islice(frames, MOST_PACKETS + 1))
            timed = {at: ns for at, (ns, _) in enumerate(packets) if ns is not None}
            known_ns = np.array(list(timed.values()), dtype=np.int64)
        except (struct.error, IndexError, OverflowError):
            raise InputError(f"{file}: packet {len(packets) + 1} is cut short or damaged") from None
        except ValueError as error:
            raise InputError(f"{file}: {error}") from None
    if len(packets) > MOST_PACKETS:
        raise InputError(f"{file}: has more than {MOST_PACKETS} packets, which is the limit")
    if len(timed) < 2 or known_ns.min() == known_ns.max():
        raise InputError(f"{file}: needs at least two packets, at different times")
    # A packet with no time lies evenly between its neighbours.
    spread_ns = np.interp(range(len(packets)), list(timed), known_ns - known_ns.min())
    order = np.argsort(spread_ns, kind="stable")
    return spread_ns.round().astype(np.int64)[order], np.array([n for _, n in packets])[order]


def _frames(packets: _Packets) -> _Packets:
    """A record longer than any frame is TCP's offload, and stands for several."""
    for number, (time_ns, size_bytes) in enumerate(packets, 1):
        if size_bytes > _MOST_RECORD_BYTES:
            raise ValueError(f"packet {number} has {size_bytes} bytes; allowed: 512KiB")
        if size_bytes > _JUMBO_BYTES:
            while size_bytes > _FRAME_BYTES:
                yield time_ns, _FRAME_BYTES
                size_bytes -= _FRAME_BYTES - _TCP_HEADERS_BYTES
        yield time_ns, max(size_bytes, 0)


def _pcap(stream: BinaryIO) -> _Packets:
    header = stream.read(24).ljust(4)
    magics = {order: struct.unpack_from(f"{order}I", header)[0] for order in "<>"}
    order = next((each for each in magics if magics[each] in _NS_PER_TICK_BY_MAGIC), None)
    if order is None:
        raise ValueError("not a pcap or pcapng file; unpack it first if it is compressed")
    link = struct.unpack_from(f"{order}I", header, 20)[0] & 0xFFFF
    while record := stream.read(16):
        seconds, ticks, captured_bytes, wire_bytes = struct.unpack(f"{order}4I", record)
        if captured_bytes:
            stream.seek(captured_bytes - 1, SEEK_CUR)
            struct.unpack("B", stream.read(1))  # fails if the file ends within the packet
        time_ns = seconds * 10**9 + ticks * _NS_PER_TICK_BY_MAGIC[magics[order]]
        yield time_ns, wire_bytes + _MISSING_BYTES_BY_LINK.get(link, 0)


def _pcapng(stream: BinaryIO) -> _Packets:
    order = "<"
    interfaces: list[tuple[int, int]] = []  # ticks in a second, and bytes missing from a length
    for number in count(1):
        if not (head := stream.read(12)):
            return
        if head[:4] == _SECTION.to_bytes(4):
            order, interfaces = "<" if head[8:9] == b"\x4d" else ">", []
        kind, length = struct.unpack_from(f"{order}2I", head)
        block = head + stream.read(length - 12) if 12 <= length <= 2**24 else b""
        if len(block) != length or not length:
            raise ValueError(f"block {number} is cut short or damaged")
        if kind == _INTERFACE:
            (link,) = struct.unpack_from(f"{order}H", block, 8)
            interfaces.append(
                (_resolution(block[16:-4], order), _MISSING_BYTES_BY_LINK.get(link, 0))
            )
        elif kind == _SIMPLE_PACKET:
            yield None, struct.unpack_from(f"{order}I", block, 8)[0] + interfaces[0][1]
        elif kind in (_ENHANCED_PACKET, _OLD_PACKET):
            layout = f"{order}5I" if kind == _ENHANCED_PACKET else f"{order}H2x4I"
            interface, high, low, _, wire_bytes = struct.unpack_from(layout, block, 8)
            ticks_per_second, missing_bytes = interfaces[interface]
            yield (high << 32 | low) * 10**9 // ticks_per_second, wire_bytes + missing_bytes


def _resolution(options: bytes, order: str) -> int:
    while options:
        code, length = struct.unpack_from(f"{order}2H", options)
        if code == _RESOLUTION_OPTION:
            return int((2 if options[4] & 0x80 else 10) ** (options[4] & 0x7F))
        options = options[4 + (length + 3) // 4 * 4 :]
    return 10**6
