"""The work in a service's requests, from its IPC, its waiting and its known tail."""

from dataclasses import dataclass, replace
from math import isnan
from typing import Any, Self

import numpy as np

from ...models.known import Known
from ...models.platform import Platform
from ...traces.workloads.profile_fit import Vector
from ..search.cache_curves import memory_cycles
from .observed import Counted
from .shapes import Stores

_USUAL_VARIATION = 0.3
_MOST_BUSY_SHARE = 0.9
_TAIL_ERROR, _WORK_ERROR = 0.1, 0.6  # of their logarithms, as these formulas give them
_TAIL_SHARE, _TAIL_DEVIATIONS = 0.01, 3.6  # of an exponential distribution
# From the shortest tail to the longest: less work than its IPC suggests, and then uneven requests.
_WORK_SCALES = np.append(np.geomspace(0.05, 1, 60), np.ones(50))
_VARIATIONS = np.append(np.zeros(60), np.linspace(0.02, 1, 50))


@dataclass(frozen=True)
class FittedService:
    """Its loads wait for each other. The scales are the simulator's figures over the formulas'."""

    known: Known
    counted: Counted
    platform: Platform
    stall_scale: float = 1
    tail_scale: float = 1

    def workload(self, store: Stores, work_share: float) -> dict[str, Any]:
        work_cycles, variation = self._work(store, work_share)
        return {
            "kind": "service",
            "rate": round(self._rate),
            **store.service_keys(self._references(store)),
            "work": max(round(work_cycles), 1),
            "variation": round(variation, 2),
        }

    def corrected(self, store: Stores, work_share: float, simulated: Counted) -> Self:
        """`simulated` is what its workload did with this store and share."""
        work, variation = self._work(store, work_share)
        stalls = simulated.cycles / self._rate - work
        if not stalls > 0 or not simulated.p99_seconds > 0:
            return self
        expected = self._stall_cycles(simulated.references, simulated.misses)
        tail_cycles = self._tail_cycles(stalls, np.array(work), np.array(variation))
        tail_scale = simulated.p99_seconds * self.platform.clock_hz / float(tail_cycles)
        # One run's tail is noisy, so it counts only by half.
        tail_scale = (tail_scale * self.tail_scale) ** 0.5
        return replace(self, stall_scale=stalls / expected, tail_scale=tail_scale)

    @property
    def _rate(self) -> float:
        return self.known.requests_per_second or 1

    def _references(self, store: Stores) -> float:
        """For each request."""
        return float(store.references[0] / 1000 * self.counted.instructions / self._rate)

    def _stall_cycles(self, references: float, misses: float) -> float:
        """For each request, from counts for each second."""
        on_hits = max(references - misses, 0) * self.platform.llc_hit_cycles
        return max((on_hits + misses * memory_cycles(0, self.platform)) / self._rate, 1)

    def _work(self, store: Stores, work_share: float) -> tuple[float, float]:
        """A request's cycles of work, and their variation."""
        own = self.counted
        references = np.nan_to_num(own.references, nan=self._references(store) * self._rate)
        stalls = self.stall_scale * self._stall_cycles(references, own.misses)
        work = own.cycles / self._rate - stalls
        if isnan(work):
            work = stalls * work_share / (1 - work_share)
        work = max(min(work, _MOST_BUSY_SHARE * own.available_cycles / self._rate - stalls), 1)
        if not self.known.p99:
            return work, _USUAL_VARIATION
        tails = self.tail_scale * self._tail_cycles(stalls, work * _WORK_SCALES, _VARIATIONS)
        misfits = np.log(tails / (self.known.p99.seconds * self.platform.clock_hz)) / _TAIL_ERROR
        nearest = np.hypot(misfits, np.log(_WORK_SCALES) / _WORK_ERROR).argmin()
        return float(work * _WORK_SCALES[nearest]), float(_VARIATIONS[nearest])

    def _tail_cycles(self, stalls: float, work: Vector, variation: Vector) -> Vector:
        """Roughly the p99 with Poisson arrivals, if waits have an exponential tail."""
        cores, mean = self.counted.cores, stalls + work
        deviation = variation * mean
        busy = np.minimum(mean * self._rate / self.counted.available_cycles, 0.99)
        usual_wait = (mean + deviation**2 / mean) / (2 * cores * (1 - busy))
        wait = usual_wait * np.maximum(np.log(busy ** np.sqrt(cores) / _TAIL_SHARE), 0)
        tail: Vector = mean + np.hypot(_TAIL_DEVIATIONS * deviation, wait)
        return tail
