"""How far a tenant's shapes are from its counters, by the estimate, beside the other tenants."""

from collections.abc import Mapping, Sequence
from math import isnan

import numpy as np

from ...models.parsing.units import LINE_BYTES
from ...traces.workloads.profile_fit import Vector
from .estimate import WINDOWS_SECONDS, Surroundings, estimate_of
from .observed import Counted, Point
from .shapes import Shapes

Guess = Mapping[str, Shapes]
"""Each tenant's shape, or a few that are equally likely."""

_ANGLE_ERROR, _OCCUPANCY_ERROR = 0.035, 0.08  # of the estimate
_OCCUPANCY_FLOOR = 0.04  # of the LLC; stale lines blur anything smaller


class Evidence:
    """One tenant's counters at some points, and what the others then brought into its ways.

    Whoever has no shape in `others` is taken to stream its misses, and to keep what it hits.
    """

    def __init__(
        self,
        name: str,
        points: Sequence[Point],
        ages_seconds: Sequence[float],
        others: Guess,
        way_bytes: int,
    ) -> None:
        self._counts = [point.tenants[name] for point in points]
        self._surroundings = [
            Surroundings(
                _pressure_bytes(name, point, others, way_bytes),
                point.turnover_seconds(name, way_bytes),
                age_seconds,
            )
            for point, age_seconds in zip(points, ages_seconds, strict=True)
        ]

    def errors(self, shapes: Shapes) -> Vector:
        """Expected less counted, in the estimate's usual errors. They are by row, then point, then
        misses and occupancy, and NaN where that was not counted."""
        limits, errors = shapes.platform.limits(), []
        llc_bytes = limits.ways * limits.way_bytes
        for counted, others in zip(self._counts, self._surroundings, strict=True):
            known = counted.per_thousand(counted.references)
            references = shapes.references if isnan(known) else known + 0 * shapes.references
            ratios = counted.per_thousand(counted.misses) / np.maximum(references, 1e-9)
            ratios *= 1 if counted.is_settled else np.nan
            expected = _scaled(*estimate_of(shapes, counted).among(others), llc_bytes)
            errors.append(
                expected - _scaled(ratios, counted.occupancy_bytes + 0 * ratios, llc_bytes)
            )
        return np.stack(errors, axis=1)


def _scaled(miss_ratios: Vector, held_bytes: Vector, llc_bytes: int) -> Vector:
    """On scales where an error weighs the same anywhere: 1% and 3% misses are far apart. So are
    97% and 99%, but for the noise of two counters."""
    angles = np.arcsin(np.sqrt(np.clip(0.005 + 0.965 * miss_ratios, 0, 1)))
    held = np.log(held_bytes / llc_bytes + _OCCUPANCY_FLOOR)
    return np.column_stack([angles / _ANGLE_ERROR, held / _OCCUPANCY_ERROR])


def _pressure_bytes(name: str, point: Point, others: Guess, way_bytes: int) -> Vector:
    own, stream = point.tenants[name], LINE_BYTES * WINDOWS_SECONDS
    traffic = point.sockets[own.socket]
    sources = [(traffic.ddio_mask, np.nan_to_num(traffic.write_misses) * stream)] + [
        (each.mask, _brought_bytes(each, others.get(other)))
        for other, each in point.tenants.items()
        if other != name and each.socket == own.socket and each.mask & own.mask
    ]
    pressure: Vector = 0 * stream
    for mask, amounts in (each for each in sources if each[0]):
        shared_ways = (mask & own.mask).ways
        # However fast it fills them, it can take only the ways that it has.
        most_bytes = shared_ways * way_bytes if own.mask - mask else np.inf
        pressure += np.minimum(np.nan_to_num(shared_ways / mask.ways * amounts), most_bytes)
    return pressure


def _brought_bytes(counted: Counted, shapes: Shapes | None) -> Vector:
    if shapes:
        return estimate_of(shapes, counted).brought_bytes()
    hits = np.fmax(counted.references - counted.misses, 0)
    kept_bytes = np.nan_to_num(counted.occupancy_bytes * hits / max(hits + counted.misses, 1))
    stream = LINE_BYTES * WINDOWS_SECONDS
    brought: Vector = counted.misses * stream + np.minimum(hits * stream, kept_bytes)
    return brought
