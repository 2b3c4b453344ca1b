"""How much of a tenant's time is work, and how much is waiting for the LLC and memory."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import isnan
from statistics import fmean
from typing import Self

import numpy as np

from ...models.parsing.units import LINE_BYTES
from ...models.platform import Platform
from .observed import Point

_LOADS_IN_FLIGHT = np.geomspace(1, 32, 61)
_USUAL_CPI, _CPI_SPREAD = 0.6, 0.6  # with no waiting; the spread is of its logarithm
_LEAST_CPI, _MOST_CPI = 0.05, 100
_CYCLES_ERROR, _STALLS_ERROR = 0.04, 0.02  # as shares of all cycles


@dataclass(frozen=True)
class Pace:
    cycles_per_instruction: float
    loads_in_flight: float

    @classmethod
    def at(
        cls, quantile: float, name: str, references: float, points: Sequence[Point], on: Platform
    ) -> Self:
        """One IPC fits much work with little waiting, or the reverse; `quantile` chooses."""
        counts = [point.tenants[name] for point in points]
        cycles = np.array([[each.cycles_per_instruction] for each in counts])
        misses = np.array([[each.per_thousand(each.misses)] for each in counts]) / 1000
        memory = np.array([[_memory_cycles(point, name, on)] for point in points])
        hits, hidden = np.maximum(references / 1000 - misses, 0), on.core.hidden_cycles
        on_misses = misses * (memory - hidden) / _LOADS_IN_FLIGHT
        work = cycles - on_misses - hits * max(on.llc.latency_cycles - hidden, 0) / _LOADS_IN_FLIGHT
        stalled = np.array([[each.miss_stall_cycles / each.paced_instructions] for each in counts])
        busy = (each.cycles / each.paced_instructions for each in counts)
        idle = np.nan_to_num(max(fmean(cycles.ravel()) - fmean(busy), 0))
        usual = np.log(np.maximum(work.mean(axis=0) - idle, 1e-3) / _USUAL_CPI) / _CPI_SPREAD
        errors = np.vstack(
            [
                (work - work.mean(axis=0)) / cycles / _CYCLES_ERROR,
                np.nan_to_num((on_misses - stalled) / cycles / _STALLS_ERROR),
                usual,
            ]
        )
        surprise = (errors**2).sum(axis=0) / 2
        weights = np.exp(surprise.min() - surprise).cumsum()
        index = np.searchsorted(weights, quantile * weights[-1])
        return cls(_allowed(work[:, index].mean()), float(_LOADS_IN_FLIGHT[index]))

    def corrected(self, name: str, points: Sequence[Point], simulated: Sequence[Point]) -> Self:
        wanted, got = (
            fmean(point.tenants[name].cycles_per_instruction for point in each)
            for each in (points, simulated)
        )
        cycles = self.cycles_per_instruction + wanted - got
        if cycles >= self.cycles_per_instruction / 2:
            return replace(self, cycles_per_instruction=_allowed(cycles))
        # Too slow by more than its work explains, so it waits less.
        overlap = min(self.loads_in_flight * got / wanted, 64)
        return replace(self, loads_in_flight=overlap)


def write_share(name: str, point: Point) -> float | None:
    """Traffic beyond misses is write-backs. The socket's is shared out if the tenant has none."""
    own = point.tenants[name]
    memory_bytes, misses = own.memory_bytes, own.misses
    if isnan(memory_bytes) and not point.sockets[own.socket].write_misses > 0:
        memory_bytes, misses = point.sockets[own.socket].memory_bytes, _misses(point, own.socket)
    if isnan(memory_bytes) or not misses:
        return None
    return min(max(memory_bytes / LINE_BYTES / misses - 1, 0), 1)


def _misses(point: Point, socket: int) -> float:
    return float(np.nansum([c.misses for c in point.tenants.values() if c.socket == socket]))


def _memory_cycles(point: Point, name: str, platform: Platform) -> float:
    socket = point.tenants[name].socket
    traffic = np.fmax(point.sockets[socket].memory_bytes, LINE_BYTES * _misses(point, socket))
    curve = np.array(platform.memory.loaded_latency, dtype=np.float64).T
    return float(np.interp(traffic, *curve)) * platform.clock_hz / 1e9


def _allowed(cycles_per_instruction: float) -> float:
    return float(np.clip(cycles_per_instruction, _LEAST_CPI, _MOST_CPI))
