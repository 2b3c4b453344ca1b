"""How much of a tenant's time is work, and how much is waiting for the LLC and memory."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import isnan
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import lsq_linear

from ...models.parsing.units import LINE_BYTES, NS_PER_SECOND
from ...models.platform import Platform
from ...sim.native_config import mba_delay_ns
from ...traces.workloads.profile_fit import Vector
from ..search.cache_curves import memory_cycles
from .observed import Counted, Point

# What is left open, each along an axis of its own. A load that others wait for exposes even the
# part of its latency that the core would hide, which a profile counts as work. Fewer than one load
# in flight stands for page walks, or for memory that is slower than the platform says.
_LOADS_IN_FLIGHT, _BUSY_SHARES, _DEPENDENT_SHARES = (
    each.ravel()
    for each in np.meshgrid(np.geomspace(0.6, 32, 160), np.geomspace(1, 0.03, 24), [0, 0.5, 1])
)
_CHANCE_SERIAL, _SERIAL_SPREAD = 0.4, 0.2  # that loads do not overlap, and the error of a latency
# Cycles for an instruction with no waiting: a chance, a median, and the spread of the logarithm.
# 85 SPEC runs that seldom miss give 0.5 and 0.3. Servers also wait for their code and their TLB.
_USUAL_CPIS = (0.85, 0.5, 0.33), (0.15, 1.2, 0.6)
_LEAST_CPI, _MOST_CPI, _GATED_CPIS = 0.05, 100, (0.15, 2.5)
_CYCLES_ERROR, _STALLS_ERROR, _GATE_ERROR = 0.04, 0.02, 0.15  # as shares of all cycles
_MOST_REFERENCES = 0.25  # for each instruction
_CHANCE_NEVER_IDLE = {None: 0.7, True: 0.02, False: 1.0}  # by whether it keeps its rate
_TELLING_SPEEDUP, _MOST_LATENCY_SCALE = 1.3, 1.5
_TELLING_MISSES = 0.1  # the share of them that must go, or the speedup has another cause
_CHANGE_COSTS, _MOST_CHANGE, _MOST_IN_FLIGHT = (0.08, 0.15), 0.5, 64  # in one correction
_LAST_CHANGE_COSTS = 0.03, 0.05
_MOST_WORK_SHARE = 0.98
_IDLE_BELOW = 0.9  # of its cores' cycles


@dataclass(frozen=True)
class Pace:
    cycles_per_instruction: float
    loads_in_flight: float
    busy_share: float  # that is assumed, where neither instructions nor cycles were counted
    work_share: float  # of its busy cycles, in which it waits for no load
    miss_cycles: float  # that a miss adds to a hit, for instructions as they were counted

    def demand_per_second(self, counted: Counted) -> float | None:
        """Each core's instructions, for a tenant that is idle part of the time."""
        instructions = counted.instructions * self.busy_share
        is_idle = instructions / counted.ipc < _IDLE_BELOW * counted.available_cycles
        return max(instructions / counted.cores, 1e3) if is_idle else None

    def corrected(
        self, name: str, points: Sequence[Point], simulated: Sequence[Point], is_last: bool = False
    ) -> Self:
        """It leaves out what is due to other misses than were counted, which the shapes mend. The
        last correction makes up for those too, since advice goes by the speeds."""
        rows = []
        for real, ours in zip(points, simulated, strict=True):
            own, got = real.tenants[name], ours.tenants[name]
            extra_misses = (got.per_thousand(got.misses) - own.per_thousand(own.misses)) / 1000
            expected = 1 / got.ipc - (0 if is_last else extra_misses * self.miss_cycles)
            if own.is_settled and expected > 0:
                stalls = max(expected - self.cycles_per_instruction, 0)
                rows.append(own.ipc * np.array([self.cycles_per_instruction, stalls, expected]))
        if not rows:
            return self
        # Shares by which its work and its stalls should grow. One allocation leaves a choice.
        parts, totals = np.array(rows)[:, :2], np.array(rows)[:, 2]
        equations = np.vstack([parts, np.diag(_LAST_CHANGE_COSTS if is_last else _CHANGE_COSTS)])
        least = -_MOST_CHANGE, max(self.loads_in_flight / _MOST_IN_FLIGHT - 1, -_MOST_CHANGE)
        most = np.inf, min(self.loads_in_flight - 1, 1) + 1e-9
        work, stalls = 1 + lsq_linear(equations, [*(1 - totals), 0, 0], (least, most)).x
        return replace(
            self,
            cycles_per_instruction=_allowed(self.cycles_per_instruction * work),
            loads_in_flight=max(float(self.loads_in_flight / stalls), 1),
            miss_cycles=float(self.miss_cycles * stalls),
        )


class Paces:
    """One IPC fits much work with little waiting, or the reverse, or a tenant that is often idle
    and so misses more for each instruction. `weights` say how likely each such case is."""

    def __init__(
        self,
        name: str,
        references: float,
        points: Sequence[Point],
        on: Platform,
        polls: bool,
        is_service: bool,
    ) -> None:
        points = _throttled_as_usual(name, points)
        counts = [point.tenants[name] for point in points]
        cycles = np.array([[1 / each.ipc] for each in counts])
        misses = np.array([[each.per_thousand(each.misses)] for each in counts]) / 1000
        gate = mba_delay_ns(on, counts[0].bandwidth_percent) * on.clock_hz / NS_PER_SECOND
        memory = np.array([[_memory_cycles(point, name, on) + gate / 2] for point in points])
        hits, hidden = np.maximum(references / 1000 - misses, 0), on.core.hidden_cycles
        each_load = 1 / (_LOADS_IN_FLIGHT * _BUSY_SHARES)
        on_misses = misses * (memory - hidden) * each_load
        stalls = on_misses + hits * max(on.llc_hit_cycles - hidden, 0) * each_load
        uncached = np.array([[each.per_thousand(each.uncached_lines)] for each in counts]) / 1000
        gate_shares = (misses + uncached) * gate / _BUSY_SHARES / cycles  # of what MBA allows
        gate_shares += np.array([[each.share_of_rate_limit] for each in counts]) / _BUSY_SHARES
        at_gate = _cycles_at_gate(gate_shares, cycles - stalls)
        work = cycles - stalls - at_gate
        exposed = _DEPENDENT_SHARES * references / 1000 * min(hidden, on.llc_hit_cycles) * each_load
        bare = np.maximum(work.mean(axis=0) - exposed, 1e-3)
        stalled = np.array(
            [[each.miss_stall_cycles / max(each.instructions, 1)] for each in counts]
        )
        errors = np.vstack(
            [
                (work - work.mean(axis=0)) / cycles / _CYCLES_ERROR,
                np.nan_to_num((on_misses + at_gate - stalled) / cycles / _STALLS_ERROR),
            ]
        )
        prior = _prior(counts[0], references, polls) * _density_of_work(bare)
        prior *= (_BUSY_SHARES == 1) | (gate_shares[0] < 1 + _GATE_ERROR)
        if is_service:  # as in its stand-in
            prior *= _DEPENDENT_SHARES == 1
        surprise = (errors**2).sum(axis=0) / 2 - np.log(np.maximum(prior, 1e-300))
        self.weights: Vector = np.exp(surprise.min() - surprise)
        self.weights /= self.weights.sum()
        self._cycles, self._misses, self._bare = cycles[0, 0], misses[0, 0], bare
        self._work = (cycles - at_gate - stalls * np.minimum(_LOADS_IN_FLIGHT, 1)).mean(axis=0)
        self._at_gate = at_gate[0]
        self._each_miss = (memory[0, 0] - on.llc_hit_cycles) * each_load
        peak_lines = on.memory.loaded_latency[-1][0] / LINE_BYTES
        self._most_speedup = max(peak_lines / max(counts[0].uncached_lines, 1), 1)
        own_traffic = np.fmax(counts[0].memory_bytes, LINE_BYTES * counts[0].misses)
        self._each_miss_alone = (memory_cycles(own_traffic, on) - on.llc_hit_cycles) * each_load

    def case(self, index: int) -> Pace:
        overlap, busy_share = max(float(_LOADS_IN_FLIGHT[index]), 1), float(_BUSY_SHARES[index])
        miss_cycles = float(self._each_miss[index] * _LOADS_IN_FLIGHT[index] / overlap)
        work_share = min(float(self._bare[index] / self._cycles), _MOST_WORK_SHARE)
        return Pace(_allowed(self._work[index]), overlap, busy_share, work_share, miss_cycles)

    def central(self) -> Pace:
        """The median by share of waiting. It sleeps only if that is likelier than not."""
        sleeps = _BUSY_SHARES < 1
        weights = self.weights * (sleeps == (self.weights[sleeps].sum() > 0.5))
        order = np.argsort(self._bare + self._at_gate, kind="stable")
        return self.case(order[np.searchsorted(weights[order].cumsum(), weights.sum() / 2)])

    def speedups(self, cases: NDArray[np.intp], misses_alone: Vector) -> Vector:
        """With so many misses for each thousand instructions, and memory to itself."""
        left = np.minimum(misses_alone / 1000, self._misses) * self._each_miss_alone[cases]
        saved = self._misses * self._each_miss[cases] + self._at_gate[cases] - left
        least_cycles = max(_LEAST_CPI, self._cycles / self._most_speedup)
        speedups: Vector = self._cycles / np.clip(self._cycles - saved, least_cycles, self._cycles)
        return speedups


def least_latency_scale(name: str, points: Sequence[Point], on: Platform) -> float:
    """By how much memory must be slower than the platform says, for a busy tenant's IPC to follow
    its misses as it did. Even loads that never overlap cannot lose more than the latency."""
    by_ipc = sorted(_throttled_as_usual(name, points), key=lambda point: point.tenants[name].ipc)
    slow, fast = by_ipc[0], by_ipc[-1]
    low, high = slow.tenants[name], fast.tenants[name]
    extra_misses = (low.per_thousand(low.misses) - high.per_thousand(high.misses)) / 1000
    may_sleep = isnan(low.cycles) and low.keeps_its_rate is not False
    misses_less = extra_misses > _TELLING_MISSES * low.per_thousand(low.misses) / 1000
    is_telling = high.ipc > _TELLING_SPEEDUP * low.ipc and misses_less
    is_throttled = low.bandwidth_percent < 100 or low.share_of_rate_limit
    if may_sleep or is_throttled or not is_telling:
        return 1
    miss_cycles = (1 / low.ipc - 1 / high.ipc) / extra_misses + on.llc_hit_cycles
    return float(np.clip(miss_cycles / _memory_cycles(slow, name, on), 1, _MOST_LATENCY_SCALE))


def _throttled_as_usual(name: str, points: Sequence[Point]) -> list[Point]:
    """The delay of another MBA setting would be taken for that of misses."""
    usual = points[0].tenants[name].bandwidth_percent
    return [point for point in points if point.tenants[name].bandwidth_percent == usual]


def _cycles_at_gate(gate_shares: Vector, unstalled_cycles: Vector) -> Vector:
    """A tenant that runs as fast as MBA lets it shows nothing of its work, so each case has its
    own. It waits at the gate for the rest of the time."""
    is_held = abs(gate_shares - 1) < _GATE_ERROR
    work = np.random.default_rng(0).uniform(*_GATED_CPIS, len(_BUSY_SHARES))
    waits: Vector = np.where(is_held, np.maximum(unstalled_cycles - work, 0), 0)
    return waits


def _density_of_work(cycles: Vector) -> Vector:
    parts = (
        chance / spread * np.exp(-((np.log(cycles / usual) / spread) ** 2) / 2)
        for chance, usual, spread in _USUAL_CPIS
    )
    density: Vector = sum(parts) / cycles
    return density


def _prior(counted: Counted, references: float, polls: bool) -> Vector:
    is_open = isnan(counted.cycles) and not polls
    never_idle = _CHANCE_NEVER_IDLE[counted.keeps_its_rate] if is_open else 1
    possible = (_BUSY_SHARES < 1) & (references / 1000 / _BUSY_SHARES < _MOST_REFERENCES)
    each_idle = (1 - never_idle) * (_BUSY_SHARES == 1).sum() / (_BUSY_SHARES < 1).sum()
    serial, overlapped = (
        np.exp(-((np.log(_LOADS_IN_FLIGHT) / _SERIAL_SPREAD) ** 2) / 2),
        (_LOADS_IN_FLIGHT > 1),
    )
    overlap = _CHANCE_SERIAL * serial / serial.sum()
    overlap += (1 - _CHANCE_SERIAL) * overlapped / overlapped.sum()
    prior: Vector = overlap * np.where(_BUSY_SHARES == 1, never_idle, possible * each_idle)
    return prior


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
    return memory_cycles(traffic, platform)


def _allowed(cycles_per_instruction: float) -> float:
    return float(np.clip(cycles_per_instruction, _LEAST_CPI, _MOST_CPI))
