"""How closely a simulated scenario reproduces what was counted."""

from collections.abc import Iterator, Sequence
from math import isnan, nan
from statistics import fmean

from ...models.counters import PERCENTILES
from ...runs.summary import measured
from ...runs.summary_types import Record
from .observed import Counted, Point
from .run_input import Source

TOLERANCE = 0.1
MOST_ERROR = 2 * TOLERANCE  # in any counter, for a fit that advice may rest on
_FEW_A_SECOND = 2e5  # lines; an error in fewer is taken against this many
_FEW_AN_INSTRUCTION = 1e-4  # likewise; as misses, so many cost a program a few per cent
_LITTLE_TRAFFIC = 5e9  # likewise, in bytes a second
_FEW_DROPS = 0.25  # likewise, as a share of the packets
_LATENCY_LEEWAY = 2  # since a latency is known less well than a count


def comparisons(source: Source, simulated: Sequence[Point]) -> list[Record]:
    """A row for each allocation, subject and figure that was both measured and simulated.

    An error is a share of the measured figure, or of a floor where that is too small to matter.
    """
    limits = source.platform.limits()
    rows = []
    for index, (real, ours) in enumerate(zip(source.points, simulated, strict=True)):
        figures = [
            (name, *each)
            for name, counted in real.tenants.items()
            if counted.is_settled
            for each in _of_tenant(
                counted, ours.tenants[name], name in source.programs, limits.way_bytes
            )
        ]
        figures += _of_queues(source, ours) if index == 0 else ()
        for socket in {each.socket for n, each in source.wirings.items() if n in source.devices}:
            wanted, got = real.sockets[socket], ours.sockets[socket]
            writes = max(wanted.writes, _FEW_A_SECOND)
            figures += [
                (f"DDIO {socket}", "references", wanted.writes, got.writes, _FEW_A_SECOND),
                (f"DDIO {socket}", "misses", wanted.write_misses, got.write_misses, writes),
            ]
        rows += [
            {
                "allocation": index,
                "subject": subject,
                "figure": figure,
                "measured": wanted,
                "simulated": measured(got),
                "error": (got - wanted) / max(wanted, floor),
            }
            for subject, figure, wanted, got, floor in figures
            if not isnan(wanted + got)
        ]
    return rows


def misfit(rows: Sequence[Record]) -> float:
    return fmean(row["error"] ** 2 for row in rows)


def percentile_of(row: Record) -> str | None:
    """Its name, if the row is of a latency."""
    return next((key for key in PERCENTILES if row["figure"] == f"{key}_seconds"), None)


def _of_queues(source: Source, ours: Point) -> Iterator[tuple[str, str, float, float, float]]:
    for name in source.services:
        got = ours.tenants[name].latencies_seconds
        for key, seconds in source.known[name].fitted_latencies_seconds.items():
            yield name, f"{key}_seconds", seconds, got[key], _LATENCY_LEEWAY * seconds
    for name in source.devices:
        if (real := source.main.tenants[name]).packets > 0:
            yield name, "drops", real.drops, ours.tenants[name].drops, _FEW_DROPS * real.packets


def _of_tenant(
    real: Counted, ours: Counted, is_program: bool, way_bytes: int
) -> Iterator[tuple[str, float, float, float]]:
    yield "ipc", real.ipc if is_program else nan, ours.ipc, 0.01
    few = max(_FEW_A_SECOND, _FEW_AN_INSTRUCTION * real.instructions if is_program else 0)
    yield "misses", real.misses, ours.misses, max(few, ours.references / 10)
    if real.uncached_lines:  # other traffic follows from its misses
        yield "memory_bytes", real.memory_bytes, ours.memory_bytes, _LITTLE_TRAFFIC
    # What a silent program holds is left from earlier, and its references depend on its pages.
    if not (is_program and real.is_silent):
        yield "references", real.references, ours.references, few
        yield "occupancy_bytes", real.occupancy_bytes, ours.occupancy_bytes, 3 * way_bytes
