"""Telling a trace's format from its start, where that is certain."""

import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from typing import Literal, get_args

from ...models._native import TraceError
from .address_csv import has_header
from .wlt import MAGIC

Format = Literal[
    "waylab",
    "npy",
    "champsim",
    "cloudsuite",
    "drmemtrace",
    "drmemtrace-view",
    "gem5",
    "lackey",
    "din",
    "xdin",
    "pinatrace",
    "ramulator",
    "dramsim3",
    "csv",
]
FORMATS: tuple[Format, ...] = get_args(Format)

_SAMPLED_LINES = 2000
_SIGNATURES: dict[Format, bytes] = {
    "waylab": re.escape(MAGIC),
    "npy": rb"\x93NUMPY",
    "gem5": rb"gem5[\x00-\xff]{1,3}\x0a",
    "drmemtrace": rb"\x19\x00\x00\x00[\x01-\x40]\x00\x00\x00",
    "drmemtrace-view": rb"Output format:\s+<--record#->",
}
_HEX, _NUMBER = r"(0x)?[0-9a-f]+", r"(0x[0-9a-f]+|\d+)"
RAMULATOR_MEMORY = rf"{_HEX}\s+[rw]$|(ld|st)\s+{_NUMBER}$"
_LINE_SHAPES: dict[Format, str] = {
    "lackey": rf"==\d+==|sb\s+{_HEX}$|[ilsm]\s+{_HEX},\d+$",
    "din": rf"[0-5]\s+{_HEX}(\s|$)",
    "xdin": rf"[rwimcv]\s+{_HEX}\s+{_HEX}(\s|$)",
    "pinatrace": rf"{_HEX}:\s+[rw]\s+0x",
    "ramulator": rf"\d+\s+{_NUMBER}(\s+({_NUMBER}|[rw]))?$|{RAMULATOR_MEMORY}",
    "dramsim3": r"0x[0-9a-f]+\s+(read|write)\s+\d+$",
    "drmemtrace-view": r"\d+\s+\d+:\s+(w\d+\.)?t\d+\s",
    "csv": rf'"?0x[0-9a-f]+"?$|"?{_HEX}"?\s*[,;]\s*"?[rw]"?$|(r|w|read|write)[\s,;]+{_HEX}$',
}


def sample_lines(head: bytes) -> list[str]:
    """The first lines that are neither blank nor comments, in lower case."""
    text = head[: 2**16].removeprefix(BOM_UTF8).decode("latin-1").lower()
    lines = (line.strip() for line in text.split("\n", _SAMPLED_LINES)[:_SAMPLED_LINES])
    return [line for line in lines if line and not line.startswith("#")]


def choose_format(name: str, head: bytes, given: Format | None) -> Format:
    """Raises TraceError for a file that is no trace, or that is certainly not of `given`."""
    if not head.removeprefix(BOM_UTF8).strip():
        raise TraceError("the file is empty")
    start = head.removeprefix(BOM_UTF8)
    signed = next((form for form, magic in _SIGNATURES.items() if re.match(magic, start)), None)
    if signed and given not in (None, signed):
        raise TraceError(f"record 1: by its signature its format is {signed}, not {given}")
    if not signed and re.match(rb"ustar(\x0000|  \x00)", head[257:]):
        raise TraceError("this is a tar archive; unpack the trace from it")
    if head.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) and b"\0\n\0" in head[:4096]:
        raise TraceError("it is UTF-16 text; save it as UTF-8")
    if not signed and re.fullmatch(rb"[ -~\t]*\r[ -~\t]+\r[ -~\t\r]*", start[:4096]):
        raise TraceError("its lines end in CR alone; save it with LF or CRLF")
    return given or signed or _recognise(name.lower(), head)


def _recognise(name: str, head: bytes) -> Format:
    candidates = FORMATS
    if b"\0" in head[:4096]:
        if "champsim" in name:  # its files have no signature
            return "champsim"
    elif has_header(head) or ".csv" in name:
        return "csv"
    else:
        lines = sample_lines(head)
        matches = {
            form: sum(bool(re.match(shape, line)) for line in lines)
            for form, shape in _LINE_SHAPES.items()
        }
        if (most := max(matches.values())) * 2 >= max(len(lines), 1):
            candidates = tuple(form for form, count in matches.items() if count == most)
        named = tuple(form for form in candidates if f".{form}." in f"{name}.")
        candidates = named or candidates
    if len(candidates) == 1:
        return candidates[0]
    raise TraceError(
        "its format cannot be told for certain from its name or contents; "
        f"give --format, or the workload's format: {', '.join(candidates)}"
    )
