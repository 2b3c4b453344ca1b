"""Learning, in a run with very many changes, how soon after each it is safe to skip.

Most of the time that is simulated after a change goes to ruling out a drift that noise could hide.
An audit does that more strictly than usual, and notes how far off an early skip would have been.
While the audits show no bias, the other stretches skip as soon as no drift is seen.
"""

from collections import deque
from collections.abc import Mapping
from enum import Enum, auto

import numpy as np

from ..counts import Vector
from .drift import ALLOWED_ERRORS

LEAST_STRETCHES = 1000  # in a run, since with fewer the audits cost more than they save
_FEWEST_AUDITS, _LATEST_AUDITS = 12, 48  # of each owner
_USUAL_SHARE, _MOST_SHARE = 1 / 128, 1 / 32  # of stretches; the second is while they are in doubt
_GOLDEN_SHARE = 0.6180339887498949  # spreads the audits, whatever period the changes have


class Care(Enum):
    USUAL = auto()
    AUDIT = auto()
    TRUSTING = auto()


class Audits:
    """A stretch is the time between two changes."""

    def __init__(self, run_ns: float) -> None:
        self._run_ns = run_ns
        self._stretches = self._audits = self._elapsed_ns = 0
        self._last = Care.USUAL
        self._errors: dict[str, deque[Vector]] = {}  # by owner, and each by FIGURES
        self._bounds: dict[str, Vector] = {}

    @property
    def mean_stretch_ns(self) -> float:
        return self._elapsed_ns / max(self._stretches, 1)

    def care_for(self, owners: Mapping[str, int]) -> Care:
        """With which the next stretch is to be simulated."""
        if self._stretches < 8 or self.mean_stretch_ns * LEAST_STRETCHES > self._run_ns:
            return Care.USUAL
        if all(np.all(self._bounds.get(name, np.inf) <= ALLOWED_ERRORS) for name in owners):
            is_due = self._stretches * _GOLDEN_SHARE % 1 < _USUAL_SHARE
            return Care.AUDIT if is_due else Care.TRUSTING
        may_audit = self._audits < _LATEST_AUDITS + self._stretches * _MOST_SHARE
        if not may_audit:
            return Care.USUAL
        # An early skip leaves the caches behind for the next stretch, which an audit must see too.
        return Care.AUDIT if self._last is Care.TRUSTING else Care.TRUSTING

    def bias(self) -> Vector:
        """The most that trusting stretches are off, by FIGURES."""
        worst: Vector = np.max([0 * ALLOWED_ERRORS, *self._bounds.values()], axis=0)
        return worst

    def add_stretch(self, time_ns: int, care: Care) -> None:
        self._stretches += 1
        self._last = care
        self._audits += care is Care.AUDIT
        self._elapsed_ns += time_ns

    def add_errors(self, errors: Vector, owners: Mapping[str, int]) -> None:
        """Those of an early skip, by FIGURES and owner. Owners that have left are forgotten."""
        self._errors = {
            name: self._errors.get(name, deque(maxlen=_LATEST_AUDITS)) for name in owners
        }
        for name, owner in owners.items():
            self._errors[name].append(errors[:, owner])
        self._bounds = {
            name: abs(np.mean(own, axis=0)) + np.std(own, axis=0, ddof=1) / len(own) ** 0.5
            for name, own in self._errors.items()
            if len(own) >= _FEWEST_AUDITS
        }
