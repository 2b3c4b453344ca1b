"""The estimates of every allocation that a search has weighed, corrected by those that it ran."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ...runs.summary_types import Summary
from ...traces.workloads.profile_fit import Vector
from ..results import metrics
from .corrections import doubts, expected_errors, traits_of
from .estimate import Estimator
from .space import Candidate

Rows = NDArray[np.intp]

_HOPE, _LEAST_HOPE = 0.1, 0.003  # of the range of a tenant's slowdown, and of the slowdown


class CorrectedEstimate:
    """Each allocation has a row. The first is the present one, which `now` ran."""

    def __init__(self, estimator: Estimator, present: Candidate, now: Summary) -> None:
        self._estimator, self.runs = estimator, {present: now}
        self._rows = {present: 0}
        self._slowdowns, self.queue_risks, self.hidden_losses, self._traits = self._estimated(
            [present]
        )

    @property
    def candidates(self) -> list[Candidate]:
        return list(self._rows)

    def rows_of(self, candidates: Sequence[Candidate]) -> Rows:
        """It estimates those that are new."""
        if new := [each for each in dict.fromkeys(candidates) if each not in self._rows]:
            self._rows |= {each: row for row, each in enumerate(new, len(self._rows))}
            kept = self._slowdowns, self.queue_risks, self.hidden_losses, self._traits
            joined = map(np.concatenate, zip(kept, self._estimated(new), strict=True))
            self._slowdowns, self.queue_risks, self.hidden_losses, self._traits = joined
        return np.array([self._rows[each] for each in candidates])

    def slowdowns(self, rows: Rows, hopes: Vector | float = 0) -> Vector:
        """By row, account and tenant. Every account is taken to be as far off as the first."""
        seen, names = self.rows_of(list(self.runs)), self._estimator.names
        simulated = [[metrics.SLOWDOWN.of(run, n) for n in names] for run in self.runs.values()]
        errors = np.nan_to_num(np.log(np.array(simulated, float) / self._slowdowns[seen, 0]))
        expected = expected_errors(self._traits[rows], self._traits[seen], errors)
        corrected: Vector = self._slowdowns[rows] * np.exp(expected - hopes)[:, None]
        return corrected

    def hopes(self, tried: Rows) -> Vector:
        """By row and tenant, how much less the logarithm of a slowdown may well turn out to be."""
        ranges = np.ptp(np.log(self._slowdowns[:, 0]), axis=0)
        hopes: Vector = (_HOPE * ranges + _LEAST_HOPE) * doubts(self._traits, self._traits[tried])
        return hopes

    def _estimated(self, candidates: Sequence[Candidate]) -> tuple[Vector, ...]:
        slowdowns, queue_risks, hidden_losses, _ = self._estimator.estimate(candidates)
        traits = traits_of(self._estimator.spans(candidates), slowdowns[:, 0])
        return slowdowns, queue_risks, hidden_losses, traits
