"""Reading a table of misses and IPC for each number of ways."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from math import isfinite
from pathlib import Path
from statistics import fmean

from ..models import InputError
from ..models.errors import suggest

_MOST_BYTES = 2**24
_MOST_WAYS = 64
_PBBCACHE_WAY_BYTES = 20 * 2048 * 64  # of the Xeon Gold 6138 that its table was measured on
_SPELLINGS = {
    "program": ("program", "bench", "benchmark", "tenant", "name"),
    "ways": ("ways", "nrways"),
    "mpki": ("mpki", "llcmpki"),
    "rpki": ("rpki", "llcrpki", "apki"),
    "ipc": ("ipc",),
    "misses": ("llcmisses",),
    "references": ("llcreferences",),
    "instructions": ("instructions",),
    "way_bytes": ("waybytes",),
    "bandwidth": ("bandwidthpercent", "bandwidth"),
}
_COLUMN_BY_SPELLING = {each: column for column, words in _SPELLINGS.items() for each in words}

Row = dict[str, float]


@dataclass(frozen=True)
class MeasuredCurve:
    """Misses and references are LLC ones, for each thousand instructions."""

    ways: tuple[int, ...]
    mpki: tuple[float, ...]
    ipc: tuple[float, ...] | None = None
    rpki: float | None = None
    way_bytes: int | None = None


def programs_in(file: Path) -> list[str]:
    return list(_read_rows(file)[0])


def read_curve(file: Path, program: str | None) -> MeasuredCurve:
    """Repeated rows are averaged. Of a table over bandwidths too, the highest one counts."""
    by_program, is_pbbcache = _read_rows(file)
    if not by_program:
        raise InputError(f"{file}: there are no rows below the header")
    if program is None and len(by_program) > 1:
        raise InputError(f"{file}: it holds several programs; choose one: {', '.join(by_program)}")
    alike = [name for name in by_program if name.lower() == str(program).lower()]
    chosen = next(iter(by_program)) if program is None else alike[0] if len(alike) == 1 else program
    if chosen not in by_program:
        raise InputError(f"{file}: there is no program {program}; {suggest(chosen, by_program)}")
    most_bandwidth = max(row.get("bandwidth", 0) for row in by_program[chosen])
    rows = [row for row in by_program[chosen] if row.get("bandwidth", 0) == most_bandwidth]
    by_ways = defaultdict(list)
    for row in sorted(rows, key=lambda row: row["ways"]):
        by_ways[int(row["ways"])].append(row)
    if len(by_ways) < 2:
        raise InputError(f"{file}: a curve needs rows for two or more numbers of ways")

    def means(column: str) -> tuple[float, ...]:
        return tuple(fmean(row[column] for row in each) for each in by_ways.values())

    usual_way_bytes = _PBBCACHE_WAY_BYTES if is_pbbcache else 0
    return MeasuredCurve(
        ways=tuple(by_ways),
        mpki=means("mpki"),
        ipc=means("ipc") if "ipc" in rows[0] else None,
        rpki=fmean(means("rpki")) if "rpki" in rows[0] else None,
        way_bytes=int(rows[0].get("way_bytes", usual_way_bytes)) or None,
    )


def _read_rows(file: Path) -> tuple[dict[str, list[Row]], bool]:
    lines = enumerate(_read_lines(file), 1)
    separator, words = _find_header(file, lines)
    columns = {}
    for column, spellings in _SPELLINGS.items():
        if word := next((each for each in spellings if each in words), None):
            columns[column] = words.index(word)
    by_program = defaultdict(list)
    for number, line in lines:
        cells = _cells(line, separator)
        if not any(cells) or cells[0].startswith("#") or _words(cells) == words:
            continue
        if len(cells) <= max(columns.values()) or any(cells[len(words) :]):
            raise InputError(
                f"{file}:{number}: has {len(cells)} cells, and the header {len(words)}"
            )
        named = {column: cells[index] for column, index in columns.items()}
        program = named.pop("program", "")
        by_program[program].append(_row(named, f"{file}:{number}"))
    return by_program, {"bench", "nrways"} <= set(words)


def _read_lines(file: Path) -> list[str]:
    try:
        with file.open(encoding="utf-8-sig", errors="replace") as stream:
            text = stream.read(_MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None
    if len(text) > _MOST_BYTES:
        raise InputError(f"{file}: larger than {_MOST_BYTES // 2**20} MiB, which is the limit")
    if "\0" in text:
        raise InputError(f"{file}: it is not UTF-8 text; save the table as CSV in UTF-8")
    return text.split("\n")


def _cells(line: str, separator: str) -> list[str]:
    rows = csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True)
    return [cell.strip() for cell in next(rows, [])]


def _words(cells: list[str]) -> list[str]:
    return [re.sub(r"[\W_]", "", cell.lower()) for cell in cells]


def _find_header(file: Path, lines: Iterator[tuple[int, str]]) -> tuple[str, list[str]]:
    for _, line in lines:
        separator = max(",;\t|", key=line.count)
        words = _words(_cells(line, separator))
        columns = {_COLUMN_BY_SPELLING.get(word) for word in words}
        if {"ways", "mpki"} <= columns or {"ways", "misses", "instructions"} <= columns:
            return separator, words
    raise InputError(
        f"{file}: no header names the columns ways and mpki (or ways, llc_misses and instructions)"
    )


def _row(cells: dict[str, str], place: str) -> Row:
    row = {column: _number(column, cell, place) for column, cell in cells.items()}
    if row["ways"] not in range(1, _MOST_WAYS + 1):
        raise InputError(f"{place}: ways = {cells['ways']}: allowed: 1 to {_MOST_WAYS}")
    for rate, count in ("mpki", "misses"), ("rpki", "references"):
        if rate not in row and {count, "instructions"} <= row.keys():
            row[rate] = 1000 * row[count] / row["instructions"]
    for column, least, most in ("mpki", 0, 1000), ("rpki", 0, 1000), ("ipc", 0.001, 16):
        if not least <= row.get(column, least) <= most:
            raise InputError(f"{place}: {column} = {row[column]:g}: allowed: {least} to {most}")
    return row


def _number(column: str, cell: str, place: str) -> float:
    """A comma is a decimal one in a rate; a count has no fraction, so there it parts thousands."""
    text = cell.removesuffix("%") if column == "bandwidth" else cell
    is_rate = column in ("mpki", "rpki", "ipc")
    if not is_rate and re.fullmatch(r"\d{1,3}([,.]\d{3})+", text) and column != "ways":
        text = re.sub(r"\D", "", text)
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        number = -1
    if not isfinite(number) or number < 0 or (column == "instructions" and not number):
        raise InputError(f"{place}: {column} = {cell[:40]!r}: expected a positive number")
    return number
