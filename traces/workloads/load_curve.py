"""How a service's load varies with time: a day's rise and fall, or the rows of a file."""

import csv
import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import lru_cache
from math import cos, inf, tau
from pathlib import Path

from ...models import Duration, InputError
from ...models.parsing.units import parse_per_second

MOST_LOAD = 10
_STEPS_PER_DAY = 96
_MOST_BYTES = 2**24
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")  # but not a spreadsheet's #DIV/0!
_THOUSANDS_POINTS = re.compile(r"[1-9]\d{0,2}(\.\d{3})+")
_TIME_WORDS = {"time", "seconds", "timeseconds", "times", "t"}
_LOAD_WORDS = {"load", "share"}
_RATE_WORDS = {"rate", "rps", "qps", "requestspersecond"}


@dataclass(frozen=True)
class LoadCurve:
    """Each load, a share of the peak rate, holds from its start to the next one's."""

    starts_ns: tuple[int, ...]
    loads: tuple[float, ...]
    period_ns: int | None = None  # None: the last load stays

    def at(self, time_ns: int) -> tuple[float, float]:
        """The load, and the nanoseconds until it next changes."""
        time_ns = time_ns % self.period_ns if self.period_ns else time_ns
        step = max(bisect_right(self.starts_ns, time_ns), 1)
        end_ns = self.starts_ns[step] if step < len(self.starts_ns) else self.period_ns or inf
        return self.loads[step - 1], end_ns - time_ns


def diurnal(day_ns: int, low: float, high: float) -> LoadCurve:
    """A cosine that starts at its lowest, in steps of a quarter of an hour."""
    steps = range(_STEPS_PER_DAY)
    return LoadCurve(
        tuple(day_ns * step // len(steps) for step in steps),
        tuple(low + (high - low) * (1 - cos(tau * step / len(steps))) / 2 for step in steps),
        day_ns,
    )


def parse_load(written: object) -> float:
    text = str(written).strip()
    try:
        load = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        raise ValueError("expected a share of the peak rate, such as 0.5 or 50%") from None
    if not 0 <= load <= MOST_LOAD:
        raise ValueError(f"is a share of the peak rate; allowed: 0 to {MOST_LOAD}, or such as 50%")
    return load


def read_loads(file: Path, peak_per_second: float) -> LoadCurve:
    return _read_loads(file, peak_per_second, file.stat().st_mtime_ns)


@lru_cache(maxsize=16)
def _read_loads(file: Path, peak_per_second: float, modified_ns: int) -> LoadCurve:
    rows = _rows(file)
    start, time_column, load_column, is_rate = _find_header(file, rows)
    header = rows[start - 1][1] if start else ["time", "load"]
    starts_ns: list[int] = []
    loads = []
    for number, cells in rows[start:]:
        if cells == header:
            continue
        if len(cells) <= max(time_column, load_column) or len(cells) > len(header):
            raise InputError(f"{file}:{number}: has {len(cells)} cells; expected {len(header)}")
        column = time_column
        try:
            time_ns = _parse_time(_with_decimal_point(cells[column]))
            if starts_ns and time_ns <= starts_ns[-1]:
                raise ValueError(f"must be after the row before, {Duration.from_ns(starts_ns[-1])}")
            column = load_column
            cell = _with_decimal_point(cells[column])
            load = parse_per_second(cell) / peak_per_second if is_rate else parse_load(cell)
            if not 0 <= load <= MOST_LOAD:
                raise ValueError(f"allowed: 0 to {MOST_LOAD} times the service's rate")
        except ValueError as error:
            shown = f"{header[column]} = {cells[column][:40]!r}"
            raise InputError(f"{file}:{number}: {shown}: {error}") from None
        starts_ns.append(time_ns)
        loads.append(load)
    if not loads:
        raise InputError(f"{file}: it has no rows of time and load")
    return LoadCurve(tuple(each - starts_ns[0] for each in starts_ns), tuple(loads))


def _rows(file: Path) -> list[tuple[int, list[str]]]:
    """Those that say something, with their line numbers."""
    if file.stat().st_size > _MOST_BYTES:
        raise InputError(f"{file}: larger than {_MOST_BYTES // 2**20} MiB, which is the limit")
    try:
        lines = file.read_text(encoding="utf-8-sig", errors="replace").split("\n")
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None
    rows = []
    for number, line in enumerate(lines, 1):
        if "\0" in line:
            raise InputError(f"{file}: it is not UTF-8 text; save it as CSV in UTF-8")
        separator = next((each for each in ";\t|," if each in line), " ")
        row = csv.reader([line[:10_000].strip(" ")], delimiter=separator, skipinitialspace=True)
        cells = [cell.strip() for cell in next(row, [])]
        while cells and not cells[-1]:
            cells.pop()
        if separator == ";" and (cell := next(filter(_THOUSANDS_POINTS.fullmatch, cells), None)):
            raise InputError(
                f"{file}:{number}: {cell!r}: between semicolons its point could part thousands or "
                "decimals; write it without one, or with a decimal comma"
            )
        if cells and not _COMMENT.match(cells[0]):
            rows.append((number, cells))
    return rows


def _find_header(file: Path, rows: list[tuple[int, list[str]]]) -> tuple[int, int, int, bool]:
    """The first row of data, the columns of time and load, and whether the load is a rate."""
    for index, (_, cells) in enumerate(rows):
        words = [re.sub(r"[\W_]", "", cell.lower()) for cell in cells]
        times = [column for column, word in enumerate(words) if word in _TIME_WORDS]
        loads = [column for column, word in enumerate(words) if word in _LOAD_WORDS | _RATE_WORDS]
        if times and loads:
            return index + 1, times[0], loads[0], words[loads[0]] in _RATE_WORDS
    if rows and not rows[0][1][0][:1].isdigit():
        raise InputError(f"{file}:{rows[0][0]}: expected the header time,load or time,rate")
    return 0, 0, 1, False


def _with_decimal_point(cell: str) -> str:
    if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+", cell):
        raise ValueError("its comma could part thousands or decimals; write it without one")
    return cell.replace(",", ".")


def _parse_time(cell: str) -> int:
    """Seconds, unless it has a unit. Only differences count, so these may be Unix times."""
    if re.fullmatch(r"\d{1,12}(\.\d*)?([eE][-+]?\d\d?)?", cell):
        return round(float(cell) * 10**6) * 1000
    return Duration(cell)
