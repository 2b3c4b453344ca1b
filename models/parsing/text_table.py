"""Tables of numbers as tools print them and spreadsheets save them."""

import csv
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from math import isfinite
from pathlib import Path

from ..errors import InputError
from .units import MIB

_LONGEST_LINE = 100_000  # below the csv module's limit on a cell
_MOST_BANNER_LINES = 1000
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")  # a spreadsheet's error values are none
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,])\d{3}(\1\d{3})*")  # as thousands would be
_MARKED = re.compile(r"[\d.,]*([.,])\d+(e[-+]?\d+)?", re.IGNORECASE)
_OTHER_MARK = {".": ",", ",": "."}


def read_lines(file: Path, most_bytes: int) -> list[str]:
    try:
        with file.open(encoding="utf-8-sig") as stream:
            # In pieces, since one read sets aside all that it is asked for.
            pieces = 0 if file.stat().st_size > most_bytes else -(-most_bytes // MIB)
            text = "".join(islice(iter(lambda: stream.read(MIB), ""), pieces))
            if stream.read(1):
                raise InputError(f"{file}: larger than {most_bytes // MIB} MiB, which is the limit")
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(f"{file}: it is not UTF-8 text; unpack it, or save it as UTF-8")
    if not text.strip():
        raise InputError(f"{file}: the file is empty")
    return text.split("\n")


@dataclass(frozen=True)
class Row:
    place: str
    cells: dict[str, str]
    decimal_mark: str  # of its file; empty if no number there shows which it is

    def plain(self, column: str) -> str:
        """The cell with a decimal point, and with no marks between thousands."""
        number, rest = _split_unit(self.cells[column])
        if not re.search("[.,]", number):
            return number + rest
        if not self.decimal_mark:
            problem = "its mark could part thousands or decimals, and no other number shows which"
            raise self.error(column, f"{problem}; write it with none, or with more decimals")
        whole, mark, fraction = number.partition(self.decimal_mark)
        if _OTHER_MARK[self.decimal_mark] in whole and not _GROUPED.fullmatch(whole):
            raise self.error(column, f"other numbers have {self.decimal_mark!r} before decimals")
        return re.sub("[.,]", "", whole) + (mark and ".") + fraction + rest

    def number(self, column: str) -> float:
        text = self.plain(column).removesuffix("%")
        with suppress(ValueError):
            if isfinite(number := float(text)) and number >= 0:
                return number
        raise self.error(column, "expected a number, 0 or more")

    def error(self, column: str, problem: str) -> InputError:
        return InputError(f"{self.place}: {column} = {self.cells[column][:40]!r}: {problem}")


@dataclass(frozen=True)
class TextTable:
    """Columns are named in lower case, by their letters, digits and percent signs alone."""

    file: Path
    lines: Sequence[str]
    header_line: int
    separator: str
    columns: list[str]

    def rows(
        self,
        numeric: Collection[str],
        counts: Collection[str] = (),
        is_remark: Callable[[str], object] = lambda line: False,
        mend: Callable[[list[str]], list[str]] = lambda cells: cells,
    ) -> list[Row]:
        """Without blank rows, comments and repeats of the header. The `numeric` columns decide the
        decimal mark, and so do the `counts`, which have no fractions."""
        found = {}
        for number, line in enumerate(self.lines[self.header_line :], self.header_line + 1):
            cells, place = cells_of(line, self.separator), f"{self.file}:{number}"
            if not any(cells) or _COMMENT.match(cells[0]) or is_remark(line):
                continue
            if names_of(cells[:1]) == self.columns[:1] and names_of(cells) == self.columns:
                continue
            cells = mend(cells)
            if len(cells) < len(self.columns) or any(cells[len(self.columns) :]):
                raise InputError(
                    f"{place}: has {len(cells)} cells, and the header {len(self.columns)}"
                )
            found[place] = dict(zip(self.columns, cells, strict=False))
        numbers = (
            (_split_unit(cells[column])[0], column in counts)
            for cells in found.values()
            for column in (*numeric, *counts)
            if column in cells
        )
        mark = _decimal_mark(numbers, self.separator)
        return [Row(place, cells, mark) for place, cells in found.items()]


def _split_unit(cell: str) -> tuple[str, str]:
    """A number, without blanks or apostrophes between its thousands, and what follows it."""
    cell = re.sub(r"(?<=\d)[\s'\N{RIGHT SINGLE QUOTATION MARK}](?=\d{3}(?!\d))", "", cell)
    found = re.match(r"[\d.,]*(e[-+]?\d+)?", cell, re.IGNORECASE)
    return (found[0], cell[found.end() :]) if found else ("", cell)


def _decimal_mark(numbers: Iterable[tuple[str, bool]], separator: str) -> str:
    """The first number that can be read only one way decides. Each comes with whether it is
    whole. With none, only a file of semicolons or of `1,234` leaves room for doubt."""
    doubtful = set()
    for number, is_whole in numbers:
        if not (marked := _MARKED.fullmatch(number)):
            continue
        if not (grouped := _GROUPED.fullmatch(number)):
            return marked[1]
        if grouped[2] or is_whole:
            return _OTHER_MARK[marked[1]]
        doubtful.add(marked[1])
    return "." if "," not in doubtful and separator != ";" else ""


def find_table(
    file: Path, lines: Sequence[str], is_header: Callable[[list[str]], object]
) -> TextTable | None:
    for number, line in enumerate(lines[:_MOST_BANNER_LINES], 1):
        separator = separator_of(line)
        columns = names_of(cells_of(line, separator))
        if is_header(columns) and (separator != " " or heads_rows(lines[number:], len(columns))):
            if twice := {name for name in columns if name and columns.count(name) > 1}:
                raise InputError(f"{file}:{number}: two columns are called {min(twice)}")
            return TextTable(file, lines, number, separator, columns)
    return None


def heads_rows(lines: Sequence[str], columns: int) -> bool:
    """Words between blanks may be a sentence that happens to hold the names."""
    cells = next((line.split() for line in lines if line.strip() and not _COMMENT.match(line)), [])
    return len(cells) == columns and any(
        re.fullmatch(r"\d.*|[\da-fA-F]{4,}", each) for each in cells
    )


def separator_of(line: str) -> str:
    """A comma comes last, since it may be a decimal one."""
    unquoted = re.sub(r'"[^"]*"', "x", line).strip(" \r")
    return next((each for each in "\t;|, " if each in unquoted), ",")


def cells_of(line: str, separator: str) -> list[str]:
    line = line[:_LONGEST_LINE].replace("\r", "").strip(" ")
    rows = csv.reader([line], delimiter=separator, skipinitialspace=True)
    return [cell.strip() for cell in next(rows, [])]


def names_of(cells: Iterable[str]) -> list[str]:
    """Spreadsheets pad a row with empty cells."""
    names = [re.sub(r"[^\w%]|_", "", cell.lower()) for cell in cells]
    while names and not names[-1]:
        names.pop()
    return names
