"""How each of other tools' formats starts, and which native decoder takes it from there."""

import io
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from tokenize import TokenError

import numpy as np

from ...models import _native
from ...models._native import Decoder, L1Filter, TraceError
from ...models.parsing.text_table import separator_of
from .address_csv import read_layout
from .detection import RAMULATOR_MEMORY, Format, sample_lines

MakeDecoder = Callable[
    [L1Filter, int], Decoder
]  # the number tells one file's threads from another's

_DRMEMTRACE_PHYSICAL_MARKER = b"\x1c\x00\x0f\x00"


@dataclass(frozen=True)
class Body:
    """A file's records, and what its start says of them."""

    make_decoder: MakeDecoder
    blocks: Iterator[bytes]
    lines_above: int = 0
    physical: bool = False
    filtered: bool = False
    names_threads: bool = False


def open_body(form: Format, head: bytes, rest: Iterator[bytes]) -> Body:
    return _OPENERS[form](head, rest)


def _plain(make: MakeDecoder, head: bytes, rest: Iterator[bytes], **traits: bool) -> Body:
    return Body(make, chain([head], rest), **traits)


def _text(make: MakeDecoder, head: bytes, rest: Iterator[bytes], **traits: bool) -> Body:
    return _plain(make, head.removeprefix(BOM_UTF8), rest, **traits)


def _drmemtrace(head: bytes, rest: Iterator[bytes]) -> Body:
    is_32_bit = any(head[8:12])  # or else these are the upper half of the version
    make = _native.drmemtrace_32_decoder if is_32_bit else _native.drmemtrace_decoder
    markers = re.finditer(_DRMEMTRACE_PHYSICAL_MARKER, head)
    physical = any(found.start() % (8 if is_32_bit else 12) == 0 for found in markers)
    return _plain(make, head, rest, physical=physical, names_threads=True)


def _ramulator(head: bytes, rest: Iterator[bytes]) -> Body:
    lines = sample_lines(head)
    if lines and (re.match(RAMULATOR_MEMORY, lines[0]) or len(lines[0].split()) == 1):
        return _text(_native.ramulator_memory_decoder, head, rest, physical=True, filtered=True)
    unfiltered = any(line.endswith(("r", "w")) for line in lines)
    return _text(_native.ramulator_cpu_decoder, head, rest, filtered=not unfiltered)


def _csv(head: bytes, rest: Iterator[bytes]) -> Body:
    layout = read_layout(head)
    *above, rows = head.removeprefix(BOM_UTF8).split(b"\n", layout.header_lines)
    return Body(
        lambda l1, file: _native.csv_decoder(l1, file, layout.columns, layout.separator, False),
        chain([rows] if len(above) == layout.header_lines else [], rest),
        lines_above=layout.header_lines,
        physical=layout.physical,
        names_threads=_native.Column.thread in layout.columns,
    )


def _dramsim3(head: bytes, rest: Iterator[bytes]) -> Body:
    """Requests that reach memory: an address, READ or WRITE, and a cycle of the DRAM's clock."""
    columns = [_native.Column.hex_address, _native.Column.operation, _native.Column.ignored]
    separator = separator_of(next(iter(sample_lines(head)), " "))
    return _text(
        lambda l1, file: _native.csv_decoder(l1, file, columns, separator, True),
        *(head, rest),
        physical=True,
        filtered=True,
    )


def _npy(head: bytes, rest: Iterator[bytes]) -> Body:
    start = io.BytesIO(head)
    try:
        shape, _, dtype = (
            np.lib.format.read_array_header_1_0(start)
            if np.lib.format.read_magic(start) == (1, 0)
            else np.lib.format.read_array_header_2_0(start)
        )
    except (ValueError, TypeError, SyntaxError, TokenError) as error:
        raise TraceError(f"the header is not that of a .npy file: {error}") from None
    if len(shape) != 1 or dtype.kind not in "iu" or start.tell() % dtype.itemsize:
        raise TraceError(f"it holds {dtype} in shape {shape}; expected a flat array of uint64")
    blocks = chain([head[start.tell() :]], rest)
    return Body(_native.address_decoder, _as_uint64(blocks, dtype, shape[0]))


def _as_uint64(blocks: Iterator[bytes], dtype: np.dtype[np.integer], count: int) -> Iterator[bytes]:
    left = count
    for block in blocks:
        addresses = np.frombuffer(block, dtype, len(block) // dtype.itemsize)
        if len(addresses) > left:
            raise TraceError(f"more data follows the {count} addresses of its header")
        left -= len(addresses)
        if dtype.kind == "i" and addresses.min(initial=0) < 0:
            yield addresses[: (addresses < 0).argmax()].astype("<u8").tobytes()
            raise TraceError("the address is negative")
        yield block if dtype == "<u8" else addresses.astype("<u8").tobytes()
    if left:
        raise TraceError(f"cut short; its header promises {count} addresses")


_OPENERS: dict[Format, Callable[[bytes, Iterator[bytes]], Body]] = {
    "npy": _npy,
    "champsim": partial(_plain, _native.champsim_decoder),
    "cloudsuite": partial(_plain, _native.cloudsuite_decoder),
    "drmemtrace": _drmemtrace,
    "drmemtrace-view": partial(_text, _native.drmemtrace_view_decoder, names_threads=True),
    "gem5": partial(_plain, _native.gem5_decoder, physical=True, names_threads=True),
    "lackey": partial(_text, _native.lackey_decoder),
    "din": partial(_text, _native.din_decoder),
    "xdin": partial(_text, _native.extended_din_decoder),
    "pinatrace": partial(_text, _native.pinatrace_decoder, names_threads=True),
    "ramulator": _ramulator,
    "dramsim3": _dramsim3,
    "csv": _csv,
}
