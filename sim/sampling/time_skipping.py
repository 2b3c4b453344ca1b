"""Deciding how much time may be skipped, and at which rates it is carried forward.

The caches stand still while time is skipped, so they lag behind the run by all that was skipped
since the last change. The error is that lag times the rate at which the figures still drift. Time
is skipped only as far as that product stays within half of each figure's tolerance.
"""

from dataclasses import dataclass
from functools import reduce
from math import hypot, inf
from operator import add, sub

import numpy as np

from ..counts import COLUMN, REFERENCES, PortCounts, Vector
from .audits import LEAST_STRETCHES, Care
from .drift import (
    ALLOWED_ERRORS,
    FIGURES,
    LLC_OCCUPANCY,
    SEEN_SIGMAS,
    Block,
    Drift,
    difference,
    drift_in,
)
from .first_laps import FirstLaps
from .tolerances import TOLERANCES

_FEWEST_BLOCKS, _MOST_BLOCKS = 6, 16
_WORK_PER_ACCESS = 4  # a block of packets or L1 hits ends after this much work instead
_SKIP_RATIOS = np.geomspace(0.25, 1000, 38)[:, None, None]  # of skipped to simulated time
# The slowest drifts come from lines that change place once in tens of uses. So a drift is taken to
# go on for so many turnovers of its owner's lines, up to a second; one that is seen, for longer.
_DRIFT_TURNOVERS, _LONGEST_DRIFT_NS, _SEEN_DRIFT_AGES = 100, 1e9, 2
_AUDITED_SHARE = 1 / 8  # an audit is as strict as if its stretch were so much of the run
_SKIPPED_GAP_SHARE, _UNSTABLE_GAPS = 0.01, 200


@dataclass(frozen=True)
class Cycles:
    """What repeats too slowly to average out. A block holds whole ones."""

    passes: list[int]  # that each running recording has made
    period_ns: float  # the longest of any device's traffic
    gap_instructions: dict[int, float]  # by owner, between cores that go round one buffer
    first_laps: FirstLaps


class Steadiness:
    """Made anew at each change."""

    def __init__(
        self,
        port_counts: PortCounts,
        cache_lines: int,
        one_set_in: int,
        run_ns: float,
        cycles: Cycles,
        care: Care,
        usual_stretch_ns: float,
    ) -> None:
        """`cache_lines` are simulated ones; the first blocks make about as many accesses."""
        self._port_counts, self._one_set_in, self._run_ns = port_counts, one_set_in, run_ns
        self.care, self._usual_stretch_ns = care, usual_stretch_ns
        self._inherited = np.zeros((len(FIGURES), len(port_counts.polls)))
        self._early_pool: Block | None = None  # with which an audited stretch could have skipped
        self._block_accesses = float(cache_lines)
        self._period_ns, self._gap_instructions = round(cycles.period_ns), cycles.gap_instructions
        self._passes_at_start, self._fewest_passes = cycles.passes, 0
        self._first_laps = cycles.first_laps
        self._blocks: list[Block] = []
        self._open: Block | None = None
        self._pool: Block | None = None  # the later blocks, whose mean stands in for skipped time
        self._drift: Drift | None = None
        self._simulated_ns = self._lag_ns = self._allowed_lag_ns = 0

    def inherit_lag(self, earlier: "Steadiness") -> None:
        """A drift that outlasts a change, as of a cache that fills slowly, is still behind by what
        was skipped before it. The error fades once the drift is no longer seen."""
        errors = earlier._inherited
        if earlier._drift:
            lasting = earlier._seen_errors(np.array(earlier._lag_ns))
            errors = np.where(earlier._drift.seen > 0, lasting, errors / 2)
        owners = min(errors.shape[1], self._inherited.shape[1])
        self._inherited[:, :owners] = errors[:, :owners]

    def llc_lines(self, now_held: Vector) -> Vector:
        """By owner: the recent mean, which has less noise, unless it is seen to drift."""
        if self._pool and self._drift:
            steady = self._drift.seen[LLC_OCCUPANCY] == 0
            return np.where(steady, self._pool.line_ns[0] / self._pool.time_ns, now_held)
        if len(self._blocks) < 2:
            return now_held
        before, last = (block.line_ns[0] / block.time_ns for block in self._blocks[-2:])
        noise = np.sqrt((self._one_set_in - 1) * last)  # of a count in the sampled sets
        steady = (abs(last - before) < noise) & (abs(now_held - last) < SEEN_SIGMAS * noise)
        return np.where(steady, last, now_held)

    def longest_look_ns(self) -> float:
        """So that a block that is long enough can end with a period of the traffic."""
        if not self._period_ns or not self._open or not self._is_long_enough(self._open):
            return inf
        return self._period_ns - self._open.time_ns % self._period_ns

    def spare_work(self) -> float:
        """How much work may be done before the open block can end."""
        return self._block_accesses - (_size(self._open) if self._open else 0) - 1

    def skippable_ns(self, least_ratio: float) -> int:
        """Nothing until so many times the simulated time may be skipped."""
        is_worthwhile = self._allowed_lag_ns >= least_ratio * self._simulated_ns
        return self._allowed_lag_ns - self._lag_ns if is_worthwhile else 0

    def skip(self, time_ns: int) -> tuple[Vector, Vector]:
        """The counts that so much time would have given, and the error of each of FIGURES."""
        assert self._pool
        self._lag_ns += time_ns
        errors = self._errors(np.array(self._lag_ns - time_ns / 2), self.care).max(axis=1)
        return self._pool.counts * (time_ns / self._pool.time_ns), errors

    def errors_of_early_skip(self) -> Vector | None:
        """What an audit has found, by figure and owner."""
        if not (self._early_pool and self._pool):
            return None
        return difference(self._early_pool, self._pool, self._port_counts.polls)

    def add(self, look: Block, passes: list[int]) -> None:
        self._simulated_ns += look.time_ns
        block = self._open = self._open + look if self._open else look
        fewest = min(map(sub, passes, self._passes_at_start), default=self._fewest_passes + 1)
        ends_cycle, self._fewest_passes = fewest > self._fewest_passes, fewest
        if self._period_ns:  # a recording's pass cannot end with it, but must have ended
            ends_cycle = fewest > 0 and block.time_ns % self._period_ns == 0
        if ends_cycle and self._is_long_enough(block):
            self._open, self._passes_at_start, self._fewest_passes = None, passes, 0
            self._close(block)

    def _is_long_enough(self, block: Block) -> bool:
        return _size(block) >= self._block_accesses

    def _close(self, block: Block) -> None:
        blocks = self._blocks
        blocks.append(block)
        if len(blocks) == _MOST_BLOCKS:
            blocks[:] = map(add, blocks[::2], blocks[1::2])
            self._block_accesses = max(2 * self._block_accesses, 0.75 * _size(blocks[-1]))
        if len(blocks) < _FEWEST_BLOCKS:
            return
        later = blocks[len(blocks) // 3 :]  # the others let the caches turn over
        self._pool = reduce(add, later)
        self._drift = drift_in(later, self._pool, self._port_counts.polls, self._one_set_in)
        if not self._first_laps.are_done(self._pool):
            return
        meetings_ns = [self._lag_before_meeting_ns(later, each) for each in self._gap_instructions]
        self._allowed_lag_ns = int(min([self._longest_lag_ns(self.care), *meetings_ns]))
        is_early = self.care is Care.AUDIT and not self._early_pool
        if is_early and self._longest_lag_ns(Care.TRUSTING) >= self._usual_stretch_ns / 2:
            self._early_pool = self._pool

    def _longest_lag_ns(self, care: Care) -> float:
        lags_ns = _SKIP_RATIOS * self._simulated_ns
        allowed = (self._errors(lags_ns, care) <= ALLOWED_ERRORS[:, None]).all(axis=(1, 2))
        return float(lags_ns[allowed].max(initial=0))

    def _lag_before_meeting_ns(self, blocks: list[Block], owner: int) -> float:
        """Cores that go round one buffer at slightly different speeds catch each other up, and then
        hit each other's lines. No figure drifts until they are close, so the gaps are watched."""
        assert self._pool
        pool, gap = self._pool, self._gap_instructions[owner]
        hits, misses = pool.counters[owner, REFERENCES]
        miss_ratio = misses / max(hits + misses, 1)
        if miss_ratio < TOLERANCES["miss_ratios"]:
            return inf
        ran = np.array([self._port_counts.instructions_by_core(b.counts, owner) for b in blocks])
        unstable_ns = _UNSTABLE_GAPS * gap * pool.time_ns / max(ran.sum(axis=0).mean(), 1)
        is_young = self._simulated_ns < min(unstable_ns, _LONGEST_DRIFT_NS)
        if is_young and is_within_reach(miss_ratio, cores=ran.shape[1]):
            return 0
        lead = max(np.ptp(ran.sum(axis=0)), hypot(*np.ptp(ran, axis=1)), 1)  # or what chance gives
        return float(_SKIPPED_GAP_SHARE * gap * pool.time_ns / lead)

    def _errors(self, lag_ns: Vector, care: Care) -> Vector:
        """What noise hides is as likely up as down, so over the many changes of a long run it
        averages out. It counts by the square root of this stretch's share of the run."""
        assert self._drift
        share = np.minimum((lag_ns + self._simulated_ns) / self._run_ns, 1)
        if care is Care.AUDIT:
            share = np.maximum(share, _AUDITED_SHARE)
        elif care is Care.TRUSTING:
            share = share * (share * LEAST_STRETCHES > 1)
        hidden_ns = np.minimum(lag_ns, self._drift_ns()) * np.sqrt(share)
        errors: Vector = self._seen_errors(lag_ns) + self._drift.hidden * hidden_ns
        return errors

    def _seen_errors(self, lag_ns: Vector) -> Vector:
        assert self._drift
        longest_ns = np.maximum(self._drift_ns(), _SEEN_DRIFT_AGES * self._simulated_ns)
        seen = self._drift.seen
        errors: Vector = seen * np.minimum(lag_ns, longest_ns) + self._inherited * (seen > 0)
        return errors

    def _drift_ns(self) -> Vector:
        assert self._drift
        return np.minimum(_DRIFT_TURNOVERS * self._drift.turnover_ns, _LONGEST_DRIFT_NS)


def is_within_reach(miss_ratio: float, cores: int) -> bool:
    """Whether cores that go round one buffer hit some of each other's lines. One that gains a
    little then hits more and gains faster, which starts from differences too small to see."""
    slack = TOLERANCES["miss_ratios"]
    return 1 / cores + slack < miss_ratio < 1 - slack / 10


def _size(block: Block) -> float:
    accesses = float(block.counters[:, COLUMN["simulated_accesses"]].sum())
    return max(accesses, block.work / _WORK_PER_ACCESS)
