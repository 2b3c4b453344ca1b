"""Reading a table of misses and IPC for each number of ways."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from unicodedata import normalize

from ...models import InputError
from ...models.counters import ratio
from ...models.errors import suggest
from ...models.parsing.text_table import Row, find_table, read_lines
from ...models.parsing.units import MIB, SMALL_PAGE_BYTES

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
    "page_bytes": ("pagebytes",),
    "bandwidth": ("bandwidthpercent", "bandwidth"),
}
_COUNTS = "misses", "references", "instructions", "way_bytes", "page_bytes"
_RANGES = {"mpki": (0, 1000), "rpki": (0, 1000), "ipc": (0.001, 16), "way_bytes": (4096, 2**30)}

Point = dict[str, float]


@dataclass(frozen=True)
class MeasuredCurve:
    """Misses and references are LLC ones, for each thousand instructions."""

    ways: tuple[int, ...]
    mpki: tuple[float, ...]
    ipc: tuple[float, ...] | None = None
    rpki: float | None = None
    way_bytes: int | None = None
    page_bytes: int = SMALL_PAGE_BYTES

    @property
    def has_huge_pages(self) -> bool:
        return self.page_bytes >= 2 * MIB


def programs_in(file: Path) -> list[str]:
    return list(_read_rows(file)[0])


def read_curve(file: Path, program: str | None) -> MeasuredCurve:
    """Repeated rows are averaged. Of a table over MBA settings too, the highest one counts."""
    by_program, is_pbbcache = _read_rows(file)
    if not by_program:
        raise InputError(f"{file}: there are no rows below the header")
    if program is None and len(by_program) > 1:
        raise InputError(f"{file}: it holds several programs; choose one: {', '.join(by_program)}")
    alike = (name for name in by_program if program is None or _plain(name) == _plain(program))
    chosen = next(alike, str(program))
    if chosen not in by_program:
        raise InputError(f"{file}: there is no program {program}; {suggest(chosen, by_program)}")
    rows = _least_throttled(by_program[chosen])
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
        page_bytes=int(rows[0].get("page_bytes", SMALL_PAGE_BYTES)),
    )


def _least_throttled(rows: list[Point]) -> list[Point]:
    """All of them if `bandwidth` is no setting of MBA, but the traffic that was measured."""
    most = max(row.get("bandwidth", 0) for row in rows)
    top = [row for row in rows if row.get("bandwidth", 0) == most]
    top_ways = {row["ways"] for row in top}
    is_repeated = any(row["ways"] in top_ways and row["bandwidth"] < most for row in rows if most)
    return top if is_repeated and len(top_ways) > 1 else rows


def _read_rows(file: Path) -> tuple[dict[str, list[Point]], bool]:
    table = find_table(file, read_lines(file, _MOST_BYTES), _is_header)
    if not table:
        raise InputError(
            f"{file}: no header names the columns ways and mpki "
            "(or ways, llc_misses and instructions)"
        )
    columns = _known(table.columns)
    program = columns.pop("program", None)
    by_program = defaultdict(list)
    spellings: dict[str, str] = {}
    counts = [name for quantity, name in columns.items() if quantity in _COUNTS]
    for row in table.rows(columns.values(), counts):
        name = row.cells[program] if program else ""
        by_program[spellings.setdefault(_plain(name), name)].append(_point(row, columns))
    return by_program, {"bench", "nrways"} <= set(table.columns)


def _plain(name: str) -> str:
    return normalize("NFKC", name).casefold().rstrip(".")


def _known(header: list[str]) -> dict[str, str]:
    """The header's name for each quantity that it has."""
    spelt = {
        quantity: next((name for name in spellings if name in header), "")
        for quantity, spellings in _SPELLINGS.items()
    }
    return {quantity: name for quantity, name in spelt.items() if name}


def _is_header(header: list[str]) -> bool:
    known = _known(header).keys()
    return {"ways", "mpki"} <= known or {"ways", "misses", "instructions"} <= known


def _point(row: Row, columns: dict[str, str]) -> Point:
    point = {quantity: row.number(name) for quantity, name in columns.items()}
    if point["ways"] not in range(1, _MOST_WAYS + 1):
        raise row.error(columns["ways"], f"allowed: 1 to {_MOST_WAYS}")
    for rate, count in ("mpki", "misses"), ("rpki", "references"):
        if rate not in point and {count, "instructions"} <= point.keys():
            point[rate] = 1000 * ratio(point[count], point["instructions"])
    for quantity, (least, most) in _RANGES.items():
        if not least <= point.get(quantity, least) <= most:
            problem = f"{quantity} = {point[quantity]:g}: allowed: {least} to {most}"
            raise InputError(f"{row.place}: {problem}")
    return point
