"""The reuse that a tenant may have, and a quick estimate of what each would do in a shared LLC.

The estimate only picks candidates. What is reported comes from the simulator.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import gammainc as chance_of_at_least

from ...models.parsing.units import GIB
from ...models.platform import Platform
from ...traces.workloads.profile_fit import Vector, loops_with, through_l2
from ..search.cache_curves import store_misses
from .observed import Counted

WINDOWS_SECONDS = np.geomspace(1e-5, 3, 48)

_CANDIDATES = 4000
_SPANS = np.append(np.geomspace(1 / 32, 4, 20), 16)  # in LLCs; the last is a stream
_EDGES = np.append(np.sqrt(_SPANS[:-2] * _SPANS[1:-1]), [1.15 * _SPANS[-2], np.inf])
_SKEWS = 0.2, 0.4, 0.6, 1, 1, 1, 1, 16, 16  # 1 is even use, and the last are loops
_SECOND_SET, _STREAM = (0.75, 0.25, 0), (0.85, 0.1, 0.05)  # chances of none, some and all
_STORE_SIZES = np.geomspace(1 / 16, 32, 120)  # in LLCs
_MOST_STORE_BYTES = 16 * GIB
_EXPONENTS = 0, 0, 0, 0.3, 0.5, 0.7, 0.9, 0.99, 0.99, 1.1  # most often even, or as YCSB's
_MOST_REFERENCES = 250  # for each thousand instructions
_NEGLIGIBLE_SHARE = 0.004
_SCALES = 3 ** (np.sinh(np.linspace(-2.5, 2.5, 45)) / np.sinh(2.5))  # finest near 1
_STREAM_WEIGHTS = np.geomspace(1 / 2, 2, 5)
_TILTS = np.linspace(-0.5, 0.5, 5)  # the power of its span by which each share is multiplied
_SHARPENINGS = 0.7, 1, 2.5  # the power to which each is raised
_EXPONENT_STEPS = -1, -0.5, -0.25, -0.1, 0, 0.1, 0.25, 0.5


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

        def working_set() -> Vector:
            size = np.exp(chance.uniform(np.log(1 / 32), np.log(6), (count, 1)))
            skew = chance.choice(_SKEWS, (count, 1))
            shares: Vector = np.diff(np.minimum(_EDGES / size, 1) ** skew, prepend=0)
            return shares

        def weight(*chances_of_none_some_all: float) -> Vector:
            kind = chance.choice(3, (count, 1), p=chances_of_none_some_all)
            return np.where(kind == 1, chance.random((count, 1)), kind / 2)

        second, stream = weight(*_SECOND_SET), weight(*_STREAM)
        shares = (1 - stream) * ((1 - second) * working_set() + second * working_set())
        shares[:, -1:] += stream
        spans = np.tile(_SPANS * llc_bytes, (count, 1))
        return cls(spans, shares, _references(references, misses, count, chance))

    def row(self, index: int) -> Self:
        rows = slice(index, index + 1)
        return replace(self, **{key: value[rows] for key, value in vars(self).items()})

    def central(self, weights: Vector) -> "Shapes":
        references = np.exp(weights @ np.log(self.references))
        return Shapes(self.spans_bytes[:1], (weights @ self.shares)[None], references[None])

    def neighbours(self, platform: Platform, cores: int) -> tuple["Shapes", Vector]:
        """The first row scaled, tilted, sharpened or with another stream, and how far each is."""
        grid = np.meshgrid(_SCALES, _STREAM_WEIGHTS, _TILTS, _SHARPENINGS)
        scales, weights, tilts, powers = (each.ravel() for each in grid)
        spans = np.minimum(scales[:, None] * self.spans_bytes[0], self.spans_bytes[0, -1])
        spans[:, -1] = self.spans_bytes[0, -1]
        shares = np.tile(self.shares[0], (len(scales), 1))
        tilted = shares[:, :-1] ** powers[:, None] * _SPANS[:-1] ** tilts[:, None] + 1e-12
        shares[:, :-1] = tilted / tilted.sum(axis=1, keepdims=True) * (1 - shares[:, -1:])
        shares[:, -1] *= weights
        shares = np.maximum(shares, 0)
        shares /= shares.sum(axis=1, keepdims=True)
        moved = Shapes(spans, shares, np.repeat(self.references[0], len(scales)))
        return moved, np.linalg.norm(
            [np.log(scales), np.log(weights), tilts, np.log(powers) / 2], axis=0
        )

    def on_one_core(self, cores: int, platform: Platform) -> tuple[Vector, Vector]:
        """Reuse distances in bytes, and accesses for each thousand instructions, L2 hits too."""
        distances = platform.l2.size_bytes + self.spans_bytes / cores
        rates = self.shares * self.references[:, None] / through_l2(distances, platform)[0]
        return distances, rates

    def loops(self, cores: int, platform: Platform) -> tuple[tuple[int, float], ...]:
        distances, rates = (each[0] for each in self.on_one_core(cores, platform))
        kept = np.where(self.shares[0] < _NEGLIGIBLE_SHARE, 0, rates)
        return loops_with(distances, kept * min(rates.sum(), 1000) / kept.sum())


@dataclass(frozen=True)
class Stores(Shapes):
    """The shapes that a service's store can have."""

    sizes_bytes: Vector
    exponents: Vector
    references_per_lookup: Vector

    @classmethod
    def plausible_on(
        cls,
        platform: Platform,
        cores: int,
        references: float,
        misses: float,
        chance: np.random.Generator,
    ) -> Self:
        sizes, exponents = (each.ravel() for each in np.meshgrid(_STORE_SIZES, _EXPONENTS))
        # A store that fits L2 makes no references to tell its size by.
        sizes = np.minimum(sizes * _llc_bytes(platform) + platform.l2.size_bytes, _MOST_STORE_BYTES)
        rates = _references(references, misses, len(sizes), chance)
        return cls._of(sizes, exponents, rates, platform, cores)

    @classmethod
    def _of(
        cls, sizes: Vector, exponents: Vector, references: Vector, platform: Platform, cores: int
    ) -> Self:
        llc_bytes, l2_bytes = _llc_bytes(platform), platform.l2.size_bytes
        caches = np.append(l2_bytes, cores * l2_bytes + llc_bytes * _EDGES[:-1])
        misses = store_misses(sizes, exponents, caches)
        shares = -np.diff(misses, append=0) / misses[:, :1]
        spans = np.tile(_SPANS * llc_bytes, (len(sizes), 1))
        return cls(spans, shares, references, sizes, exponents, misses[:, 0])

    def central(self, weights: Vector) -> Shapes:
        """A mean of stores is no store, so it has the likeliest exponent and its median size."""
        exponent = max(_EXPONENTS, key=lambda each: weights[self.exponents == each].sum())
        order = np.argsort(self.sizes_bytes, kind="stable")
        up_to = (weights * (self.exponents == exponent))[order].cumsum()
        median = self.row(int(order[np.searchsorted(up_to, up_to[-1] / 2)]))
        return replace(median, references=super().central(weights).references)

    def neighbours(self, platform: Platform, cores: int) -> tuple[Shapes, Vector]:
        scales, steps = (each.ravel() for each in np.meshgrid(_SCALES, _EXPONENT_STEPS))
        sizes = np.clip(scales * self.sizes_bytes[0], platform.l2.size_bytes, _MOST_STORE_BYTES)
        exponents = np.clip(self.exponents[0] + steps, 0, max(_EXPONENTS))
        moved = self._of(
            sizes, exponents, np.repeat(self.references[0], len(sizes)), platform, cores
        )
        return moved, np.hypot(np.log(scales), steps)


def _llc_bytes(platform: Platform) -> int:
    limits = platform.limits()
    return limits.ways * limits.way_bytes


def _references(counted: float, misses: float, count: int, chance: np.random.Generator) -> Vector:
    """For each thousand instructions. They are guessed from the misses if they were not counted."""
    guessed = misses * np.maximum(np.exp(chance.uniform(-0.7, 4, count)), 1)
    rates = np.where(np.isnan(counted), np.minimum(guessed, _MOST_REFERENCES), counted)
    return np.clip(rates, max(misses, 0.01), 900)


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
