"""The start of a CSV of addresses: where its header is, and what each column holds."""

import csv
import re
from dataclasses import dataclass

from ...models._native import Column, TraceError

_MOST_BANNER_LINES = 100
_SAMPLED_BYTES = 2**16
_ADDRESS = re.compile(
    r"(data|mem|memory|byte)?(?P<space>p|phys|physical|v|virt|virtual)?(addr|address|addresses)"
    r"(?P<base>hex|dec|decimal)?"
)
_NAMES = {
    **dict.fromkeys(("op", "operation", "type", "kind", "rw", "access"), Column.operation),
    **dict.fromkeys(("accesstype", "readwrite"), Column.operation),
    **dict.fromkeys(("size", "bytes", "sizebytes", "length"), Column.size),
    **dict.fromkeys(("thread", "tid", "threadid", "core", "cpu"), Column.thread),
    **dict.fromkeys(("instructions", "gap"), Column.instructions),
}


@dataclass(frozen=True)
class Layout:
    columns: list[Column]
    separator: str
    header_lines: int
    physical: bool


def has_header(head: bytes) -> bool:
    return _find_header(_lines(head)) is not None


def read_layout(head: bytes) -> Layout:
    lines = _lines(head)
    header = _find_header(lines)
    header_lines = 0 if header is None else header + 1
    rows = {
        number: line
        for number, line in enumerate(lines, 1)
        if number > header_lines and line.strip(' \t\r,;"') and not line.lstrip().startswith("#")
    }
    first_row = next(iter(rows.values()), "")
    separator = _separator_of(first_row if header is None else lines[header])
    if header is not None:
        names = _names(lines[header])
    elif re.fullmatch(r'[\s"]*[\w.+]+[\s",;]*([a-zA-Z]+[\s",;]*)?', first_row):
        names = ["address", "op"][: len(_names(first_row))]
    else:
        raise TraceError(
            f"line {next(iter(rows), 1)}: no header names a column address, and the row is not "
            "an address with at most R or W after it"
        )
    columns = [_NAMES.get(name, Column.ignored) for name in names]
    addresses = {at: found for at, name in enumerate(names) if (found := _ADDRESS.fullmatch(name))}
    physical = {at for at, found in addresses.items() if (found["space"] or "").startswith("p")}
    chosen = physical or set(addresses)
    used = [column for column in columns if column != Column.ignored]
    if len(chosen) > 1 or len(set(used)) < len(used):
        raise TraceError(f"line {header_lines}: two columns mean the same; rename one")
    (index,) = chosen
    if base := addresses[index]["base"]:
        is_hex = base == "hex"
    else:
        cells = {number: _cells(row, separator)[index : index + 1] for number, row in rows.items()}
        is_hex = _is_hex({number: cell[0] for number, cell in cells.items() if cell})
    columns[index] = Column.hex_address if is_hex else Column.decimal_address
    return Layout(columns, separator, header_lines, bool(physical))


def _lines(head: bytes) -> list[str]:
    lines = head[:_SAMPLED_BYTES].decode("utf-8-sig", "replace").split("\n")
    return lines[:-1] if len(head) > _SAMPLED_BYTES else lines


def _separator_of(line: str) -> str:
    return next((each for each in "\t;,| " if each in line.strip()), ",")


def _cells(line: str, separator: str) -> list[str]:
    cells = csv.reader([line.replace("\r", "")], delimiter=separator, skipinitialspace=True)
    return [cell.strip().lower() for cell in next(cells, [])]


def _names(line: str) -> list[str]:
    """Only their letters and digits count. Spreadsheets pad a row with empty cells."""
    whole = re.sub(r"[\W_]", "", line.lower())
    if _ADDRESS.fullmatch(whole) and _separator_of(line) == " ":
        return [whole]
    names = [re.sub(r"[\W_]", "", cell) for cell in _cells(line.lstrip("# "), _separator_of(line))]
    while names and not names[-1]:
        names.pop()
    return names


def _find_header(lines: list[str]) -> int | None:
    """The last line that names an address, since a banner above it may use the word too."""
    found = None
    for index, line in enumerate(lines[:_MOST_BANNER_LINES]):
        names = _names(line) if "addr" in line.lower() else []
        is_prose = _separator_of(line) == " " and (line.startswith("#") or not _all_known(names))
        if any(map(_ADDRESS.fullmatch, names)) and not is_prose:
            found = index
    return found


def _all_known(names: list[str]) -> bool:
    return all(name in _NAMES or _ADDRESS.fullmatch(name) for name in names)


def _is_hex(cells: dict[int, str]) -> bool:
    """For the values that have no 0x. `cells` are by line number."""
    doubtful = {n: cell for n, cell in cells.items() if re.fullmatch(r"\d+e\d+|0\d+", cell)}
    if any(re.fullmatch(r"\d*[a-f][\da-f]*", cells[n]) for n in cells.keys() - doubtful.keys()):
        return True
    for number, cell in doubtful.items():
        raise TraceError(
            f"line {number}: {cell} could be hex or decimal; name the column address_hex, or "
            "write each address in full, with 0x or in decimal without leading zeros"
        )
    return False
