"""How far each recording had got, so that it can be compared with the same work done alone.

A recording starts a new play whenever an event changes it. Operations count from there.
"""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from math import isfinite
from typing import NamedTuple

import numpy as np

from ..models.sample import Sample

Curve = Sequence[Sequence[float]]  # active seconds and operations, both since the play began

_MOST_POINTS = 256


class Span(NamedTuple):
    """A stretch of a recording's work."""

    play: int
    first: float  # operations
    last: float


class _Play:
    def __init__(self) -> None:
        self.curve = [[0.0, 0.0]]
        self._samples, self._samples_per_point = 0, 1

    def add(self, seconds: float, operations: float) -> None:
        if not self._samples % self._samples_per_point:
            self.curve.append(self.curve[-1])
        self.curve[-1] = [self.curve[-1][0] + seconds, self.curve[-1][1] + operations]
        self._samples += 1
        if self._samples == _MOST_POINTS * self._samples_per_point:
            self.curve = self.curve[::2]
            self._samples_per_point *= 2


class Progress:
    def __init__(self, starts_ns: Mapping[str, Sequence[int]]) -> None:
        """It is given the start of each play, by tenant."""
        self._starts_ns = starts_ns
        self._plays = {name: [_Play() for _ in each] for name, each in starts_ns.items()}

    def add(self, sample: Sample, from_ns: int) -> Iterator[tuple[str, Span]]:
        """Yields the work that each did in the sample."""
        for name, plays in self._plays.items():
            work = sample.work.get(name)
            if work and work.operations and isfinite(work.active_seconds + work.operations):
                number = bisect_right(self._starts_ns[name], from_ns + sample.elapsed_ns // 2) - 1
                first = (play := plays[number]).curve[-1][1]
                play.add(work.active_seconds, work.operations)
                yield name, Span(number, first, play.curve[-1][1])

    def summary(self) -> dict[str, object]:
        curves = {name: [list(play.curve) for play in each] for name, each in self._plays.items()}
        return {"progress": curves} if curves else {}


def extend(spans: list[Span], later: Span) -> None:
    if spans and (spans[-1].play, spans[-1].last) == (later.play, later.first):
        later = later._replace(first=spans.pop().first)
    spans.append(later)


def seconds_for(
    spans: Sequence[Sequence[float]], curves: Sequence[Curve], later_per_second: float | None
) -> float:
    """That this work took. Past a curve's end it keeps the given rate, or else its mean one."""
    table, total = np.array(spans), 0.0
    for number, curve in enumerate(curves):
        seconds, operations = np.array(curve).T
        if (ends := table[table[:, 0] == number, 1:]).size and operations[-1]:
            per_second = later_per_second or operations[-1] / seconds[-1]
            beyond = np.maximum(ends - operations[-1], 0) / per_second
            total += np.diff(np.interp(ends, operations, seconds) + beyond).sum()
    return float(total)
