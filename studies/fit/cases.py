"""What one tenant may be, given its counters: many cases of its reuse and its pace together."""

import numpy as np

from ...traces.workloads.profile_fit import Vector
from .core_timing import Pace, Paces
from .shapes import Shapes

_DRAWS = 2000
_RANGE = 0.05, 0.95
_SPEEDUP_ERROR = 0.01  # of the estimate, even for a tenant that has nothing to gain


class Cases:
    """They are ordered by the speedup that the tenant would have alone."""

    def __init__(
        self,
        shapes: Shapes,
        miss_ratios_alone: Vector,
        paces: Paces,
        chance: np.random.Generator,
    ) -> None:
        self._shapes, self._paces = shapes, paces
        rows = chance.choice(len(miss_ratios_alone), _DRAWS)
        cells = chance.choice(len(paces.weights), _DRAWS, p=paces.weights)
        speedups = paces.speedups(cells, (miss_ratios_alone * shapes.references)[rows])
        order = np.argsort(speedups, kind="stable")
        self._rows, self._cells, self._speedups = rows[order], cells[order], speedups[order]

    def at(self, quantile: float) -> tuple[Shapes, Pace]:
        index = int(quantile * _DRAWS)
        return self._shapes.row(self._rows[index]), self._paces.case(self._cells[index])

    def speedups(self, fitted: float) -> dict[str, float]:
        """The range that holds the truth nine times in ten, and the simulator's `fitted` figure."""
        low, high = np.quantile(self._speedups, _RANGE)
        least = low / (1 + _SPEEDUP_ERROR)
        most = high * (1 + _SPEEDUP_ERROR)
        return {
            "fitted": fitted,
            "least": float(min(least, fitted)),
            "most": float(max(most, fitted)),
        }
