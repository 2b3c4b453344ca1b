"""Deciding when time may be skipped, and at which rates it is carried forward.

After a change, simulated time is cut into ever longer epochs. Once the last two agree with the two
before, the four form a pool whose mean rates stand in for skipped time. Each later epoch is
compared with the pool and joins it, so noise keeps falling; one that disagrees ends the skipping.

The caches stand still while time is skipped, so nothing is skipped while lines are draining.
"""

from collections import deque
from dataclasses import dataclass
from operator import sub

import numpy as np

from ..counts import COLUMN, Ledger, Vector

_WATCHED = [
    COLUMN[name]
    for name in ("accesses", "llc_hits", "llc_misses", "memory_writes", "dma_write_misses")
]
_ARRIVING = [COLUMN[name] for name in ("llc_misses", "dma_write_hits", "dma_write_misses")]
_TOLERANCE = 0.01  # of a rate or an occupancy, on top of its noise
_NOISE_SIGMAS = 3
_EPOCH_GROWTH = 1.3
_WORK_PER_ACCESS = 4  # an epoch of packets or L1 hits ends after this much work instead
_LONGEST_DRAIN_NS = 500_000_000  # after this, only a change in occupancy itself is waited for
_LEAST_QUEUED = 20_000  # packets or requests in a pool, for its tail latency to mean anything
# Skipped to pooled time. It grows with the pool, as trust does.
_DOUBTFUL_SKIP_RATIO, _SURE_SKIP_RATIO, _LAST_SKIP_RATIO = 32, 400, 1000
_SURE_ACCESSES = 3_000  # of each tenant: its miss ratio is then good to about a point


@dataclass(frozen=True)
class Stretch:
    """Simulated time and what happened in it."""

    time_ns: int
    work: int
    counts: Vector
    line_ns: Vector  # simulated lines held times how long: in the LLC, then in L2s; by owner

    def __add__(self, later: "Stretch") -> "Stretch":
        return Stretch(
            self.time_ns + later.time_ns,
            self.work + later.work,
            self.counts + later.counts,
            self.line_ns + later.line_ns,
        )

    @property
    def mean_lines(self) -> Vector:
        return self.line_ns / self.time_ns


class Steadiness:
    """Made anew at each change."""

    def __init__(
        self, ledger: Ledger, cache_lines: int, one_set_in: int, passes: list[int]
    ) -> None:
        """`cache_lines` are simulated ones. The first epoch makes as many accesses."""
        self._ledger = ledger
        self._epoch_accesses = float(cache_lines)
        self._one_set_in = one_set_in
        self._epoch: Stretch | None = None
        self._passes_at_start, self._fewest_passes = passes, 0
        self._recent: deque[Stretch] = deque(maxlen=5)  # the oldest only lets the caches turn over
        self._pool: Stretch | None = None
        self._first_pool_ns = 0
        self._skippable_ns = self._skipped_ns = 0
        self._waited_ns = 0

    @property
    def mean_llc_lines(self) -> Vector | None:
        """Occupancy by owner with its noise averaged out, if it is steady."""
        return self._pool.mean_lines[0] if self._pool else None

    def skippable_ns(self) -> int:
        return self._skippable_ns - self._skipped_ns

    def skip(self, time_ns: int) -> Vector:
        """The counts that so much time would have given."""
        assert self._pool
        self._skipped_ns += time_ns
        return self._pool.counts * (time_ns / self._pool.time_ns)

    def add(self, look: Stretch, passes: list[int]) -> None:
        """`passes` are those that each running recording has made. A recording is steady only
        by whole passes, so an epoch ends where one of the slowest does."""
        self._waited_ns += look.time_ns
        epoch = self._epoch = self._epoch + look if self._epoch else look
        fewest = min(map(sub, passes, self._passes_at_start), default=self._fewest_passes + 1)
        ends_pass, self._fewest_passes = fewest > self._fewest_passes, fewest
        accesses = self._ledger.total(epoch.counts, "simulated_accesses")
        size = max(accesses, epoch.work / _WORK_PER_ACCESS)
        if ends_pass and size >= self._epoch_accesses:
            self._epoch, self._passes_at_start, self._fewest_passes = None, passes, 0
            self._judge(epoch, size)

    def _judge(self, epoch: Stretch, size: float) -> None:
        self._recent.append(epoch)
        if self._pool and self._agree(self._pool, epoch):
            self._pool += epoch
        else:
            self._pool, self._skipped_ns = self._first_pool(), 0
            self._first_pool_ns = self._pool.time_ns if self._pool else 0
            if not self._pool and len(self._recent) == self._recent.maxlen:
                self._epoch_accesses = size  # more than was asked for, if a pass is long
            self._epoch_accesses *= _EPOCH_GROWTH
        self._skippable_ns = int(self._pool.time_ns * self._ratio(self._pool)) if self._pool else 0

    def _first_pool(self) -> Stretch | None:
        if len(self._recent) < 5:
            return None
        _, first, second, third, fourth = self._recent
        earlier, later = first + second, third + fourth
        return earlier + later if self._agree(earlier, later) else None

    def _ratio(self, pool: Stretch) -> float:
        counters = self._ledger.counters(pool.counts)
        queued, accesses = counters[:, COLUMN["offered"]], counters[:, COLUMN["simulated_accesses"]]
        if ((queued > 0) & (queued < _LEAST_QUEUED)).any():
            return 0
        is_sure = (accesses == 0) | (accesses >= np.maximum(pool.mean_lines.sum(0), _SURE_ACCESSES))
        first = _SURE_SKIP_RATIO if is_sure.all() else _DOUBTFUL_SKIP_RATIO
        return min(first * pool.time_ns / self._first_pool_ns, _LAST_SKIP_RATIO)

    def _agree(self, earlier: Stretch, later: Stretch) -> bool:
        first, second = (
            self._ledger.counters(each.counts) / self._one_set_in for each in (earlier, later)
        )
        # Simulated events are taken as Poisson counts.
        rate = (first + second) / (earlier.time_ns + later.time_ns)
        noise = np.sqrt(rate * (1 / earlier.time_ns + 1 / later.time_ns))
        change = abs(first / earlier.time_ns - second / later.time_ns)
        if (change > _TOLERANCE * rate + _NOISE_SIGMAS * noise)[:, _WATCHED].any():
            return False
        before, after = earlier.mean_lines.sum(0), later.mean_lines.sum(0)
        # Lines held can differ by chance only as far as there are lines, and lines that moved.
        by_chance = np.maximum(before, after)
        if self._waited_ns < _LONGEST_DRAIN_NS:
            moved = self._lines_moved(first + second, earlier.counts + later.counts)
            by_chance = np.minimum(by_chance, 2 * moved)
        return bool((abs(after - before) <= _TOLERANCE * by_chance + 2 * by_chance**0.5 + 1).all())

    def _lines_moved(self, simulated: Vector, counts: Vector) -> Vector:
        """By owner: the mean of those that came and those that left."""
        evicted = self._ledger.evictions(counts).sum(axis=0) / self._one_set_in
        # A tenant with queues takes lines from a device by hitting them, and loses them likewise.
        handed_over = simulated[:, COLUMN["llc_hits"]] * (simulated[:, COLUMN["offered"]] > 0)
        moved: Vector = (simulated[:, _ARRIVING].sum(axis=1) + evicted) / 2 + handed_over
        return moved
