"""An account, with what the simulator made of it."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...runs.summary_types import Record, Summary
from .accounts import Account
from .agreement import MOST_ERROR, misfit
from .observed import Point

_NOISE_MISFIT = 0.015**2  # that even the true workloads leave


@dataclass(frozen=True)
class Tried:
    account: Account
    run: Summary  # under the usual allocation
    simulated: Sequence[Point]
    rows: Sequence[Record]

    def rows_of(self, name: str, *figures: str) -> list[Record]:
        return [row for row in self.rows if row["subject"] == name and row["figure"] in figures]

    @property
    def worst_error(self) -> float:
        return float(max(abs(row["error"]) for row in self.rows))

    @property
    def is_refused(self) -> bool:
        return self.worst_error > MOST_ERROR

    @property
    def badness(self) -> tuple[bool, float]:
        return self.is_refused, misfit(self.rows)

    @property
    def misfit_with_noise(self) -> float:
        """For ratios, since a fit that is closer than the noise is no better for it."""
        return misfit(self.rows) + _NOISE_MISFIT
