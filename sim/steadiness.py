"""Deciding when time may be skipped, and at which rates it is carried forward.

After a change, simulated time is cut into ever longer epochs. Once two in a row agree, they form a
pool whose mean rates stand in for skipped time. Each later epoch is compared with the pool and
joins it, so noise keeps falling; one that disagrees starts the wait again.
"""

from dataclasses import dataclass

import numpy as np

from .tally import COLUMN, Ledger, Vector

_WATCHED = [
    COLUMN[name]
    for name in ("accesses", "llc_hits", "llc_misses", "memory_writes", "dma_write_misses")
]
_TOLERANCE = 0.01  # of a rate or an occupancy, on top of its noise
_NOISE_SIGMAS = 3
_EPOCH_GROWTH = 1.3
_WORK_PER_ACCESS = 4  # an epoch of packets or L1 hits ends after this much work instead
_TRACE_PASSES = 4  # in an epoch, so that the part of a pass at either end matters little
_SLOW_TENANT_WAIT_NS = 500_000_000
_FIRST_SKIP_RATIO = 8  # skipped to pooled time; it grows with the pool, as trust does
_LAST_SKIP_RATIO = 400


@dataclass(frozen=True)
class Stretch:
    """Simulated time and what happened in it."""

    time_ns: int
    work: int
    counts: Vector
    line_ns: Vector  # simulated LLC lines held, times how long, by owner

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

    def __init__(self, ledger: Ledger, epoch_accesses: int, one_set_in: int) -> None:
        self._ledger = ledger
        self._epoch_accesses = float(epoch_accesses)
        self._one_set_in = one_set_in
        self._epoch: Stretch | None = None
        self._passes_at_start: int | None = None
        self._previous: Stretch | None = None
        self._pool: Stretch | None = None
        self._first_pool_ns = 0
        self._skipped_ns = 0
        self._waited_ns = 0
        self._accesses_so_far: Vector | float = 0

    @property
    def mean_lines(self) -> Vector | None:
        """Occupancy by owner with its noise averaged out, if it is steady."""
        return self._pool.mean_lines if self._pool else None

    def skippable_ns(self) -> int:
        if not self._pool:
            return 0
        ratio = _FIRST_SKIP_RATIO * self._pool.time_ns / self._first_pool_ns
        return int(self._pool.time_ns * min(ratio, _LAST_SKIP_RATIO)) - self._skipped_ns

    def skip(self, time_ns: int) -> Vector:
        """The counts that so much time would have given."""
        assert self._pool
        self._skipped_ns += time_ns
        return self._pool.counts * (time_ns / self._pool.time_ns)

    def add(self, look: Stretch, passes: int | None) -> None:
        """`passes` is the fewest that any running trace has made, if there is one."""
        self._waited_ns += look.time_ns
        epoch = self._epoch = self._epoch + look if self._epoch else look
        if self._passes_at_start is None:
            self._passes_at_start = passes
        if passes is not None and passes - (self._passes_at_start or 0) < _TRACE_PASSES:
            return
        accesses = self._ledger.counters(epoch.counts)[:, COLUMN["simulated_accesses"]]
        if max(accesses.sum(), epoch.work / _WORK_PER_ACCESS) >= self._epoch_accesses:
            self._epoch, self._passes_at_start = None, passes
            self._accesses_so_far = self._accesses_so_far + accesses
            self._judge(epoch, accesses)

    def _judge(self, epoch: Stretch, accesses: Vector) -> None:
        known = self._pool or self._previous
        if known and self._agree(known, epoch) and self._all_have_mixed(epoch, accesses):
            if not self._pool:
                self._first_pool_ns, self._skipped_ns = known.time_ns + epoch.time_ns, 0
            self._pool = known + epoch
            return
        if known:
            self._epoch_accesses *= _EPOCH_GROWTH
        self._pool, self._previous = None, epoch

    def _agree(self, earlier: Stretch, later: Stretch) -> bool:
        first, second = (
            self._ledger.counters(each.counts)[:, _WATCHED] / self._one_set_in
            for each in (earlier, later)
        )
        # Simulated events are taken as Poisson counts, and lines held likewise.
        rate = (first + second) / (earlier.time_ns + later.time_ns)
        noise = np.sqrt(rate * (1 / earlier.time_ns + 1 / later.time_ns))
        rate_change = abs(first / earlier.time_ns - second / later.time_ns)
        lines = np.maximum(earlier.mean_lines, later.mean_lines)
        lines_change = abs(earlier.mean_lines - later.mean_lines)
        return bool(
            (rate_change <= _TOLERANCE * rate + _NOISE_SIGMAS * noise).all()
            and (lines_change <= _TOLERANCE * lines + np.sqrt(lines)).all()
        )

    def _all_have_mixed(self, epoch: Stretch, accesses: Vector) -> bool:
        """A slow tenant drifts too little to notice in one epoch, so wait until it has been round
        its lines."""
        has_mixed = (accesses == 0) | (self._accesses_so_far >= 2 * epoch.mean_lines)
        return self._waited_ns >= _SLOW_TENANT_WAIT_NS or bool(has_mixed.all())
