"""What each shape would miss and hold in a shared LLC, by formula.

It only picks candidates. What is reported comes from the simulator.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import gammainc as chance_of_at_least

from ...models.parsing.units import LINE_BYTES
from ...traces.workloads.profile_fit import Vector
from ..search.working_sets import WAITS
from .observed import Counted
from .shapes import Shapes, growths

WINDOWS_SECONDS = np.append(0, np.geomspace(1e-5, 30, 56))

_FILLS = np.linspace(0, 3.5, 160) ** 2  # of some ways, at which evictions are tabulated
BIMODAL_RULES = "bimodal", "duelling"
_SHARPNESS, _BISECTIONS = 2, 12  # of the wait beyond which lines are not kept
_LOADING = 3  # times a run's age, which is the longest wait of the lines that it has loaded
_BIMODAL_TURNOVERS = 64  # of the ways, by which a line that was kept has gone


class Surroundings(NamedTuple):
    """What happens in a tenant's ways."""

    pressure_bytes: Vector = 0 * WINDOWS_SECONDS  # that others bring in within each window
    turnover_seconds: float = np.inf  # in which all their misses would refill them
    age_seconds: float = np.inf  # for which a simulation has been filling them


def estimate_of(shapes: Shapes, counted: Counted) -> "ByRecency | ByFrequency":
    llc = shapes.platform.llc
    keeps_what_hits = llc.inclusive and llc.replacement in BIMODAL_RULES and counted.mask.ways > 1
    return (ByFrequency if keeps_what_hits else ByRecency)(shapes, counted)


class ByFrequency:
    """In an inclusive LLC a hit protects a line. If few new lines get in, those that are used most
    often stay, and the rest replace each other in one way."""

    def __init__(self, shapes: Shapes, counted: Counted) -> None:
        sets, self._way_bytes = shapes.sets, shapes.platform.limits().way_bytes
        self._ways, self._counted = counted.mask.ways, counted
        sizes = np.hstack([sets.table_bytes, sets.loop_bytes])
        shares = np.hstack([sets.table_shares, sets.loop_shares])
        self._bytes = counted.cores * sizes * (shares > 0)
        self._is_table = np.arange(sizes.shape[1]) < sets.table_bytes.shape[1]
        self._shares, self._past_l2 = shares, shapes.past_l2.sum(axis=1)
        self._waits_seconds = sizes / np.maximum(shares * _flows(shapes, counted), 1e-9)

    def brought_bytes(self) -> Vector:
        """Of lines that come back within each of WINDOWS_SECONDS, as the mean of the rows."""
        brought: Vector = (self._bytes * self._kept(WINDOWS_SECONDS[:, None, None])).sum(2).mean(1)
        return brought

    def among(self, others: Surroundings) -> tuple[Vector, Vector]:
        """Miss ratios, and bytes held."""
        longest_seconds = min(_LOADING * others.age_seconds, WINDOWS_SECONDS[-1])
        low, high = (np.full(len(self._bytes), e) for e in (WINDOWS_SECONDS[1], longest_seconds))
        for _ in range(_BISECTIONS):
            middle = np.sqrt(low * high)
            kept = self._kept(middle[:, None])
            own_bytes = (self._bytes * kept).sum(axis=1)
            others_bytes = np.interp(middle, WINDOWS_SECONDS, others.pressure_bytes)
            fits = own_bytes + others_bytes < (self._ways - 1) * self._way_bytes
            low, high = np.where(fits, middle, low), np.where(fits, high, middle)
        filled_bytes = LINE_BYTES * self._counted.misses * others.turnover_seconds / self._ways
        passing_bytes = np.fmin(filled_bytes, self._way_bytes)
        passing = self._shares * (1 - kept)
        # A table's line may come back while it is still in that one way. A loop's does not.
        by_set = passing_bytes * passing / (passing.sum(axis=1, keepdims=True) + 1e-12)
        hits = self._is_table * np.minimum(self._shares * by_set / (self._bytes + 1), passing)
        ratios = np.minimum((passing - hits).sum(axis=1) / self._past_l2, 1)
        return ratios, np.minimum(own_bytes + passing_bytes, self._bytes.sum(axis=1))

    def _kept(self, longest_seconds: Vector) -> Vector:
        kept: Vector = 1 / (1 + (self._waits_seconds / (longest_seconds + 1e-12)) ** _SHARPNESS)
        return kept


class ByRecency:
    def __init__(self, shapes: Shapes, counted: Counted) -> None:
        platform, (waits, distances, self._shares) = shapes.platform, shapes.in_llc
        self._ways, self._way_bytes = counted.mask.ways, platform.limits().way_bytes
        self._is_bimodal = platform.llc.replacement in BIMODAL_RULES
        self._waits_seconds = waits / _flows(shapes, counted)
        self._own_bytes = counted.cores * distances

    def brought_bytes(self) -> Vector:
        """Into the LLC within each of WINDOWS_SECONDS, as the mean of the rows."""
        rows = zip(self._waits_seconds[:, :WAITS], self._own_bytes[:, :WAITS], strict=True)
        each = [np.interp(WINDOWS_SECONDS, [0, *at[at > 0]], [0, *own[at > 0]]) for at, own in rows]
        brought: Vector = np.mean(each, axis=0)
        return brought

    def among(self, others: Surroundings) -> tuple[Vector, Vector]:
        """Miss ratios, and bytes held."""
        waits = self._waits_seconds
        entered = self._own_bytes + np.interp(waits, WINDOWS_SECONDS, others.pressure_bytes)
        entered /= self._way_bytes
        was_loaded = np.clip(2 - 1.5 * waits / others.age_seconds, 0, 1)
        if self._is_bimodal and self._ways > 1:
            lasts = np.clip(1 - waits / (_BIMODAL_TURNOVERS * others.turnover_seconds), 0, 1)
            stays = self._stays_bimodally(entered, lasts * was_loaded)
        else:
            stays = _stays(self._ways, entered) * was_loaded
        return 1 - (self._shares * stays).sum(axis=1), _summed(self._own_bytes, stays)

    def _stays_bimodally(self, entered: Vector, lasts: Vector) -> Vector:
        """Most new lines replace each other in one way. The other ways keep an equal part of all
        the lines that come back before they have aged, whether those are of a loop or not."""
        ways, wanted = self._ways - 1, _summed(entered, lasts)[:, None] + 1e-9
        kept = _stays(ways, wanted) + ways / wanted * chance_of_at_least(ways + 1, wanted)
        stays: Vector = 1 - (1 - np.exp(-entered)) * (1 - kept * lasts)
        return stays


def _flows(shapes: Shapes, counted: Counted) -> Vector:
    """The bytes that each core accesses in a second, as a column."""
    return (
        LINE_BYTES * shapes.accesses[:, None] / 1000 * max(counted.instructions, 1) / counted.cores
    )


def _stays(ways: int, entered: Vector) -> Vector:
    """A line is gone once as many others as there are ways have entered its set."""
    return np.interp(entered, ways * _FILLS, _stays_by_fills(ways))


@cache
def _stays_by_fills(ways: int) -> Vector:
    stays: Vector = 1 - chance_of_at_least(ways, ways * _FILLS)
    return stays


def _summed(amounts: Vector, shares: Vector) -> Vector:
    """Of what is added between two waits, the mean of their shares."""
    middles = shares[:, :WAITS].copy()
    middles[:, 1:] = (middles[:, 1:] + middles[:, :-1]) / 2
    total: Vector = np.einsum("ij,ij->i", growths(amounts), middles)
    return total
