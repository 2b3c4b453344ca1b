"""The reuse that a tenant may have, and a quick estimate of what each would do in a shared LLC.

The estimate only picks candidates. What is reported comes from the simulator.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import gammainc as chance_of_at_least

from ...models.platform import Platform
from ...traces.workloads.profile_fit import Vector, loops_with, through_l2
from .observed import Counted

WINDOWS_SECONDS = np.geomspace(1e-5, 3, 48)

_CANDIDATES = 2000
_SPANS = np.append(np.geomspace(1 / 32, 4, 16), 16)  # in LLCs; the last is a stream
_MOST_REFERENCES = 250  # for each thousand instructions
_NEGLIGIBLE_SHARE = 0.004
_SCALES = np.geomspace(1 / 3, 3, 41)
_STREAM_WEIGHTS = np.geomspace(1 / 2, 2, 9)


@dataclass(frozen=True)
class Shapes:
    """Each row is a candidate: of its LLC references, which share comes back after how much data.

    Spans count what leaves all the tenant's L2s in the meantime.
    """

    spans_bytes: Vector
    shares: Vector
    references: Vector  # by row, for each thousand instructions

    @classmethod
    def plausible(
        cls, llc_bytes: int, references: float, misses: float, chance: np.random.Generator
    ) -> Self:
        """One or two working sets, each used evenly, skewed or in a loop, and perhaps a stream."""
        count = _CANDIDATES
        edges = np.append(np.sqrt(_SPANS[:-2] * _SPANS[1:-1]), [1.15 * _SPANS[-2], np.inf])

        def working_set() -> Vector:
            size = np.exp(chance.uniform(np.log(1 / 32), np.log(6), (count, 1)))
            skew = chance.choice([0.15, 0.3, 0.6, 1, 1, 1, 8], (count, 1))
            shares: Vector = np.diff(np.minimum(edges / size, 1) ** skew, prepend=0)
            return shares

        def weight(*chances_of_none_some_all: float) -> Vector:
            kind = chance.choice(3, (count, 1), p=chances_of_none_some_all)
            return np.where(kind == 1, chance.random((count, 1)), kind / 2)

        second, stream = weight(0.6, 0.4, 0), weight(0.6, 0.3, 0.1)
        shares = (1 - stream) * ((1 - second) * working_set() + second * working_set())
        shares[:, -1:] += stream
        guessed = misses * np.maximum(np.exp(chance.uniform(-0.7, 4, count)), 1)
        rates = np.where(np.isnan(references), np.minimum(guessed, _MOST_REFERENCES), references)
        spans = np.tile(_SPANS * llc_bytes, (count, 1))
        return cls(spans, shares, np.clip(rates, max(misses, 0.01), 900))

    def row(self, index: int) -> Self:
        rows = slice(index, index + 1)
        return type(self)(self.spans_bytes[rows], self.shares[rows], self.references[rows])

    def mean(self, weights: Vector) -> Self:
        references = np.exp(weights @ np.log(self.references))
        return type(self)(self.spans_bytes[:1], (weights @ self.shares)[None], references[None])

    def neighbours(self) -> tuple[Self, Vector]:
        """The first row with its spans and its stream scaled, and how far each is from it."""
        scales, weights = (each.ravel() for each in np.meshgrid(_SCALES, _STREAM_WEIGHTS))
        spans = np.minimum(scales[:, None] * self.spans_bytes[0], self.spans_bytes[0, -1])
        spans[:, -1] = self.spans_bytes[0, -1]
        shares = np.tile(self.shares[0], (len(scales), 1))
        shares[:, -1] *= weights
        shares /= shares.sum(axis=1, keepdims=True)
        moved = type(self)(spans, shares, np.repeat(self.references[0], len(scales)))
        return moved, np.hypot(np.log(scales), np.log(weights))

    def on_one_core(self, cores: int, platform: Platform) -> tuple[Vector, Vector]:
        """Reuse distances in bytes, and accesses for each thousand instructions, L2 hits too."""
        distances = platform.l2.size_bytes + self.spans_bytes / cores
        rates = self.shares * self.references[:, None] / through_l2(distances, platform)[0]
        return distances, rates

    def loops(self, cores: int, platform: Platform) -> tuple[tuple[int, float], ...]:
        distances, rates = (each[0] for each in self.on_one_core(cores, platform))
        kept = np.where(self.shares[0] < _NEGLIGIBLE_SHARE, 0, rates)
        return loops_with(distances, kept * min(rates.sum(), 1000) / kept.sum())


class Estimate:
    """A line is gone once as many others as its mask has ways have entered its set.

    `pressure_bytes` is what other tenants bring into those ways within each of WINDOWS_SECONDS.
    """

    def __init__(self, shapes: Shapes, counted: Counted, platform: Platform) -> None:
        self._shares, self._ways = shapes.shares, counted.mask.ways
        self._way_bytes = platform.limits().way_bytes
        distances, rates = shapes.on_one_core(counted.cores, platform)
        flows = 64 * rates / 1000 * counted.instructions / counted.cores
        slower = np.maximum(np.cumsum(flows[:, ::-1], axis=1)[:, ::-1], 1e-9)
        periods = np.cumsum(np.diff(distances, prepend=0) / slower, axis=1)
        in_l2_bytes = 0 if platform.llc.inclusive else platform.l2.size_bytes
        in_l2_seconds = in_l2_bytes / slower[:, :1]
        self._waits_seconds = periods - in_l2_seconds
        self._own_bytes = counted.cores * (distances - in_l2_bytes)
        touched = [
            (flows * np.minimum(periods, window + in_l2_seconds)).sum(axis=1)
            for window in WINDOWS_SECONDS
        ]
        self.brought_bytes: Vector = counted.cores * (np.array(touched).T - in_l2_bytes)

    def miss_ratios(self, pressure_bytes: Vector) -> Vector:
        entered = self._own_bytes + np.interp(self._waits_seconds, WINDOWS_SECONDS, pressure_bytes)
        gone = chance_of_at_least(self._ways, entered / self._way_bytes)
        ratios: Vector = np.clip((self._shares * gone).sum(axis=1), 0, 1)
        return ratios

    def occupancies_bytes(self, pressure_bytes: Vector) -> Vector:
        """Its part of what has entered by the time that the ways are full."""
        capacity, entered = self._ways * self._way_bytes, self.brought_bytes + pressure_bytes
        full = (
            np.arange(len(entered)),
            np.minimum((entered < capacity).sum(1), entered.shape[1] - 1),
        )
        occupancies: Vector = self.brought_bytes[full] * np.minimum(capacity / entered[full], 1)
        return occupancies
