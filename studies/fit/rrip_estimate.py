"""What each shape would miss and hold in an inclusive LLC under RRIP.

A line that was hit lives longer there than a new one, so each line is a Markov chain of hits and
misses. Lives are as long as makes everyone's lines fill the ways.
"""

from dataclasses import dataclass

import numpy as np

from ...models.parsing.units import LINE_BYTES
from ...models.platform import Platform
from ...traces.workloads.profile_fit import Vector
from .observed import Counted
from .shapes import Shapes
from .surroundings import BIMODAL_RULES, WINDOWS_SECONDS, Surroundings

Lives = list[tuple[float, Vector]]
"""Shares of the new lines, each with the seconds for which they stay unless they are hit."""

# A new line is aged once before it goes, and one that was hit three times. A bimodal rule gives few
# new lines that long, and the rest replace each other in a way or two.
_NEW_LIFE_SHARE, _BIMODAL_KEPT_SHARE, _BIMODAL_WAYS = 1 / 3, 1 / 32, 1.5
_LOADING_SHARE = 0.5  # of a run's age; it follows the simulator, as do the two spreads below
_BISECTIONS = 12


def protects_hits(platform: Platform, counted: Counted) -> bool:
    """In a victim LLC a line that is hit leaves, and comes back as a new one."""
    llc = platform.llc
    return llc.inclusive and llc.replacement in ("srrip", *BIMODAL_RULES) and counted.mask.ways > 1


def new_lives(
    hit_life_seconds: Vector, platform: Platform, counted: Counted, around: Surroundings
) -> Lives:
    usual_seconds = _NEW_LIFE_SHARE * hit_life_seconds
    if platform.llc.replacement not in BIMODAL_RULES:
        return [(1, usual_seconds)]
    by_itself_seconds = platform.limits().way_bytes / LINE_BYTES / max(counted.misses, 1)
    each_way_seconds = min(around.turnover_seconds / counted.mask.ways, by_itself_seconds)
    brief_seconds = np.minimum(_BIMODAL_WAYS * each_way_seconds, usual_seconds)
    return [(_BIMODAL_KEPT_SHARE, usual_seconds), (1 - _BIMODAL_KEPT_SHARE, brief_seconds)]


@dataclass(frozen=True)
class _Loops:
    """By row and working set."""

    size_bytes: Vector
    shares: Vector  # of the accesses, less those that L2 serves
    uses_per_second: Vector  # of each line

    def miss_chances(self, life_seconds: Vector) -> Vector:
        """Lives differ between sets, as a log-logistic distribution of shape 6."""
        chances: Vector = 1 / (1 + _cubed(np.square(life_seconds * self.uses_per_second)))
        return chances

    def held_shares(self, life_seconds: Vector) -> Vector:
        """Of a lap, for which a line is in the cache."""
        return np.minimum(life_seconds * self.uses_per_second, 1)

    def held_bytes(self, hit_ratios: Vector, hit_life_seconds: Vector, lives: Lives) -> Vector:
        new = sum(share * self.held_shares(seconds) for share, seconds in lives)
        held = new + hit_ratios * (self.held_shares(hit_life_seconds) - new)
        return _row_sums(self.size_bytes, held)


@dataclass(frozen=True)
class _Tables:
    size_bytes: Vector
    shares: Vector
    uses_per_second: Vector
    l2_life_seconds: Vector
    shares_in_l2: Vector  # of the lines

    def miss_chances(self, life_seconds: Vector) -> Vector:
        """Lives differ between sets, as a gamma distribution of shape 3."""
        thirds_seconds = np.maximum(life_seconds - self.l2_life_seconds, 0) / 3
        chances: Vector = 1 / _cubed(1 + thirds_seconds * self.uses_per_second)
        return chances

    def held_bytes(self, hit_ratios: Vector, hit_life_seconds: Vector, lives: Lives) -> Vector:
        """Uses come at random, so they find a line as often as it is there."""
        return _row_sums(self.size_bytes, hit_ratios + (1 - hit_ratios) * self.shares_in_l2)


class ByRrip:
    def __init__(self, shapes: Shapes, counted: Counted, around: Surroundings) -> None:
        self._platform, self._counted, self._around = shapes.platform, counted, around
        sets, flows, cores = shapes.sets, shapes.flows(counted), counted.cores
        past_l2 = shapes.past_l2.sum(axis=1, keepdims=True)
        l2_life_seconds = shapes.l2_bytes / (flows * past_l2)
        uses = sets.table_shares * flows / sets.table_bytes
        in_l2 = -np.expm1(-l2_life_seconds * uses)
        shares = sets.table_shares * (1 - in_l2) + 1e-30
        laps_per_second = sets.loop_shares * flows / sets.loop_bytes
        self._parts = (
            _Tables(cores * sets.table_bytes, shares, uses, l2_life_seconds, in_l2),
            _Loops(cores * sets.loop_bytes, sets.loop_shares, laps_per_second),
        )

    def brought_bytes(self) -> Vector:
        """That stay if a hit line lives for each of WINDOWS_SECONDS, as the mean of the rows."""
        brought: Vector = self._held_bytes(WINDOWS_SECONDS[:, None, None]).mean(axis=1)
        return brought

    def misses_and_bytes(self) -> tuple[Vector, Vector]:
        """Miss ratios, and bytes held."""
        room_bytes = self._counted.mask.ways * self._platform.limits().way_bytes
        low, high = (
            np.full_like(self._parts[0].l2_life_seconds, WINDOWS_SECONDS[n]) for n in (1, -1)
        )
        for _ in range(_BISECTIONS):
            middle = np.sqrt(low * high)
            held_bytes = self._held_bytes(middle)
            others_bytes = np.interp(middle, WINDOWS_SECONDS, self._around.pressure_bytes)
            fits = held_bytes[:, None] + others_bytes < room_bytes
            low, high = np.where(fits, middle, low), np.where(fits, high, middle)
        lives = new_lives(middle, self._platform, self._counted, self._around)
        tables, loops = (
            _row_sums(e.shares, self._hit_ratios(e, middle, lives)) for e in self._parts
        )
        return 1 - (tables + loops) / sum(
            each.shares.sum(axis=1) for each in self._parts
        ), held_bytes

    def _held_bytes(self, hit_life_seconds: Vector) -> Vector:
        lives = new_lives(hit_life_seconds, self._platform, self._counted, self._around)
        tables, loops = (
            each.held_bytes(
                self._hit_ratios(each, hit_life_seconds, lives), hit_life_seconds, lives
            )
            for each in self._parts
        )
        return tables + loops

    def _hit_ratios(self, part: _Tables | _Loops, hit_life_seconds: Vector, lives: Lives) -> Vector:
        """Every chain begins with a miss, and a rare promotion takes many uses."""
        promotions = 1 - sum(share * part.miss_chances(seconds) for share, seconds in lives)
        changes = promotions + part.miss_chances(hit_life_seconds) + 1e-12
        steady: Vector = promotions / changes
        if self._around.age_seconds == np.inf:
            return steady
        uses = _LOADING_SHARE * self._around.age_seconds * part.uses_per_second
        loaded: Vector = 1 - np.exp(-np.minimum(changes * uses, 50))
        return steady * loaded


def _cubed(values: Vector) -> Vector:
    """Several times quicker than a power."""
    return values * values * values


def _row_sums(weights: Vector, values: Vector) -> Vector:
    sums: Vector = np.einsum("...j,...j->...", weights, values)
    return sums
