"""How fast each figure may still be drifting, from blocks of simulated time.

A figure is a straight line through the blocks, plus noise. Its slope has two parts. The part that
stands out from the noise is seen drift. The rest, with the slope's standard error, is drift that
the noise could be hiding.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..counts import COLUMN, Vector
from .tolerances import (
    FEW_REFERENCES_PER_NS,
    LEAST_OCCUPANCY_LINES,
    LEAST_REFERENCES_PER_NS,
    TOLERANCES,
    traffic_scales,
)

SEEN_SIGMAS, _HIDDEN_SIGMAS = 3, 1.5
_MISS_RATIOS = (
    ("llc_misses", "llc_hits"),
    *((f"dma_{way}_misses", f"dma_{way}_hits") for way in ("write", "read")),
)
_MOVES = [COLUMN[n] for n in ("llc_hits", "llc_misses", "dma_write_hits", "dma_write_misses")]
FIGURES = ("rates",) * 2 + ("miss_ratios",) * 3 + ("memory_traffic",) + ("occupancy",) * 2
"""What each row of a `Drift` is of."""
ALLOWED_ERRORS = np.array([TOLERANCES[figure] / 2 for figure in FIGURES])  # from skipping
LLC_OCCUPANCY = FIGURES.index("occupancy")


@dataclass(frozen=True)
class Block:
    """Simulated time and what happened in it."""

    time_ns: int
    work: int
    counts: Vector
    counters: Vector  # by owner and COLUMN
    evicted: Vector  # lines that each owner lost
    line_ns: Vector  # lines held times how long: in the LLC, then in L2s; by owner

    def __add__(self, later: "Block") -> "Block":
        return Block(*(mine + vars(later)[name] for name, mine in vars(self).items()))


@dataclass(frozen=True)
class Drift:
    """`seen` and `hidden` are shares of each figure for each nanosecond, by figure and owner."""

    seen: Vector
    hidden: Vector
    turnover_ns: Vector  # by owner: in which as many lines come or go as it holds


def drift_in(
    blocks: Sequence[Block], whole: Block, polls: NDArray[np.bool_], one_set_in: int
) -> Drift:
    """`whole` is the sum of the blocks."""
    times_ns = np.array([block.time_ns for block in blocks], dtype=np.float64)
    moved = (whole.counters[:, _MOVES].sum(axis=1) + whole.evicted) / whole.time_ns
    values, variances_ns = _figures(blocks, times_ns, moved, polls, one_set_in)
    weights = times_ns[:, None, None]
    middles_ns = weights.cumsum(axis=0) - weights / 2
    middles_ns -= (middles_ns * weights).sum() / weights.sum()
    spread = (weights * middles_ns**2).sum()
    values -= (values * weights).sum(axis=0) / weights.sum()
    slopes = (weights * middles_ns * values).sum(axis=0) / spread
    scatter_ns = (weights * (values - slopes * middles_ns) ** 2).sum(axis=0) / (len(blocks) - 2)
    # A few blocks can lie on a line by chance, so the noise is at least what the counts imply.
    noise = SEEN_SIGMAS * np.sqrt(np.maximum(scatter_ns, variances_ns) / spread)
    hidden = np.minimum(abs(slopes), noise) + _HIDDEN_SIGMAS * np.sqrt(scatter_ns / spread)
    turnover_ns = whole.line_ns.sum(axis=0) / whole.time_ns / np.maximum(moved, 1e-12)
    return Drift(np.maximum(abs(slopes) - noise, 0), hidden, turnover_ns)


def difference(one: Block, other: Block, polls: NDArray[np.bool_]) -> Vector:
    """As a share of each figure, by figure and owner."""
    times_ns = np.array([one.time_ns, other.time_ns], dtype=np.float64)
    values = _figures([one, other], times_ns, np.zeros(len(polls)), polls, 1)[0]
    apart: Vector = values[0] - values[1]
    return apart


def _figures(
    blocks: Sequence[Block],
    times_ns: Vector,
    moved: Vector,
    polls: NDArray[np.bool_],
    one_set_in: int,
) -> tuple[Vector, Vector]:
    """Each block's figures as shares of their scales, and the variance that chance would give a
    block of 1 ns. Simulated events are taken as Poisson counts."""
    counters = np.array([block.counters for block in blocks])
    total_ns = times_ns.sum()
    rates = dict(zip(COLUMN, np.moveaxis(counters / times_ns[:, None, None], 2, 0), strict=True))
    means = dict(zip(COLUMN, counters.sum(axis=0).T / total_ns, strict=True))
    references = means["llc_hits"] + means["llc_misses"]
    # A poller's own pace comes from its queue, which runs in skipped time too.
    pace = np.where(polls, rates["miss_stall_cycles"], rates["instructions"])
    pace_scale = np.maximum(np.where(polls, means["busy_cycles"], means["instructions"]), 1e-9)
    stalled = means["miss_stall_cycles"] / np.maximum(means["busy_cycles"], 1e-9)
    rows = [
        (pace, pace_scale, (pace_scale * stalled) ** 2 / np.maximum(means["llc_misses"], 1e-12)),
        (
            rates["llc_hits"] + rates["llc_misses"],
            np.maximum(references, 10 * LEAST_REFERENCES_PER_NS),
            references,
        ),
    ]
    for misses, hits in _MISS_RATIOS:
        both = means[misses] + means[hits]
        ratio = means[misses] / np.maximum(both, 1e-12)
        excess = rates[misses] - ratio * (rates[misses] + rates[hits])
        rows.append((excess, np.maximum(both, FEW_REFERENCES_PER_NS), both * ratio * (1 - ratio)))
    traffic = means["memory_reads"] + means["memory_writes"]
    rows.append(
        (
            rates["memory_reads"] + rates["memory_writes"],
            traffic_scales(traffic, means["cycles"]),
            2 * traffic,  # a miss and its write-back come together
        )
    )
    # Lines held wander as far as lines come and go, up to the square root of how many there are.
    for level in np.moveaxis(np.array([block.line_ns for block in blocks]), 1, 0):
        lines = level.sum(axis=0) / total_ns
        variance = np.minimum(lines, moved * total_ns / 4) * total_ns / len(blocks)
        scale = np.where(means["cycles"] > 0, lines, lines.sum())  # a device's is not reported
        rows.append((level / times_ns[:, None], np.maximum(scale, LEAST_OCCUPANCY_LINES), variance))
    values = np.stack([values / scale for values, scale, _ in rows], axis=1)
    return values, np.array([one_set_in * variance / scale**2 for _, scale, variance in rows])
