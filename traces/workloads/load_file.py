"""Reading a service's load from a CSV, as monitoring and load-testing tools export it."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

from dateutil import parser

from ...models import Duration, InputError
from ...models.parsing.text_table import Row, TextTable, find_table, read_lines, separator_of
from ...models.parsing.units import NS_PER_SECOND, parse_per_second
from .load_curve import MOST_LOAD, LoadCurve, parse_load

_MOST_BYTES = 2**24
_UNITS_NS = {"ns": 1, "us": 10**3, "ms": 10**6, "s": 10**9, "min": 60 * 10**9, "h": 3600 * 10**9}
_TIME = re.compile(
    r"(?:time|timestamp|datetime|date|ts|t|elapsed(?:time)?|epoch|unixtime|starttime|)"
    r"(?:(?P<ns>ns)|(?P<us>us)|(?P<ms>ms|millis|milliseconds?)|(?P<s>s|secs?|seconds?)"
    r"|(?P<min>mins?|minutes?)|(?P<h>h|hours?)|utc|)"
)
_THINGS = "(total)?(requests?|reqs?|quer(y|ies)|ops|operations|hits|calls|invocations)"
_QUANTITIES = {  # in order of preference
    "percent": r"(load|share|util|utili[sz]ation|)(%|pct|percent|percentage)",
    "load": r"load|share|util|utili[sz]ation",
    "rate": rf"({_THINGS})?rate(rps|qps|(req)?pers)?|[rqt]ps|ops|throughput"
    rf"|{_THINGS}(pers|(per)?sec(ond)?)",
    "rate a minute": rf"[rq]pm|{_THINGS}(per)?(min|minute)",
    "count": rf"{_THINGS}(count)?|count",
}
_NUMBER = re.compile(r"[\d.,\s']+(e[-+]?\d\d?)?\s*([a-z\N{MICRO SIGN}]*)", re.IGNORECASE)
_DOTTED_DATE = re.compile(r"\d\d?\.\d\d?\.\d{4}")
_UNIX_SECONDS = range(10**9, 4 * 10**9)  # 2001 to 2096


def read_loads(file: Path, peak_per_second: float) -> LoadCurve:
    return _read_loads(file, peak_per_second, file.stat().st_mtime_ns)


@lru_cache(maxsize=16)
def _read_loads(file: Path, peak_per_second: float, modified_ns: int) -> LoadCurve:
    table = _table(file)
    times, (column, quantity) = _time_columns(table.columns), _quantities(table.columns)[0]
    counts = [column] if quantity == "count" else []
    rows = table.rows([column], counts)
    if not rows:
        raise InputError(f"{file}: it has no rows of time and load")
    first = rows[0].cells[times[0]]
    if _NUMBER.fullmatch(first) and not _DOTTED_DATE.match(first):
        rows = table.rows([column, times[0]], counts)
        starts_ns = _numbered_ns(rows, times[0])
    else:
        starts_ns = _dated_ns(rows, times)
    for row, (earlier, later) in zip(rows[1:], pairwise(starts_ns), strict=True):
        if later <= earlier:
            raise row.error(times[-1], "must be after the row before")
    gaps_ns = [later - earlier for earlier, later in pairwise(starts_ns)] or [NS_PER_SECOND]
    loads = (
        _load(row, column, quantity, peak_per_second, gap_ns)
        for row, gap_ns in zip(rows, [*gaps_ns, gaps_ns[-1]], strict=False)
    )
    return LoadCurve(tuple(each - starts_ns[0] for each in starts_ns), tuple(loads))


def _table(file: Path) -> TextTable:
    # A column's name loses its marks, and req/s must not turn into reqs.
    lines = [re.sub(r"/(?=[sm])", " per ", line) for line in read_lines(file, _MOST_BYTES)]
    if table := find_table(file, lines, lambda names: _time_columns(names) and _quantities(names)):
        return table
    said = ((n, line) for n, line in enumerate(lines, 1) if line.strip() and line[0] != "#")
    number, first = next(said, (1, ""))
    if not first.strip(' "')[:1].isdigit():
        raise InputError(
            f"{file}:{number}: expected a header that names the column of times `time`, and the "
            "other `load` for a share of the service's rate, or `rate` for requests a second"
        )
    return TextTable(file, lines, 0, separator_of(first), ["time", "load"])


def _time_columns(names: Sequence[str]) -> list[str]:
    if {"date", "time"} <= {*names}:
        return ["date", "time"]
    return [name for name in names if name and _TIME.fullmatch(name)][:1]


def _quantities(names: Sequence[str]) -> list[tuple[str, str]]:
    """The columns that could give the load, each with what it holds."""
    shapes = _QUANTITIES.items()
    return [(name, kind) for kind, shape in shapes for name in names if re.fullmatch(shape, name)]


def _load(row: Row, column: str, quantity: str, peak_per_second: float, gap_ns: int) -> float:
    cell = row.plain(column)
    try:
        if quantity in ("load", "percent"):
            return parse_load(f"{cell.removesuffix('%')}%" if quantity == "percent" else cell)
        seconds = {"rate": 1, "rate a minute": 60, "count": gap_ns / NS_PER_SECOND}[quantity]
        load = parse_per_second(cell) / seconds / peak_per_second
    except ValueError as error:
        raise row.error(column, str(error)) from None
    if not 0 <= load <= MOST_LOAD:
        raise row.error(column, f"allowed: 0 to {MOST_LOAD} times the service's rate")
    return load


def _numbered_ns(rows: Sequence[Row], column: str) -> list[int]:
    """In the cell's unit, or else the header's. Without either they are seconds, unless their
    size shows them to be Unix times in a smaller unit."""
    named = _TIME.fullmatch(column)
    unit_ns = _UNITS_NS[named.lastgroup] if named and named.lastgroup else None
    times_ns = []
    for row in rows:
        cell = row.plain(column)
        try:
            if not re.fullmatch(r"\d{1,19}(\.\d*)?([eE][-+]?\d\d?)?", cell):
                times_ns.append(int(Duration(cell)))
                continue
        except ValueError as error:
            raise row.error(column, str(error)) from None
        unix = (ns for ns in (10**6, 10**3, 1) if int(Decimal(cell)) * ns // 10**9 in _UNIX_SECONDS)
        unit_ns = unit_ns or next(unix, NS_PER_SECOND)
        times_ns.append(round(Decimal(cell) * unit_ns))
    return times_ns


def _dated_ns(rows: Sequence[Row], columns: Sequence[str]) -> list[int]:
    """Where day and month could be either way round, the rows must show which, or not depend on
    it."""
    texts = [" ".join(row.cells[column] for column in columns) for row in rows]
    is_slashed = bool(re.match(r"\d\d?[-/]\d", texts[0]))
    orders = (False, True) if is_slashed else (bool(_DOTTED_DATE.match(texts[0])),)
    readings = [_since_first_ns(rows, texts, columns[-1], day_first) for day_first in orders]
    rising = [each for each in readings if all(a < b for a, b in pairwise(each))] or readings[:1]
    # The parser swaps a day above 12 into place, so the wrong order shows as uneven steps.
    if any(re.match(r"(1[3-9]|[23]\d)\D|\d+\D(1[3-9]|[23]\d)\D", text) for text in texts):
        return min(rising, key=lambda each: each[-1])
    if rising[0] != rising[-1]:
        raise rows[0].error(columns[0], "its day and month could be swapped; write as 2025-03-11")
    return rising[0]


def _since_first_ns(
    rows: Sequence[Row], texts: Sequence[str], column: str, day_first: bool
) -> list[int]:
    moments: list[datetime] = []
    day = datetime(2000, 1, 1, tzinfo=UTC)  # for times of day, which may pass midnight
    for row, text in zip(rows, texts, strict=True):
        try:
            moment = parser.parse(
                text, dayfirst=day_first, default=day, tzinfos=lambda _, s: s or 0
            )
            is_next_day = moments and moments[-1] - moment > timedelta(hours=12)
        except (ValueError, OverflowError):
            raise row.error(column, "expected seconds, or such as 2025-03-11 09:00:00") from None
        if is_next_day and re.match(r"\d\d?:", text):
            day, moment = day + timedelta(days=1), moment + timedelta(days=1)
        moments.append(moment)
    return [(each - moments[0]) // timedelta(microseconds=1) * 1000 for each in moments]
