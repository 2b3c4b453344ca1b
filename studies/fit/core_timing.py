"""How much of a tenant's time is work, and how much is waiting for the LLC and memory."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import isnan
from statistics import fmean
from typing import Self

import numpy as np

from ...models.parsing.units import LINE_BYTES
from ...models.platform import Platform
from ...traces.workloads.profile_fit import Vector
from .observed import Counted, Point

# What is left open, each along an axis of its own. A load that others wait for exposes even the
# part of its latency that the core would hide, which a profile counts as work.
_LOADS_IN_FLIGHT, _BUSY_SHARES, _DEPENDENT_SHARES = (
    each.ravel()
    for each in np.meshgrid(np.geomspace(1, 32, 31), np.geomspace(1, 0.03, 30), [0, 0.5, 1])
)
_USUAL_CPI, _CPI_SPREAD = 0.6, 0.6  # with no waiting; the spread is of its logarithm
_LEAST_CPI, _MOST_CPI = 0.05, 100
_CYCLES_ERROR, _STALLS_ERROR = 0.04, 0.02  # as shares of all cycles
_MOST_REFERENCES = 0.25  # for each instruction
_CHANCE_NEVER_IDLE = {None: 0.6, True: 0.02, False: 1.0}  # by whether it keeps its rate
_IDLE_BELOW = 0.9  # of its cores' cycles


@dataclass(frozen=True)
class Pace:
    cycles_per_instruction: float
    loads_in_flight: float
    busy_share: float = 1  # that is assumed, where neither instructions nor cycles were counted

    @classmethod
    def at(
        cls,
        quantile: float,
        name: str,
        references: float,
        points: Sequence[Point],
        on: Platform,
        polls: bool,
    ) -> Self:
        """One IPC fits much work with little waiting, or the reverse, or a tenant that is often
        idle and so misses more for each instruction. `quantile` chooses by share of waiting."""
        counts = [point.tenants[name] for point in points]
        cycles = np.array([[1 / each.ipc] for each in counts])
        misses = np.array([[each.per_thousand(each.misses)] for each in counts]) / 1000
        memory = np.array([[_memory_cycles(point, name, on)] for point in points])
        hits, hidden = np.maximum(references / 1000 - misses, 0), on.core.hidden_cycles
        each_load = 1 / (_LOADS_IN_FLIGHT * _BUSY_SHARES)
        on_misses = misses * (memory - hidden) * each_load
        work = cycles - on_misses - hits * max(on.llc_hit_cycles - hidden, 0) * each_load
        exposed = _DEPENDENT_SHARES * references / 1000 * min(hidden, on.llc_hit_cycles) * each_load
        stalled = np.array(
            [[each.miss_stall_cycles / max(each.instructions, 1)] for each in counts]
        )
        errors = np.vstack(
            [
                (work - work.mean(axis=0)) / cycles / _CYCLES_ERROR,
                np.nan_to_num((on_misses - stalled) / cycles / _STALLS_ERROR),
                np.log(np.maximum(work.mean(axis=0) - exposed, 1e-3) / _USUAL_CPI) / _CPI_SPREAD,
            ]
        )
        prior = _prior(counts[0], references, polls)
        surprise = (errors**2).sum(axis=0) / 2 - np.log(np.maximum(prior, 1e-300))
        order = np.argsort(on_misses[0], kind="stable")
        weights = np.exp(surprise.min() - surprise)[order].cumsum()
        index = order[np.searchsorted(weights, quantile * weights[-1])]
        chosen = float(_LOADS_IN_FLIGHT[index]), float(_BUSY_SHARES[index])
        return cls(_allowed(work[:, index].mean()), *chosen)

    def demand_per_second(self, counted: Counted) -> float | None:
        """Each core's instructions, for a tenant that is idle part of the time."""
        instructions = counted.instructions * self.busy_share
        is_idle = instructions / counted.ipc < _IDLE_BELOW * counted.available_cycles
        return max(instructions / counted.cores, 1e3) if is_idle else None

    def corrected(self, name: str, points: Sequence[Point], simulated: Sequence[Point]) -> Self:
        wanted, got = (
            fmean(1 / point.tenants[name].ipc for point in each) for each in (points, simulated)
        )
        if isnan(got):
            return self
        cycles = self.cycles_per_instruction + wanted - got
        if cycles >= self.cycles_per_instruction / 2:
            return replace(self, cycles_per_instruction=_allowed(cycles))
        # Too slow by more than its work explains, so it waits less.
        overlap = min(self.loads_in_flight * got / wanted, 64)
        return replace(self, loads_in_flight=overlap)


def _prior(counted: Counted, references: float, polls: bool) -> Vector:
    is_open = isnan(counted.cycles) and not polls
    never_idle = _CHANCE_NEVER_IDLE[counted.keeps_its_rate] if is_open else 1
    possible = (_BUSY_SHARES < 1) & (references / 1000 / _BUSY_SHARES < _MOST_REFERENCES)
    each_idle = (1 - never_idle) * (_BUSY_SHARES == 1).sum() / (_BUSY_SHARES < 1).sum()
    return np.where(_BUSY_SHARES == 1, never_idle, possible * each_idle)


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
