"""What a service's requests cost, from its latencies and how its IPC follows its misses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.optimize import least_squares

from ...models.counters import PERCENTILES, PercentileName
from ...models.known import Known
from ...models.parsing.units import LINE_BYTES
from ...models.platform import Platform
from ...traces.workloads.profile_fit import Vector
from ..search.cache_curves import memory_cycles
from .observed import Counted
from .queueing import LATENCY_ERROR, MOST_BUSY_SHARE, latency_cycles
from .shapes import Stores

_ByPercentile = Mapping[PercentileName, float]

_USUAL_VARIATION, _VARIATION_SPREAD = 0.3, 1.0
_MOST_PACKET_LINES = 1024
# These are of logarithms. Too much work is the unsafe error, since it hides what misses cost.
_CYCLES_ERROR, _IPC_ERROR = 0.005, 0.015
_LESS_WORK_SPREAD, _MORE_WORK_SPREAD = 0.6, 0.3
_SLOWER_SPREAD, _OVERLAP_SPREAD = 0.15, 0.3
# With wider bounds, a tail that has another cause would be taken for a nearly full queue.
_LOOKUPS_IN_FLIGHT, _MOST_WORK_SCALE = (0.7, 10), 1.5


class _Request(NamedTuple):
    work_cycles: float
    lookups_in_flight: float
    variation: float


@dataclass(frozen=True)
class FittedService:
    """The scales are the simulator's figures over the formulas'."""

    known: Known
    counts: Sequence[Counted]  # under each allocation, the usual one first
    platform: Platform
    device_writes: float = 0  # lines a second, in which its requests arrive
    stall_scales: Vector | float = 1  # by allocation
    latency_scales: _ByPercentile = field(default_factory=dict)

    def workload(self, store: Stores, work_share: float) -> dict[str, Any]:
        request = self._request(store, work_share)
        return {
            "kind": "service",
            "rate": round(self._rate),
            **store.service_keys(self._references(store)),
            "parallel": round(request.lookups_in_flight, 2),
            "work": max(round(request.work_cycles), 1),
            "variation": round(request.variation, 2),
            **self._packet_keys(store),
        }

    def corrected(self, store: Stores, work_share: float, simulated: Sequence[Counted]) -> Self:
        """`simulated` is what its workload did with this store and share."""
        request = self._request(store, work_share)
        stalls = np.array([each.cycles for each in simulated]) / self._rate - request.work_cycles
        got_seconds = simulated[0].latencies_seconds
        if not stalls[0] > 0 or not got_seconds["p50"] > 0:
            return self
        scales = stalls * request.lookups_in_flight / self._serial_stalls(store, simulated)
        expected = self._latencies_seconds(stalls[0] + request.work_cycles, request.variation)
        # One run's tail is noisy, so it counts only by half.
        latency_scales = {
            key: self.latency_scales.get(key, 1) * (got_seconds[key] / seconds) ** 0.5
            for key, seconds in expected.items()
        }
        scales = np.where(scales > 0, scales, scales[0])
        return replace(self, stall_scales=scales, latency_scales=latency_scales)

    @property
    def _rate(self) -> float:
        return self.known.requests_per_second or 1

    def _packet_keys(self, store: Stores) -> dict[str, str]:
        if not self.device_writes > 0:
            return {}
        lines = min(max(round(self.device_writes / self._rate), 1), _MOST_PACKET_LINES)
        touch = "all" if lines < self._references(store) / 2 else "header"
        return {"packet": f"{lines * LINE_BYTES}B", "touch": touch}

    def _references(self, store: Stores) -> float:
        """For each request."""
        return float(store.references[0] / 1000 * self.counts[0].instructions / self._rate)

    def _serial_stalls(self, store: Stores, counts: Sequence[Counted]) -> Vector:
        """A request's cycles of waiting under each allocation, if no lookups overlap."""
        references, misses = np.array([(c.references, c.misses) for c in counts]).T / self._rate
        hits = np.maximum(np.nan_to_num(references, nan=self._references(store)) - misses, 0)
        cycles = hits * self.platform.llc_hit_cycles + misses * memory_cycles(0, self.platform)
        stalls: Vector = np.maximum(cycles, 1)
        return stalls

    def _request(self, store: Stores, work_share: float) -> _Request:
        """The likeliest. `work_share` is a guess from the IPC, for a log that has no cycles."""
        own, known_seconds = self.counts[0], self.known.fitted_latencies_seconds
        serial = self.stall_scales * self._serial_stalls(store, self.counts)
        ipcs = np.array([each.ipc for each in self.counts])
        throttles = np.array([each.bandwidth_percent for each in self.counts])
        comparable = (throttles == own.bandwidth_percent) & (ipcs > 0)
        guessed_work = max(serial[0] * work_share / (1 - work_share), 1)
        most_cycles = MOST_BUSY_SHARE * own.available_cycles / self._rate
        counted_cycles = min(own.cycles / self._rate, most_cycles)
        has_cycles, has_tail = counted_cycles > 0, bool(known_seconds.keys() - {"p50"})

        def request_at(point: Vector) -> _Request:
            log_work, log_overlap, variation = point.tolist()
            return _Request(float(np.exp(log_work)), float(np.exp(log_overlap)), variation)

        def misfits(point: Vector) -> Vector:
            request, (log_work, log_overlap, variation) = request_at(point), point
            cycles = request.work_cycles + serial / request.lookups_in_flight
            instructions = np.log((cycles * ipcs)[comparable])  # which no allocation changes
            more_work = log_work - np.log(guessed_work)
            latencies = self._latencies_seconds(cycles[0], variation).items()
            return np.array(
                [
                    *(instructions - instructions.mean()) / _IPC_ERROR,
                    np.log(cycles[0] / counted_cycles) / _CYCLES_ERROR
                    if has_cycles
                    else more_work / (_MORE_WORK_SPREAD if more_work > 0 else _LESS_WORK_SPREAD),
                    max(np.log(cycles[0] / most_cycles), 0) / _CYCLES_ERROR,
                    log_overlap / (_OVERLAP_SPREAD if log_overlap > 0 else _SLOWER_SPREAD),
                    *(np.log(each / known_seconds[key]) / LATENCY_ERROR for key, each in latencies),
                    (variation - (0 if has_tail else _USUAL_VARIATION)) / _VARIATION_SPREAD,
                ]
            )

        least, most = np.log(_LOOKUPS_IN_FLIGHT)
        most_work = np.inf if has_cycles else np.log(_MOST_WORK_SCALE * guessed_work)
        start = np.log(max(min(guessed_work, most_cycles / 4), 1)), 0, _USUAL_VARIATION
        bounds = (0, least, 0), (most_work, most, 1)
        return request_at(least_squares(misfits, start, bounds=bounds).x)

    def _latencies_seconds(self, mean_cycles: float, variation: float) -> _ByPercentile:
        """Those that are known, as the simulator should give them."""
        own = self.counts[0]
        busy_share = mean_cycles * self._rate / own.available_cycles
        return {
            key: latency_cycles(mean_cycles, variation, PERCENTILES[key], busy_share, own.cores)
            * self.latency_scales.get(key, 1)
            / self.platform.clock_hz
            for key in self.known.fitted_latencies_seconds
        }
