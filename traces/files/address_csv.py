"""The start of a CSV of addresses: where its header is, and what each column holds."""

import re
from codecs import BOM_UTF8
from collections.abc import Collection
from dataclasses import dataclass

from ...models._native import Column, TraceError
from ...models.parsing.text_table import cells_of, heads_rows, names_of, separator_of

_OPERATION = "(r|w|rd|wr|read|write|l|s|ld|st|load|store|i|fetch|ifetch)"
_COHERENCE_STATES = {"s", "i"}
_KINDS_OF_ACCESS = {Column.operation, Column.is_write, Column.is_read}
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
# These count only where no column of `_NAMES` means the same.
_SECOND_NAMES = {
    **dict.fromkeys(("iswrite", "write", "isstore", "store", "wr", "we"), Column.is_write),
    **dict.fromkeys(("isread", "read", "isload", "load"), Column.is_read),
    **dict.fromkeys(("accesssize", "len", "nbytes"), Column.size),
    **dict.fromkeys(("coreid", "cpuid"), Column.thread),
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
    separator = separator_of(first_row if header is None else lines[header])
    if header is not None:
        names = _names(lines[header])
    elif re.fullmatch(
        rf'[\s"]*{_OPERATION}[\s",;]+(0x)?[\da-f]+[\s",;]*', first_row, re.IGNORECASE
    ):
        names = ["op", "address"]
    elif re.fullmatch(r'[\s"]*[\w.+]+[\s",;]*([a-zA-Z]+[\s",;]*)?', first_row):
        names = ["address", "op"][: len(_names(first_row))]
    else:
        raise TraceError(
            f"line {next(iter(rows), 1)}: the row is more than an address and R or W; add a line "
            "above it that names the columns, such as address,op,size"
        )
    cells = {number: cells_of(row.lower(), separator) for number, row in rows.items()}
    columns = _columns(names, cells.values())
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
        is_hex = _is_hex({number: row[index] for number, row in cells.items() if row[index:]})
    columns[index] = Column.hex_address if is_hex else Column.decimal_address
    return Layout(columns, separator, header_lines, bool(physical))


def _columns(names: list[str], rows: Collection[list[str]]) -> list[Column]:
    """Stores must not pass for loads, so a column of R and W is the operation if none is named."""
    columns = [_NAMES.get(name, Column.ignored) for name in names]
    lettered = [index for index in range(len(names)) if _holds_operations(index, rows)]
    named = [
        (index, _SECOND_NAMES[name])
        for index, name in enumerate(names)
        if name in _SECOND_NAMES and index not in lettered
    ]
    named.sort(key=lambda each: each[1] == Column.is_read)  # what both reads and writes is a store
    for index, column in *named, *((index, Column.operation) for index in lettered):
        alike = _KINDS_OF_ACCESS if column in _KINDS_OF_ACCESS else {column}
        if columns[index] == Column.ignored and alike.isdisjoint(columns):
            columns[index] = column
    return columns


def _holds_operations(index: int, rows: Collection[list[str]]) -> bool:
    """Most rows decide, so that the decoder can name one that is odd."""
    cells = (row[index].strip() for row in rows if row[index:])
    values = [each for each in cells if each not in _COHERENCE_STATES]
    known = [each for each in values if re.fullmatch(f"{_OPERATION}|(read|write)(ex)?req", each)]
    return 2 * len(known) > len(values)


def _lines(head: bytes) -> list[str]:
    """Only ASCII means anything here, as to the decoder, so a banner may be in any encoding."""
    lines = head[:_SAMPLED_BYTES].removeprefix(BOM_UTF8).decode("latin-1").split("\n")
    return lines[:-1] if len(head) > _SAMPLED_BYTES else lines


def _names(line: str) -> list[str]:
    whole = names_of([line])
    if whole and _ADDRESS.fullmatch(whole[0]) and separator_of(line) == " ":
        return whole
    return names_of(cells_of(line.lstrip("# "), separator_of(line)))


def _find_header(lines: list[str]) -> int | None:
    """The last line above the rows that names an address, since a banner may use the word too."""
    found = None
    for index, line in enumerate(lines[:_MOST_BANNER_LINES]):
        if found is not None and _is_row(line, lines[found]):
            break
        names = _names(line) if "addr" in line.lower() else []
        is_prose = separator_of(line) == " " and (
            line.startswith("#") or not heads_rows(lines[index + 1 :], len(names))
        )
        if any(map(_ADDRESS.fullmatch, names)) and not is_prose:
            found = index
    return found


def _is_row(line: str, header: str) -> bool:
    names, cells = _names(header), cells_of(line.lower(), separator_of(header))
    return len(cells) == len(names) and any(
        _ADDRESS.fullmatch(name) and re.fullmatch(r"(0x)?[\da-f]+", cell)
        for name, cell in zip(names, cells, strict=True)
    )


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
