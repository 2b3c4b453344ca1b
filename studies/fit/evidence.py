"""How far a tenant's shapes are from its counters, by the estimate, beside the other tenants."""

from collections.abc import Sequence
from math import isnan

import numpy as np

from ...models.platform import Platform
from ...traces.workloads.profile_fit import Vector
from .estimate import estimate_of
from .observed import Point
from .pressure import surroundings_of
from .shapes import Guess, Shapes

_ANGLE_ERROR, _OCCUPANCY_ERROR = 0.035, 0.08  # of the estimate
_OCCUPANCY_FLOOR = 0.04  # of the LLC; stale lines blur anything smaller


class Evidence:
    """One tenant's counters at some points, and what the others then brought into its ways."""

    def __init__(
        self,
        name: str,
        points: Sequence[Point],
        ages_seconds: Sequence[float],
        others: Guess,
        platform: Platform,
    ) -> None:
        self._counts = [point.tenants[name] for point in points]
        self._surroundings = [
            surroundings_of(name, point, age_seconds, others, platform)
            for point, age_seconds in zip(points, ages_seconds, strict=True)
        ]

    def errors(self, shapes: Shapes) -> Vector:
        """Expected less counted, in the estimate's usual errors. They are by row, then point, then
        misses and occupancy, and NaN where that was not counted."""
        limits, errors = shapes.platform.limits(), []
        llc_bytes = limits.ways * limits.way_bytes
        for counted, around in zip(self._counts, self._surroundings, strict=True):
            known = counted.per_thousand(counted.references)
            references = shapes.references if isnan(known) else known + 0 * shapes.references
            ratios = counted.per_thousand(counted.misses) / np.maximum(references, 1e-9)
            ratios *= 1 if counted.is_settled else np.nan
            expected = _scaled(*estimate_of(shapes, counted, around).misses_and_bytes(), llc_bytes)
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
