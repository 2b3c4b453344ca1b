"""Stand-ins for tenants with queues. Each has a few numbers, corrected by simulating it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import isnan
from statistics import NormalDist, fmean
from typing import Any, Self

import numpy as np

from ...models.known import Known
from ...models.parsing.units import GIB, KIB, LINE_BYTES, format_size
from ...models.platform import Platform
from ...traces.workloads.forwarder import FRAMING_BYTES, LEAST_DESCRIPTORS
from .observed import Counted, Point

LEAST_WRITES = 10_000  # lines a second; any machine has a trickle
Quantile = Callable[[str], float]  # for each thing that is left open

_USUAL_PACKET_BYTES, _MOST_PACKET_LINES = 1500, 1024
_DESCRIPTOR_LINES = 0.25  # for each packet
_RINGS = 256, 4096
_REFERENCES_PER_PACKET = 2, 8  # where only DDIO's lines are known
_BARE_REFERENCES = 1.6  # for each packet's descriptor and header; it has tables if it makes more
_LEAST_PACKET_CYCLES = 220
_STEEPEST_ZIPF = 1.1
_USUAL_CPI, _CPI_SPREAD = 0.6, 0.4


class Queued(ABC):
    @abstractmethod
    def workload(self) -> dict[str, Any]: ...

    @abstractmethod
    def corrected(self, name: str, points: Sequence[Point], simulated: Sequence[Point]) -> Self: ...


@dataclass(frozen=True)
class FittedForwarder(Queued):
    packets_per_second: float
    packet_bytes: int
    descriptors: float
    touch: str
    table_lines: float  # that a packet reads, of its flows' state
    table_bytes: float
    known: Known

    @classmethod
    def at(
        cls, quantile: Quantile, own: Counted, writes: float, known: Known, platform: Platform
    ) -> Self:
        """`writes` are its share of the lines that devices wrote, if those were counted."""
        packets = known.packets_per_second or own.packets
        size = known.packet_bytes
        reads_all = 0.8 < own.references / writes < 1.3 if writes > 0 else False
        if not packets > 0:
            guess = own.references / _between(*_REFERENCES_PER_PACKET, quantile("packet"))
            guess = min(guess, own.available_cycles / _LEAST_PACKET_CYCLES)
            if not size and (reads_all or not guess > 0):
                size = _USUAL_PACKET_BYTES
            size = size or min(_size_of(writes / guess), _USUAL_PACKET_BYTES)
            packets = writes / (-(-size // LINE_BYTES) + _DESCRIPTOR_LINES)
        if not size and writes > 0:  # a disk's large block counts as several packets
            packets = max(packets, writes / _MOST_PACKET_LINES)
        size = size or (_size_of(writes / packets) if writes > 0 else _USUAL_PACKET_BYTES)
        reads_all &= size > 4 * LINE_BYTES
        extra = 0 if reads_all else np.nan_to_num(own.references / packets - _BARE_REFERENCES)
        ring = known.descriptors or _between(*_RINGS, quantile("ring"))
        touch = "all" if reads_all else "header"
        return cls(packets, size, ring, touch, extra, _footprint_bytes(own, platform), known)

    def workload(self) -> dict[str, Any]:
        gigabits = self.packets_per_second * (self.packet_bytes + FRAMING_BYTES) * 8 / 1e9
        workload = {
            "kind": "forwarder",
            "rate": f"{np.clip(gigabits, 0.001, 1600):.3f}Gbps",
            "packet": f"{self.packet_bytes}B",
            "ring": round(self.descriptors),
            "touch": self.touch,
        }
        if lines := min(round(max(self.table_lines, 0)), 64):
            workload["flows"] = max(round(self.table_bytes / (lines * LINE_BYTES)), 2)
            workload["functions"] = [{"entry": f"{lines * LINE_BYTES}B"}]
        return workload

    def corrected(self, name: str, points: Sequence[Point], simulated: Sequence[Point]) -> Self:
        wanted, got = ([point.tenants[name] for point in each] for each in (points, simulated))
        missing = np.nan_to_num(wanted[0].references - got[0].references) / self.packets_per_second
        # Writes hit about as far as the buffers fit DDIO's ways.
        hits = [
            fmean(1.01 - point.sockets[wanted[0].socket].write_miss_ratio for point in each)
            for each in (simulated, points)
        ]
        ring = self.descriptors * np.clip(np.nan_to_num(hits[0] / hits[1], nan=1), 0.4, 2.5)
        return replace(
            self,
            descriptors=self.known.descriptors or np.clip(ring, LEAST_DESCRIPTORS, 32768),
            table_lines=self.table_lines + (self.touch == "header") * missing / 2,
            table_bytes=_resized(self.table_bytes, wanted, got),
        )


@dataclass(frozen=True)
class FittedService(Queued):
    known: Known
    lookups: float
    size_bytes: float
    exponent: float
    work_cycles: float
    work_share: float  # of its busy cycles, where those were not counted
    cycles_per_instruction: float  # of the platform, which its work runs at
    variation: float = 0.3

    @classmethod
    def at(cls, quantile: Quantile, own: Counted, known: Known, platform: Platform) -> Self:
        rate = known.requests_per_second or 1
        references = np.fmax(own.references, own.misses) / rate
        cpi = _USUAL_CPI * np.exp(_CPI_SPREAD * NormalDist().inv_cdf(quantile("pace")))
        share = min(own.ipc * cpi, 0.95)
        work = min(references * 100 * share / (1 - share), own.available_cycles / rate * share / 2)
        exponent = _STEEPEST_ZIPF * quantile("skew")
        size_bytes, usual = _footprint_bytes(own, platform), platform.core.cycles_per_instruction
        return cls(known, references / 1.6, size_bytes, exponent, work, share, usual)

    def workload(self) -> dict[str, Any]:
        return {
            "kind": "service",
            "rate": round(self.known.requests_per_second or 1),
            "size": format_size(round(self.size_bytes / KIB) * KIB),
            "lookups": max(round(self.lookups), 1),
            "exponent": round(self.exponent, 2),
            "work": max(round(self.work_cycles), 1),
            "variation": round(self.variation, 2),
        }

    def corrected(self, name: str, points: Sequence[Point], simulated: Sequence[Point]) -> Self:
        wanted, got = ([point.tenants[name] for point in each] for each in (points, simulated))
        real, ours, rate = wanted[0], got[0], self.known.requests_per_second or 1
        gain = float(
            np.clip(np.nan_to_num(real.references / max(ours.references, 1), nan=1), 0.3, 3)
        )
        stall_cycles = gain * ours.cycles / rate * (1 - ours.ipc * self.cycles_per_instruction)
        later = np.log(self.known.p99.seconds / ours.p99_seconds) if self.known.p99 else 0
        variation = self.variation + np.nan_to_num(later) / 2
        # A tail that is too long even with equal requests means that they take too much work.
        work_share = self.work_share * float(np.exp(2 * min(variation, 0)))
        work = real.cycles / rate - stall_cycles
        if isnan(work):
            work = stall_cycles * work_share / (1 - work_share)
        return replace(
            self,
            lookups=self.lookups * gain,
            size_bytes=_resized(self.size_bytes, wanted, got),
            work_cycles=float(np.clip(np.nan_to_num(work), 1, 0.9 * real.available_cycles / rate)),
            work_share=work_share,
            variation=float(np.clip(variation, 0, 1)),
        )


def _between(low: float, high: float, quantile: float) -> float:
    return float(low * (high / low) ** quantile)


def _size_of(written_lines: float) -> int:
    return (
        int(np.clip(round(written_lines - _DESCRIPTOR_LINES), 1, _MOST_PACKET_LINES)) * LINE_BYTES
    )


def _footprint_bytes(own: Counted, platform: Platform) -> float:
    """If it used all of its data evenly."""
    limits = platform.limits()
    held_bytes = np.nan_to_num(own.occupancy_bytes, nan=own.mask.ways * limits.way_bytes / 2)
    hit_ratio = np.nan_to_num(1 - own.misses / max(own.references, 1), nan=0.5)
    return float((held_bytes + own.cores * platform.l2.size_bytes) / max(hit_ratio, 0.02))


def _resized(size_bytes: float, wanted: Sequence[Counted], got: Sequence[Counted]) -> float:
    """Towards the measured odds of a miss."""
    odds = [fmean(map(_log_odds_of_a_miss, side)) for side in (wanted, got)]
    step = np.clip(np.nan_to_num(odds[0] - odds[1]) / 3, -1, 1)
    return float(np.clip(size_bytes * np.exp(step), 64 * KIB, 16 * GIB))


def _log_odds_of_a_miss(counted: Counted) -> float:
    ratio = np.clip(counted.misses / max(counted.references, 1), 0, 1)
    return float(np.log((ratio + 0.02) / (1.02 - ratio)))
