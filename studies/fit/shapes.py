"""The working sets that a tenant may have, before its counters are looked at.

A shape is a point in a unit cube, in which every point is as likely as any other. Searching and
sampling then need to know nothing of what the coordinates mean.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from ...models.parsing.units import GIB, KIB, LINE_BYTES, format_size
from ...models.platform import Platform
from ...traces.workloads.profile_fit import SMALLEST_LOOP_BYTES, Vector, through_l2
from ..search.l2_shares import WHOLE_L2, L2Share
from ..search.working_sets import ACCESSES_PER_LOOKUP, WAITS, Reuses, WorkingSets
from .observed import Counted

_LEAST_REFERENCES, _MOST_REFERENCES, _MOST_ACCESSES = (
    0.003,
    250,
    1000,
)  # for each thousand instructions
_FEW_MISSES = 0.3  # likewise
_REFERENCES_TO_LOAD = 0.1  # with fewer, a set in L2 would still miss after the warm-up

_SET_SIZES, _STREAM_SIZE = (1 / 32, 6), 16  # in LLCs
# A set may be a quarter smaller than L2, and miss it only by conflicts. The third set's sizes start
# from there, and the others and a store have a small chance to be under their least size.
_INSIDE_L2, _NEAR_L2_CHANCE = 0.25, 0.03
_LOOP_CHANCE = 0.22
_SET_EXPONENTS = 0, 0, 0, 0, 0, 0, 0, 0.4, 0.7, 0.95, 1.2  # at even steps; the first are loops
# Chances and shares between which to interpolate: of a second set, of a third, and of a stream.
_SECOND_SHARES, _THIRD_SHARES = ((0.7, 1), (0, 0.5)), ((0.85, 1), (0, 0.9))
_STREAM_SHARES = (0.83, 0.87, 0.95), (0, 0.1, 1)
_BANDS = 6  # of popularity, in a skewed set
_NEGLIGIBLE_SHARE = 1e-4

_STORE_SIZES, _MOST_STORE_BYTES = (1 / 16, 32), 16 * GIB
_STORE_EXPONENTS = 0, 0, 0, 0, 0.3, 0.5, 0.7, 0.9, 0.99, 0.99, 1.1  # often even, or as YCSB's


@dataclass(frozen=True)
class Shapes(ABC):
    """Each row is a candidate for one tenant."""

    DIMENSIONS: ClassVar[int]
    SIZES: ClassVar[Vector]  # how far each coordinate moves as all sizes grow by a factor of e
    PLAIN: ClassVar[Vector]  # a row for each kind of shape that has a single working set

    coordinates: Vector
    references: Vector  # to the LLC, for each thousand instructions
    platform: Platform
    cores: int
    l2_share: L2Share = WHOLE_L2

    @classmethod
    def drawn(
        cls, references: Vector, platform: Platform, own: Counted, chance: np.random.Generator
    ) -> Self:
        coordinates = chance.random((len(references), cls.DIMENSIONS))
        return cls(coordinates, references, platform, own.cores, own.l2_share)

    @property
    def l2_bytes(self) -> float:
        """For each of its CPUs."""
        return self.l2_share.thread_bytes(self.platform)

    @cached_property
    @abstractmethod
    def sets(self) -> WorkingSets:
        """Of one core."""

    def rows(self, indices: Any) -> Self:
        return replace(
            self, coordinates=self.coordinates[indices], references=self.references[indices]
        )

    def row(self, index: int) -> Self:
        return self.rows([index])

    def plain(self, kind: int, count: int) -> Self:
        """A single working set, in sizes from the least to the most."""
        coordinates = self.PLAIN[kind] + np.outer(np.linspace(0, 1, count), self.SIZES > 0)
        return replace(self.rows([0] * count), coordinates=coordinates)

    def grown(self, log_scale: float) -> Self:
        return replace(self, coordinates=np.clip(self.coordinates + log_scale * self.SIZES, 0, 1))

    def moved(self, steps: Vector) -> Self:
        """A step out of the cube is reflected, so that it is as likely as the step back."""
        return replace(self, coordinates=abs((self.coordinates + steps + 1) % 2 - 1))

    @cached_property
    def reuses(self) -> Reuses:
        return self.sets.reuses(self.l2_bytes)

    @cached_property
    def past_l2(self) -> Vector:
        """Each reuse's share of all accesses, less those that L2 serves."""
        with_siblings_bytes = self.reuses.distances_bytes / self.l2_share.of_thread
        return self.reuses.shares * miss_chances_in_l2(with_siblings_bytes, self.platform)

    @cached_property
    def in_llc(self) -> Reuses:
        """The reuses that pass L2, less the time and the bytes that a victim LLC leaves to it."""
        waits, distances, _ = self.reuses
        in_l2_bytes = 0 if self.platform.llc.inclusive else self.l2_bytes
        in_l2 = 1 - (distances[:, :WAITS] - in_l2_bytes) / (growths(distances) + 1e-9)
        in_l2_waits = (np.clip(in_l2, 0, 1) * growths(waits)).sum(axis=1, keepdims=True)
        shares = self.past_l2 / self.past_l2.sum(axis=1, keepdims=True)
        return Reuses(waits - in_l2_waits, np.maximum(distances - in_l2_bytes, 0), shares)

    @cached_property
    def accesses(self) -> Vector:
        """For each thousand instructions, with L2's hits."""
        past_l2: Vector = self.past_l2.sum(axis=1)
        return np.minimum(self.references / past_l2, _MOST_ACCESSES)

    def flows(self, counted: Counted) -> Vector:
        """The bytes that each core accesses in a second, as a column."""
        each_core = max(counted.instructions, 1) / counted.cores
        return LINE_BYTES * self.accesses[:, None] / 1000 * each_core

    @property
    def _llc_bytes(self) -> int:
        limits = self.platform.limits()
        return limits.ways * limits.way_bytes


Guess = Mapping[str, Shapes]
"""Each tenant's shape, or a few that are equally likely."""


class Programs(Shapes):
    """Up to three working sets, each used evenly, skewed or in a loop, and perhaps a stream."""

    DIMENSIONS = 9
    SIZES = np.array([1, 1, 1, 0, 0, 0, 0, 0, 0]) / np.ptp(np.log(_SET_SIZES))
    # A loop, an even table and a skewed one.
    PLAIN = np.array([[0, 0, 0, kind, 0.5, 0.5, 0.6, 0.75, 0.75] for kind in (0.1, 0.5, 0.87)])

    @cached_property
    def sets(self) -> WorkingSets:
        sizes, kinds, (second, third, stream) = (
            self.coordinates[:, :3],
            self.coordinates[:, 3:6],
            self.coordinates[:, 6:].T,
        )
        l2_bytes, llc_bytes = self.l2_bytes, self._llc_bytes / self.cores
        sizes_bytes = l2_bytes + llc_bytes * between(*_SET_SIZES, sizes)
        is_loaded = self.references[:, None] > _REFERENCES_TO_LOAD
        nearness = np.maximum(is_loaded * (1 - sizes / _NEAR_L2_CHANCE), [0, 0, 1])
        sizes_bytes -= nearness * (_INSIDE_L2 * l2_bytes + llc_bytes * _SET_SIZES[0])
        second, third = np.interp(second, *_SECOND_SHARES), np.interp(third, *_THIRD_SHARES)
        stream = np.interp(stream, *_STREAM_SHARES)[:, None]
        shares = (1 - stream) * np.column_stack(
            [(1 - second) * (1 - third), second * (1 - third), third]
        )
        # What L2 would keep anyway is used evenly, since the counters say nothing of it.
        head_bytes = max(l2_bytes / 2, SMALLEST_LOOP_BYTES)
        edges = (1 + sizes_bytes[..., None] / head_bytes) ** np.linspace(0, 1, _BANDS + 1)
        bands = np.diff(edges ** (1 - _stepped(_SET_EXPONENTS, kinds)[..., None] + 1e-9))
        is_loop = kinds < _LOOP_CHANCE
        bands *= (shares * ~is_loop / bands.sum(axis=2))[..., None]
        return WorkingSets(
            (head_bytes * np.diff(edges)).reshape(len(edges), -1),
            bands.reshape(len(edges), -1),
            np.hstack([sizes_bytes, np.full_like(stream, l2_bytes + _STREAM_SIZE * llc_bytes)]),
            np.hstack([shares * is_loop, stream]),
        )

    def profile_keys(self, scale: float) -> dict[str, Any]:
        """Of the first row, if it makes so many times its accesses."""
        sets, accesses = self.sets, min(scale * self.accesses[0], _MOST_ACCESSES)
        parts = {
            "loops": zip(sets.loop_bytes[0], sets.loop_shares[0], strict=True),
            "tables": _joined(sets.table_bytes[0], sets.table_shares[0]),
        }
        written = {
            key: [
                [_written_size(max(size, SMALLEST_LOOP_BYTES)), _written_rate(share * accesses)]
                for size, share in each
                if share > _NEGLIGIBLE_SHARE
            ]
            for key, each in parts.items()
        }
        return {key: each for key, each in written.items() if each}


class Stores(Shapes):
    """A service's store, by its size and skew."""

    DIMENSIONS = 2
    SIZES = np.array([1, 0]) / np.ptp(np.log(_STORE_SIZES))
    PLAIN = np.array([[0, skew] for skew in (0.2, 0.6, 0.85)])  # exponents of 0, 0.7 and 0.99

    @cached_property
    def sets(self) -> WorkingSets:
        whole = WorkingSets.of_stores(self._sizes_bytes, self._exponents)
        return replace(whole, table_bytes=whole.table_bytes / self.cores)

    def service_keys(self, references: float) -> dict[str, Any]:
        """Of the first row, if a request makes so many references."""
        whole = WorkingSets.of_stores(self._sizes_bytes, self._exponents)
        _, (distances,), (shares,) = whole.reuses(self.l2_bytes)
        past_l2 = shares @ miss_chances_in_l2(distances / self.l2_share.of_core, self.platform)
        return {
            "size": _written_size(self._sizes_bytes[0]),
            "lookups": max(round(references / past_l2 / ACCESSES_PER_LOOKUP), 1),
            "exponent": round(float(self._exponents[0]), 2),
        }

    @property
    def _sizes_bytes(self) -> Vector:
        """A store that fits L2 makes no references to tell its size by."""
        sizes, l2_bytes = self.coordinates[:, 0], self.cores * self.l2_bytes
        nearness = np.maximum(1 - sizes / _NEAR_L2_CHANCE, 0)
        beyond_l2: Vector = (1 - nearness) * self._llc_bytes * between(*_STORE_SIZES, sizes)
        return np.minimum((1 - nearness * _INSIDE_L2) * l2_bytes + beyond_l2, _MOST_STORE_BYTES)

    @property
    def _exponents(self) -> Vector:
        return _stepped(_STORE_EXPONENTS, self.coordinates[:, 1])


def references_of(counted: float, misses: float, count: int, chance: np.random.Generator) -> Vector:
    """For each thousand instructions. If they were not counted, they are guessed from the misses,
    though a tenant that never misses may still make many."""
    guessed = max(misses, _FEW_MISSES) * np.maximum(np.exp(chance.uniform(-0.7, 4, count)), 1)
    rates = np.where(np.isnan(counted), np.minimum(guessed, _MOST_REFERENCES), counted)
    return np.clip(rates, max(misses, _LEAST_REFERENCES), 900)


def miss_chances_in_l2(distances_bytes: Vector, platform: Platform) -> Vector:
    known = platform.l2.size_bytes * np.linspace(0, 6, 128)
    return np.interp(distances_bytes, known, through_l2(known, platform)[0])


def growths(by_wait: Vector) -> Vector:
    return np.diff(by_wait[:, :WAITS], prepend=0)


def between(low: float, high: float, quantile: Any) -> Any:
    return low * (high / low) ** quantile


def _stepped(values: tuple[float, ...], coordinates: Vector) -> Vector:
    return np.interp(coordinates, np.linspace(0, 1, len(values)), values)


def _joined(sizes_bytes: Vector, shares: Vector) -> Iterator[tuple[float, float]]:
    """A set's bands, as one table while they are too small or are used as often as the next."""
    for sizes, own in zip(sizes_bytes.reshape(-1, _BANDS), shares.reshape(-1, _BANDS), strict=True):
        first, uses = 0, own / sizes
        for end in range(1, _BANDS + 1):
            size = sizes[first:end].sum()
            if end == _BANDS or (size >= SMALLEST_LOOP_BYTES and uses[end] < 0.9 * uses[first]):
                yield size, own[first:end].sum()
                first = end


def _written_size(size_bytes: float) -> str:
    return format_size(round(size_bytes / (4 * KIB)) * 4 * KIB)


def _written_rate(accesses: float) -> float:
    return float(f"{max(accesses, 1e-4):.4g}")
