"""An account, with what the simulator made of it."""

from collections.abc import Sequence
from dataclasses import dataclass

from ...runs.summary_types import Record, Summary
from .accounts import Account
from .agreement import MOST_ERROR, misfit
from .observed import Point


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
    def badness(self) -> tuple[bool, float]:
        return self.worst_error > MOST_ERROR, misfit(self.rows)
