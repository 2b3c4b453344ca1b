"""Writers of each trace format, from the formats' own descriptions."""

import io
import struct
from typing import NamedTuple

import numpy as np

from waylab.traces.files.conversion import describe
from waylab.traces.files.reading import Hints, open_trace


class Access(NamedTuple):
    """One instruction that makes one aligned access of four bytes."""

    address: int
    write: bool = False


CODE = 0x400000


def facts_of(file, form=None, **hints):
    with open_trace([file], Hints(form, **hints)) as reading:
        return describe(reading)


def lines_past_l1(file, form=None):
    """The byte address of each line that L1 asks for or writes back, in order."""
    lines, pages = [], []
    with open_trace([file], Hints(form)) as reading:
        for chunk in reading.chunks:
            lines += chunk.lines().tolist()
            pages += chunk.new_pages().tolist()
    return [pages[line // 64] * 4096 + line % 64 * 64 for line in lines]


def champsim(accesses, size=64, stores_at=16, loads_at=32):
    records = bytearray(size * len(accesses))
    for index, (address, write) in enumerate(accesses):
        slot = stores_at + index % 2 * 8 if write else loads_at + index % 4 * 8
        struct.pack_into("<Q", records, size * index, CODE)
        struct.pack_into("<Q", records, size * index + slot, address)
    return bytes(records)


def drmemtrace_entries(*entries):
    whole = (25, 0, 7), (22, 4, 1), *entries, (26, 0, 0)
    return b"".join(struct.pack("<HHQ", *entry) for entry in whole)


def drmemtrace(accesses):
    pairs = (((10, 4, CODE), (write, 4, address)) for address, write in accesses)
    return drmemtrace_entries(*(entry for pair in pairs for entry in pair))


def varint(number):
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number // 128)


def gem5(accesses):
    messages = [b"\x0a\x04test\x18" + varint(10**12)]
    for tick, (address, write) in enumerate(accesses):
        fields = enumerate((tick, 4 if write else 1, address, 4), 1)
        messages.append(b"".join(varint(8 * number) + varint(value) for number, value in fields))
    return b"gem5" + b"".join(varint(len(message)) + message for message in messages)


def npy(accesses, dtype="<u8"):
    stream = io.BytesIO()
    np.save(stream, np.array([address for address, _ in accesses], dtype))
    return stream.getvalue()


def _text(line, header=""):
    return lambda accesses: (header + "".join(f"{line(*each)}\n" for each in accesses)).encode()


TEXT_WRITERS = {
    "lackey": _text(lambda a, w: f"I  {CODE:08x},4\n {'LS'[w]} {a:08x},4", "==7== Lackey\n"),
    "din": _text(lambda a, w: f"2 {CODE:x}\n{w:d} {a:x}"),
    "xdin": _text(lambda a, w: f"i {CODE:x} 4\n{'rw'[w]} {a:x} 4"),
    "pinatrace": _text(lambda a, w: f"{CODE:#x}: {'RW'[w]} {a:#x}"),
    "ramulator": _text(lambda a, w: f"0 {a} {'RW'[w]}"),
    "drmemtrace-view": _text(
        lambda a, w: (
            f"  1  1: T7 ifetch 4 byte(s) @ {CODE:#x} non-branch\n"
            f"  2  1: T7 {('read', 'write')[w]} 4 byte(s) @ {a:#x} by PC {CODE:#x}"
        )
    ),
    "csv": _text(lambda a, w: f"{a:#x},{'RW'[w]},1", "address,op,instructions\n"),
}
BINARY_WRITERS = {
    "champsim": champsim,
    "cloudsuite": lambda accesses: champsim(accesses, 96, 24, 56),
    "drmemtrace": drmemtrace,
    "gem5": gem5,
    "npy": npy,
}
WRITERS = TEXT_WRITERS | BINARY_WRITERS
