"""The state that a forwarder's stand-in keeps for its flows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import inf
from statistics import fmean
from typing import Any, Self

import numpy as np

from ...models.parsing.units import GIB, KIB, LINE_BYTES
from ...models.platform import Platform
from .hidden_needs import MOST_OF_L2
from .observed import Counted
from .steps import Step

HIT_RATIO_NOISE = 0.05

_LEAST_BYTES, _MOST_BYTES = 64 * KIB, 16 * GIB
_MOST_LINES, _LINES_IN_L2 = 64, 2
_BUCKET_LINES = 0.7  # that a lookup reads from the LLC besides its entry
_FEWEST_REFERENCES = 0.15  # for each packet, that show a table which outgrows L2
_SHRINKING_LINES = 0.4  # below those, over which such a table shrinks to nothing
_LEAST_HIT_RATIO = 0.05
_MOST_SCALE = 8  # of an alternative's size over the central one's
_TOO_MANY_MISSES = 1.2


@dataclass(frozen=True)
class FittedTable:
    """Lookups that make no references may still hit in L2. An inclusive LLC holds their lines too,
    and takes them from L2 with each eviction."""

    lines: float  # of an entry, which each packet reads
    size_bytes: float
    l2_bytes: float  # of all its cores
    in_l2_bytes: float  # of a table that it has only if `lines` are next to none
    size_step: Step = field(default_factory=Step)
    has_shown: bool = False  # in the references, at some correction

    @classmethod
    def of(cls, lines: float, packets: float, own: Counted, platform: Platform) -> Self:
        """As if it used all of its data evenly. Its lookups miss at least as often as the packets'
        own lines do, and may make all the misses."""
        limits, l2_bytes = platform.limits(), own.cores * own.l2_share.thread_bytes(platform)
        held_bytes = np.nan_to_num(own.occupancy_bytes, nan=own.mask.ways * limits.way_bytes / 2)
        references = np.maximum([own.references, lines * packets], 1)
        hit_ratios = np.nan_to_num(1 - own.misses / references, nan=0.5)
        hit_ratio = np.sqrt(np.maximum(hit_ratios, _LEAST_HIT_RATIO).prod())
        size_bytes = float((held_bytes + l2_bytes) / hit_ratio)
        in_l2_bytes = min(float(held_bytes), MOST_OF_L2 * l2_bytes) * platform.llc.inclusive
        return cls(max(lines - _BUCKET_LINES, min(lines, 1)), size_bytes, l2_bytes, in_l2_bytes)

    def keys(self) -> dict[str, Any]:
        lines, size_bytes = min(max(round(self.lines), 1), _MOST_LINES), self._written_bytes
        if self.lines <= _FEWEST_REFERENCES and size_bytes <= self.in_l2_bytes:
            lines, size_bytes = _LINES_IN_L2, self.in_l2_bytes
        flows, entry = round(size_bytes / (lines * LINE_BYTES)), f"{lines * LINE_BYTES}B"
        return {"flows": flows, "functions": [{"entry": entry}]} if flows > 1 else {}

    def at(self, quantile: float, simulated: Counted) -> Self:
        """An alternative. Lookups that nearly always miss say little of the table's size."""
        hit_ratio = min((simulated.occupancy_bytes + self.l2_bytes) / self.size_bytes, 1)
        other = max(hit_ratio + (2 * quantile - 1) * HIT_RATIO_NOISE, hit_ratio / _MOST_SCALE)
        size_bytes = min(self.size_bytes * hit_ratio / other, _MOST_BYTES)
        return replace(self, size_bytes=size_bytes, size_step=Step())

    def corrected(
        self, missing_lines: float, wanted: Sequence[Counted], got: Sequence[Counted]
    ) -> Self:
        step = self.size_step.followed_by(self._growth(wanted, got))
        lacks_misses = wanted[0].misses > (1 + 2 * HIT_RATIO_NOISE) * got[0].misses
        shows_now = not self.keys() and lacks_misses and missing_lines > 0
        return replace(
            self,
            lines=missing_lines if shows_now else self.lines + missing_lines / 2,
            size_bytes=float(np.clip(self.size_bytes * step.scale, _LEAST_BYTES, _MOST_BYTES)),
            size_step=step,
            has_shown=self.has_shown or shows_now or self.lines > _FEWEST_REFERENCES,
            in_l2_bytes=self._resized_in_l2(wanted[0], got[0]),
        )

    @property
    def _written_bytes(self) -> float:
        """With under one reference for each lookup, L2 holds the rest of the table. Packets pass
        through L2 too, so a table that makes too many even then is made smaller than L2."""
        size_bytes = min(
            self.size_bytes, self.l2_bytes / (1 - self.lines) if self.lines < 1 else inf
        )
        if (lacking_lines := _FEWEST_REFERENCES - self.lines) < 0:
            return size_bytes
        return self.has_shown * size_bytes * (1 - lacking_lines / _SHRINKING_LINES)

    def _growth(self, wanted: Sequence[Counted], got: Sequence[Counted]) -> float:
        """In logarithms, towards the measured odds of a miss. Those hardly move while the table is
        mostly cached, so the occupancy adds to the step where it agrees."""
        odds = [fmean(map(_log_odds_of_a_miss, side)) for side in (wanted, got)]
        real_bytes, our_bytes = (side[0].occupancy_bytes + _LEAST_BYTES for side in (wanted, got))
        step = np.nan_to_num(odds[0] - odds[1]) / 3
        by_occupancy = min(our_bytes / self.size_bytes, 1) * np.log(real_bytes / our_bytes)
        return float(np.clip(step + (by_occupancy if step * by_occupancy > 0 else 0), -1, 1))

    def _resized_in_l2(self, wanted: Counted, got: Counted) -> float:
        """Packet buffers explain some of the occupancy, and evicted lines must show as misses."""
        excess_bytes = max(float(np.nan_to_num(got.occupancy_bytes - wanted.occupancy_bytes)), 0)
        misses_more = got.misses > _TOO_MANY_MISSES * wanted.misses + wanted.references / 100
        return max(self.in_l2_bytes - excess_bytes, 0) / (2 if misses_more else 1)


def _log_odds_of_a_miss(counted: Counted) -> float:
    ratio = np.clip(counted.misses / max(counted.references, 1), 0, 1)
    return float(np.log((ratio + 0.02) / (1.02 - ratio)))
