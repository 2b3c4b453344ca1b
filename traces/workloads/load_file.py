"""Reading a service's load from a CSV, as monitoring and load-testing tools export it."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

from ...models import InputError
from ...models.parsing.text_table import Row, TextTable, find_table, read_lines, separator_of
from ...models.parsing.units import NS_PER_SECOND, parse_per_second
from .load_curve import MOST_LOAD, LoadCurve, parse_load
from .load_times import dated_ns, holds_numbers, numbered_ns, time_columns

_MOST_BYTES = 2**24
_THINGS = "(total)?(requests?|reqs?|quer(y|ies)|ops|operations|hits|calls|invocations)"
_QUANTITIES = {  # in order of preference
    "percent": r"(load|share|util|utili[sz]ation|)(%|pct|percent|percentage)",
    "load": r"load|share|util|utili[sz]ation",
    "rate": rf"({_THINGS})?rate(rps|qps|(req)?pers)?|[rqt]ps|ops|throughput"
    rf"|{_THINGS}(pers|(per)?sec(ond)?)",
    "rate a minute": rf"[rq]pm|{_THINGS}(per)?(min|minute)",
    "count": rf"{_THINGS}(count)?|count",
}


def read_loads(file: Path, peak_per_second: float) -> LoadCurve:
    return _read_loads(file, peak_per_second, file.stat().st_mtime_ns)


@lru_cache(maxsize=16)
def _read_loads(file: Path, peak_per_second: float, modified_ns: int) -> LoadCurve:
    table = _table(file)
    times, (column, quantity) = time_columns(table.columns), _quantities(table.columns)[0]
    counts = [column] if quantity == "count" else []
    rows = table.rows([column], counts)
    if not rows:
        raise InputError(f"{file}: it has no rows of time and load")
    if holds_numbers(rows, times):
        rows = table.rows([column, times[0]], counts)
        starts_ns = numbered_ns(rows, times[0])
    else:
        starts_ns = dated_ns(rows, times)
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
    if table := find_table(file, lines, lambda names: time_columns(names) and _quantities(names)):
        return table
    said = ((n, line) for n, line in enumerate(lines, 1) if line.strip() and line[0] != "#")
    number, first = next(said, (1, ""))
    if not first.strip(' "')[:1].isdigit():
        raise InputError(
            f"{file}:{number}: expected a header that names the column of times `time`, and the "
            "other `load` for a share of the service's rate, or `rate` for requests a second"
        )
    return TextTable(file, lines, 0, separator_of(first), ["time", "load"])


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
