"""Simulating a log's allocations in the order that it held them.

A new mask evicts nothing, so what is counted under it depends on the masks before it, and on how
long it has held. Even the true workloads disagree with a trial if each allocation starts cold.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np
import polars as pl

from ...backends.plan.timeline import Arrive, Change, Event, SetDdio, TenantPlan
from ...models.parsing.units import NS_PER_SECOND
from ...policies.baselines.fixed import written_share
from ...scenarios import Scenario
from ..reports.run_data import read_intervals
from .observed import Point
from .point_rows import point_of

_TURNOVERS = 6  # of each way; the second half of them is counted
_LEAST_WARMUPS, _MOST_WARMUPS = 2, 8
_NS_PER_MS = 1_000_000


class Replay:
    """The usual allocation warms the caches. Each other one is then held for as long as it was,
    or until its ways have turned over."""

    def __init__(self, points: Sequence[Point], warmup_ms: int, way_bytes: int) -> None:
        self._points, self._way_bytes = points, way_bytes
        self._order = sorted(range(1, len(points)), key=lambda n: points[n].began_seconds)
        lengths_ms = (_held_ms(points[index], warmup_ms, way_bytes) for index in self._order)
        self._changes_ns = [ms * _NS_PER_MS for ms in accumulate(lengths_ms, initial=warmup_ms)]

    def ages_seconds(self) -> list[float]:
        """By point, how long its allocation has held by the middle of what is counted."""
        stretches = zip(self._order, pairwise(self._changes_ns), strict=True)
        lengths_ns = [end - start for _, (start, end) in sorted(stretches)]
        ages_ns = 1.25 * self._changes_ns[0], *(0.75 * each for each in lengths_ns)
        return [each / NS_PER_SECOND for each in ages_ns]

    def scenario(self, usual: Scenario) -> Scenario:
        events, times_ns = usual.timeline.events, self._changes_ns
        return usual.retimed(
            (*events, *self._changes(events)),
            duration_ns=times_ns[-1],
            warmup_ns=times_ns[0],
            sample_ns=min(end - start for start, end in pairwise(times_ns)) // 4,
        )

    def points(self, folder: Path, clock_hz: float) -> list[Point]:
        """What a run of the scenario counted, for each of the log's points but the first."""
        rows, found = read_intervals(folder), {}
        ends_ns = (pl.col("time_seconds") * NS_PER_SECOND).round()
        for index, (start, end) in zip(self._order, pairwise(self._changes_ns), strict=True):
            counted = rows.filter(ends_ns.is_between((start + end) // 2, end, closed="right"))
            found[index] = self._without_leftovers(point_of(counted, clock_hz))
        return [found[index] for index in sorted(found)]

    def _without_leftovers(self, point: Point) -> Point:
        """A stream takes back its lines from ways that it has lost, and that nobody fills, only
        when it comes round again. Until then, its occupancy says nothing of its new mask."""
        unknown = {
            name: replace(point.tenants[name], occupancy_bytes=np.nan, leftover_bytes=left_bytes)
            for name, left_bytes in point.overfull(self._way_bytes).items()
        }
        return replace(point, tenants={**point.tenants, **unknown})

    def _changes(self, first: Sequence[Event]) -> Iterator[Event]:
        plans = [event.plan for event in first if isinstance(event, Arrive)]
        for index, at_ns in zip(self._order, self._changes_ns, strict=False):
            point = self._points[index]
            yield SetDdio(at_ns, point.ddio_mask)
            yield from (Change(at_ns, _under(point, plan)) for plan in plans)


def _under(point: Point, plan: TenantPlan) -> TenantPlan:
    """Tenants with equal settings share a class, since there are few. A limit in GB/s is not
    shared with more than it was."""
    own, declared = point.tenants[plan.tenant.name], plan.tenant
    limited = declared.initial_most_bytes_per_second and (declared.group or declared.name)
    tenant = replace(
        declared,
        group=f"{limited or ''}{written_share(own.mask, own.bandwidth_percent)}",
        initial_mask=own.mask,
        initial_bandwidth_percent=own.bandwidth_percent,
    )
    return replace(plan, tenant=tenant)


def _held_ms(point: Point, warmup_ms: int, way_bytes: int) -> int:
    enough_ms = 1000 * _TURNOVERS * point.slowest_turnover_seconds(way_bytes)
    enough_ms = np.clip(enough_ms, _LEAST_WARMUPS * warmup_ms, _MOST_WARMUPS * warmup_ms)
    return max(round(min(1000 * point.held_seconds, enough_ms)), 1)
