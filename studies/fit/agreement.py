"""How closely a simulated scenario reproduces what was counted."""

from collections.abc import Iterator, Sequence
from math import isnan, nan
from statistics import fmean

from ...runs.summary import measured
from ...runs.summary_types import Record
from .observed import Counted, Point
from .run_input import Source

TOLERANCE = 0.1
MOST_ERROR = 2 * TOLERANCE  # in any counter, for a fit that advice may rest on
_FEW_A_SECOND = 2e5  # lines; an error in fewer is taken against this many
_FEW_AN_INSTRUCTION = 1e-4  # likewise; as misses, so many cost a program a few per cent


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
        for name in source.services if index == 0 else ():
            if p99 := source.known[name].p99:  # a tail is known less well than a count
                got_seconds = ours.tenants[name].p99_seconds
                figures.append((name, "p99_seconds", p99.seconds, got_seconds, 2 * p99.seconds))
        for socket in {real.tenants[name].socket for name in source.devices}:
            wanted, got = real.sockets[socket], ours.sockets[socket]
            figures += [
                (f"DDIO {socket}", "references", wanted.writes, got.writes, _FEW_A_SECOND),
                (f"DDIO {socket}", "misses", wanted.write_misses, got.write_misses, wanted.writes),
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


def _of_tenant(
    real: Counted, ours: Counted, is_program: bool, way_bytes: int
) -> Iterator[tuple[str, float, float, float]]:
    yield "ipc", real.ipc if is_program else nan, ours.ipc, 0.01
    few = max(_FEW_A_SECOND, _FEW_AN_INSTRUCTION * real.instructions if is_program else 0)
    yield "misses", real.misses, ours.misses, max(few, ours.references / 10)
    # What a silent program holds is left from earlier, and its references depend on its pages.
    if not (is_program and real.is_silent):
        yield "references", real.references, ours.references, few
        yield "occupancy_bytes", real.occupancy_bytes, ours.occupancy_bytes, 3 * way_bytes
