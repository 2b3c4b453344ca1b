"""The times of a load file's rows, from numbers or dates as other tools write them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import pairwise

from dateutil import parser

from ...models import Duration, InputError
from ...models.parsing.text_table import Row
from ...models.parsing.units import NS_PER_SECOND

_UNITS_NS = {"ns": 1, "us": 10**3, "ms": 10**6, "s": 10**9, "min": 60 * 10**9, "h": 3600 * 10**9}
_TIME = re.compile(
    r"(?:time|timestamp|datetime|date|ts|t|elapsed(?:time)?|epoch|unixtime|starttime|)"
    r"(?:(?P<ns>ns)|(?P<us>us)|(?P<ms>ms|millis|milliseconds?)|(?P<s>s|secs?|seconds?)"
    r"|(?P<min>mins?|minutes?)|(?P<h>h|hours?)|utc|)"
)
_NUMBER = re.compile(r"[\d.,\s']+(e[-+]?\d\d?)?\s*([a-z\N{MICRO SIGN}]*)", re.IGNORECASE)
_DOTTED_DATE = re.compile(r"\d\d?\.\d\d?\.(\d{4}|\d\d,? +\d\d?:)")
_COMPACT_DATE = re.compile(r"20\d\d(0[1-9]|1[0-2])[0-3]\d(\d{4}|\d{6})?")
_LEAP_DAY = re.compile(
    r"feb[a-z ./-]*29|\b29[th ./-]*feb|\b0?2[./-]29\b|\b29[./-]0?2\b", re.IGNORECASE
)
_UNIX_SECONDS = range(10**9, 4 * 10**9)  # 2001 to 2096
_SPREADSHEET_DAYS = range(36_526, 73_051)  # 2000 to 2099


def time_columns(names: Sequence[str]) -> list[str]:
    if {"date", "time"} <= {*names}:
        return ["date", "time"]
    return [name for name in names if name and _TIME.fullmatch(name)][:1]


def holds_numbers(rows: Sequence[Row], columns: Sequence[str]) -> bool:
    """Or else they hold dates or times of day."""
    cells = [row.cells[columns[0]] for row in rows]
    is_compact = not _unit_ns(columns[0]) and all(map(_COMPACT_DATE.fullmatch, cells))
    is_dotted = _DOTTED_DATE.match(" ".join(rows[0].cells[column] for column in columns))
    return bool(_NUMBER.fullmatch(cells[0]) and not (is_dotted or is_compact))


def numbered_ns(rows: Sequence[Row], column: str) -> list[int]:
    """In the cell's unit, or else the header's. Without either they are seconds, unless their
    size shows them to be Unix times in a smaller unit."""
    unit_ns, times_ns = _unit_ns(column), []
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
    if unit_ns and not _unit_ns(column) and _may_be_days(times_ns, column):
        problem = "could be a spreadsheet's number for a date; save it as 2025-03-11 09:00:00"
        raise rows[0].error(column, f"{problem}, or name the column `time (s)`")
    return times_ns


def _unit_ns(column: str) -> int | None:
    named = _TIME.fullmatch(column)
    return _UNITS_NS[named.lastgroup] if named and named.lastgroup else None


def _may_be_days(times_ns: Sequence[int], column: str) -> bool:
    is_close = any(later - earlier < NS_PER_SECOND for earlier, later in pairwise(times_ns))
    return times_ns[0] // NS_PER_SECOND in _SPREADSHEET_DAYS and (is_close or "date" in column)


def dated_ns(rows: Sequence[Row], columns: Sequence[str]) -> list[int]:
    """Where day and month could be either way round, the rows must show which, or not depend on
    it."""
    texts = [_plain(" ".join(row.cells[column] for column in columns)) for row in rows]
    is_slashed = bool(re.match(r"\d\d?[-/]\d", texts[0]))
    orders = (False, True) if is_slashed else (bool(_DOTTED_DATE.match(texts[0])),)
    readings = [_since_first_ns(rows, texts, columns[-1], day_first=each) for each in orders]
    if all(re.match(r"[1-9]\d([-/]\d\d){2}\b", text) for text in texts):
        with suppress(InputError):
            readings.append(_since_first_ns(rows, texts, columns[-1], year_first=True))
    rising = [each for each in readings if all(a < b for a, b in pairwise(each))] or readings[:1]
    # The parser swaps a day above 12 into place, so the wrong order shows as uneven steps.
    if any(re.match(r"(1[3-9]|[23]\d)\D|\d+\D(1[3-9]|[23]\d)\D", text) for text in texts):
        return min(rising, key=lambda each: each[-1])
    if any(each != rising[0] for each in rising):
        raise rows[0].error(columns[0], "its day and month could be swapped; write as 2025-03-11")
    return rising[0]


def _plain(text: str) -> str:
    """The parser takes GMT+1 for an hour behind, as POSIX does, and 12:30.5 for half past noon."""
    text = re.sub(r"(GMT|UTC)(?=[-+]\d)", "", text)
    return f"00:{text}" if re.fullmatch(r"\d\d?:\d\d[.,]\d+", text) else text


def _since_first_ns(
    rows: Sequence[Row],
    texts: Sequence[str],
    column: str,
    day_first: bool = False,
    year_first: bool = False,
) -> list[int]:
    moments: list[datetime] = []
    zones: set[str] = set()  # that have only a name, which may stand for several offsets

    def offset_seconds(zone: str | None, given_seconds: int | None) -> int:
        if zone and not given_seconds:
            zones.add(zone)
        return given_seconds or 0

    # For dates with no year, and for times of day, which may pass midnight. Both years start
    # on a Saturday.
    day = datetime(2000 if any(map(_LEAP_DAY.search, texts)) else 2005, 1, 1, tzinfo=UTC)
    order = parser.parserinfo(dayfirst=day_first, yearfirst=year_first)
    for row, text in zip(rows, texts, strict=True):
        try:
            moment = parser.parse(text, order, default=day, tzinfos=offset_seconds)
            is_next_day = moments and moments[-1] - moment > timedelta(hours=12)
        except (ValueError, OverflowError):
            raise row.error(column, "expected seconds, or such as 2025-03-11 09:00:00") from None
        if len(zones) > 1:
            raise row.error(column, "its time zone changes; write offsets, such as +02:00")
        if is_next_day and re.match(r"\d\d?:", text):
            day, moment = day + timedelta(days=1), moment + timedelta(days=1)
        moments.append(moment)
    return [(each - moments[0]) // timedelta(microseconds=1) * 1000 for each in moments]
