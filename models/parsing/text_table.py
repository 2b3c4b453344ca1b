"""Tables of numbers as tools print them and spreadsheets save them."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import isfinite
from pathlib import Path

from ..errors import InputError
from .units import MIB

_LONGEST_LINE = 100_000  # below the csv module's limit on a cell
_MOST_BANNER_LINES = 1000
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")  # a spreadsheet's error values are none


def read_lines(file: Path, most_bytes: int) -> list[str]:
    try:
        if file.stat().st_size > most_bytes:
            raise InputError(f"{file}: larger than {most_bytes // MIB} MiB, which is the limit")
        with file.open(encoding="utf-8-sig", errors="replace") as stream:
            text = stream.read(most_bytes)
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None
    if "\0" in text:
        raise InputError(f"{file}: it is not UTF-8 text; unpack it, or save it as CSV in UTF-8")
    if not text.strip():
        raise InputError(f"{file}: the file is empty")
    return text.split("\n")


@dataclass(frozen=True)
class Table:
    """Columns are named in lower case, by their letters, digits and percent signs alone."""

    file: Path
    lines: Sequence[str]
    header_line: int
    separator: str
    columns: list[str]

    def rows(self, is_remark: Callable[[str], object] = lambda line: False) -> Iterator["Row"]:
        """Without blank rows, comments and repeats of the header."""
        for number, line in enumerate(self.lines[self.header_line :], self.header_line + 1):
            cells, place = _cells(line, self.separator), f"{self.file}:{number}"
            if not any(cells) or _COMMENT.match(cells[0]) or is_remark(line):
                continue
            if _names(cells[:1]) == self.columns[:1] and _names(cells) == self.columns:
                continue
            if len(cells) < len(self.columns) or any(cells[len(self.columns) :]):
                raise InputError(
                    f"{place}: has {len(cells)} cells, and the header {len(self.columns)}"
                )
            yield Row(place, dict(zip(self.columns, cells, strict=False)))


@dataclass(frozen=True)
class Row:
    place: str
    cells: dict[str, str]

    def rate(self, column: str) -> float:
        """A comma is a decimal one, unless a point follows it."""
        text = self.cells[column].removesuffix("%")
        if re.fullmatch(r"\d{1,3}(,\d{3})+\.\d+|\d{1,3}(\.\d{3})+,\d+", text):
            text = re.sub(r"[,.](?=.*[,.])", "", text)
        return self._number(column, text.replace(",", "."))

    def count(self, column: str) -> float:
        """It has no fraction, so a mark before three digits parts thousands."""
        if re.fullmatch(r"[1-9]\d{0,2}([,.'\s]\d{3})+", self.cells[column]):
            return self._number(column, re.sub(r"\D", "", self.cells[column]))
        return self.rate(column)

    def error(self, column: str, problem: str) -> InputError:
        return InputError(f"{self.place}: {column} = {self.cells[column][:40]!r}: {problem}")

    def _number(self, column: str, text: str) -> float:
        try:
            if isfinite(number := float(text)) and number >= 0:
                return number
        except ValueError:
            pass
        raise self.error(column, "expected a number, 0 or more")


def find_table(
    file: Path, lines: Sequence[str], is_header: Callable[[list[str]], object]
) -> Table | None:
    for number, line in enumerate(lines[:_MOST_BANNER_LINES], 1):
        separator = max(",;\t|", key=line.count)
        if is_header(columns := _names(_cells(line, separator))):
            if twice := {name for name in columns if name and columns.count(name) > 1}:
                raise InputError(f"{file}:{number}: two columns are called {min(twice)}")
            return Table(file, lines, number, separator, columns)
    return None


def _cells(line: str, separator: str) -> list[str]:
    rows = csv.reader([line[:_LONGEST_LINE]], delimiter=separator, skipinitialspace=True)
    return [cell.strip() for cell in next(rows, [])]


def _names(cells: list[str]) -> list[str]:
    """Spreadsheets pad a row with empty cells."""
    names = [re.sub(r"[^\w%]|_", "", cell.lower()) for cell in cells]
    while names and not names[-1]:
        names.pop()
    return names
