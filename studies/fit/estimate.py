"""What each shape would miss and hold in a shared LLC, by formula.

It only picks candidates. What is reported comes from the simulator.
"""

from functools import cache

import numpy as np
from scipy.special import gammainc as chance_of_at_least

from ...models.platform import Platform
from ...traces.workloads.profile_fit import Vector
from ..search.working_sets import WAITS
from .observed import Counted
from .rrip_estimate import ByRrip, new_lives, protects_hits
from .shapes import Shapes, growths
from .surroundings import BIMODAL_RULES, WINDOWS_SECONDS, Surroundings

_FILLS = np.linspace(0, 3.5, 160) ** 2  # of some ways, at which evictions are tabulated
_BIMODAL_TURNOVERS = 64  # of the ways, by which a line that was kept has gone


def estimate_of(shapes: Shapes, counted: Counted, around: Surroundings) -> "ByRrip | ByRecency":
    kind = ByRrip if protects_hits(shapes.platform, counted) else ByRecency
    return kind(shapes, counted, around)


def new_life_seconds(platform: Platform, counted: Counted, around: Surroundings) -> Vector:
    """The mean for a line that is never hit, if one that is lives for each of WINDOWS_SECONDS."""
    if not protects_hits(platform, counted):
        return WINDOWS_SECONDS
    lives = new_lives(WINDOWS_SECONDS, platform, counted, around)
    mean_seconds: Vector = np.sum([share * seconds for share, seconds in lives], axis=0)
    return mean_seconds


class ByRecency:
    def __init__(self, shapes: Shapes, counted: Counted, around: Surroundings) -> None:
        self._around = around
        platform, (waits, distances, self._shares) = shapes.platform, shapes.in_llc
        self._ways, self._way_bytes = counted.mask.ways, platform.limits().way_bytes
        self._is_bimodal = platform.llc.replacement in BIMODAL_RULES
        self._waits_seconds = waits / shapes.flows(counted)
        self._own_bytes = counted.cores * distances

    def brought_bytes(self) -> Vector:
        """Into the LLC within each of WINDOWS_SECONDS, as the mean of the rows."""
        rows = zip(self._waits_seconds[:, :WAITS], self._own_bytes[:, :WAITS], strict=True)
        each = [np.interp(WINDOWS_SECONDS, [0, *at[at > 0]], [0, *own[at > 0]]) for at, own in rows]
        brought: Vector = np.mean(each, axis=0)
        return brought

    def misses_and_bytes(self) -> tuple[Vector, Vector]:
        """Miss ratios, and bytes held."""
        waits, around = self._waits_seconds, self._around
        entered = self._own_bytes + np.interp(waits, WINDOWS_SECONDS, around.pressure_bytes)
        entered /= self._way_bytes
        was_loaded = np.clip(2 - 1.5 * waits / around.age_seconds, 0, 1)
        if self._is_bimodal and self._ways > 1:
            lasts = np.clip(1 - waits / (_BIMODAL_TURNOVERS * around.turnover_seconds), 0, 1)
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
