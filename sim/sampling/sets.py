"""Which cache sets a default-mode run simulates."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...traces.workload import SetCounts

_SHARE_TOLERANCE = 0.02


@dataclass(frozen=True)
class SetSample:
    one_set_in: int = 1
    phase: int = 0  # which of the `one_set_in` equivalent samples

    def simulated(self, l2_sets: int) -> list[bool]:
        return [bool(each) for each in _phases(l2_sets, self.one_set_in) == self.phase]


def choose_sample(l2_sets: int, counted: Sequence[SetCounts], coarsest: int) -> SetSample:
    """The coarsest sample that keeps enough of every workload's lines, and its fair share."""
    one_set_in = 1 << coarsest.bit_length() - 1
    if not counted:
        return SetSample(one_set_in)
    counts = np.array([each.by_set for each in counted])
    totals = counts.sum(axis=1, keepdims=True)
    allowed = np.maximum(totals * _SHARE_TOLERANCE, [[each.slack_lines] for each in counted])
    while one_set_in > 1:
        kept = counts @ np.eye(one_set_in)[_phases(l2_sets, one_set_in)]  # by survey and phase
        error = abs(kept * one_set_in - totals) / allowed
        error[kept < [[each.least_kept] for each in counted]] = np.inf
        worst = error.max(axis=0)
        if worst.min() <= 1:
            return SetSample(one_set_in, int(worst.argmin()))
        one_set_in //= 2
    return SetSample()


def _phases(l2_sets: int, one_set_in: int) -> NDArray[np.intp]:
    """The XOR of a set number's digits in base `one_set_in`.

    Each phase then holds an equal share of every page and of every page colour, and of lines at
    any power-of-two stride up to a page.
    """
    sets, phases = np.arange(l2_sets), np.zeros(l2_sets, dtype=np.intp)
    while one_set_in > 1 and sets.any():
        phases ^= sets % one_set_in
        sets //= one_set_in
    return phases
