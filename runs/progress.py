"""How far each recording had got, so that it can be compared with the same work done alone."""

from collections.abc import Collection, Sequence
from math import isfinite

import numpy as np

from ..models.sample import Sample

Curve = Sequence[Sequence[float]]  # active seconds and operations, both since the run began

_MOST_POINTS = 256


class Progress:
    def __init__(self, tenants: Collection[str]) -> None:
        self._curves = {name: [[0.0, 0.0]] for name in tenants}
        self._samples, self._samples_per_point = 0, 1

    def add(self, sample: Sample) -> None:
        for name, curve in self._curves.items():
            if not self._samples % self._samples_per_point:
                curve.append([*curve[-1]])
            work = sample.work.get(name)
            if work and isfinite(work.active_seconds + work.operations):
                curve[-1] = [curve[-1][0] + work.active_seconds, curve[-1][1] + work.operations]
        self._samples += 1
        if self._samples == _MOST_POINTS * self._samples_per_point:
            self._curves = {name: curve[::2] for name, curve in self._curves.items()}
            self._samples_per_point *= 2

    def summary(self) -> dict[str, object]:
        curves = {name: list(curve) for name, curve in self._curves.items()}
        return {"progress": curves} if curves else {}


def seconds_between(curve: Curve, first: float, last: float, later_per_second: float) -> float:
    """That it took from one count of operations to another. Past its end it keeps a given rate."""
    seconds, operations = np.array(curve).T
    beyond = np.maximum(np.array([first, last]) - operations[-1], 0) / later_per_second
    start, end = np.interp([first, last], operations, seconds) + beyond
    return float(end - start)
