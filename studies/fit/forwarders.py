"""A stand-in for a tenant with a device. It has a few numbers, corrected by simulating it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any, Self

import numpy as np

from ...models.known import Known
from ...models.parsing.units import GIB, KIB, LINE_BYTES
from ...models.platform import Platform
from ...traces.workloads.device import BURST_PACKETS
from ...traces.workloads.forwarder import FRAMING_BYTES, LEAST_DESCRIPTORS
from .observed import Counted, Point
from .shapes import between

LEAST_WRITES = 10_000  # lines a second; any machine has a trickle
Quantile = Callable[[str], float]  # for each thing that is left open

_USUAL_PACKET_BYTES, _MOST_PACKET_LINES = 1500, 1024
_DESCRIPTOR_LINES = 0.25  # for each packet
_MOST_SPARE_BUFFERS = 2048
_RINGS = 256, 4096
_REFERENCES_PER_PACKET = 2, 8  # where only DDIO's lines are known
_HIT_RATIO_NOISE = 0.05
_BARE_REFERENCES = 1.6  # for each packet's descriptor and header; it has tables if it makes more
_LEAST_PACKET_CYCLES, _MOST_WORK_CYCLES = 220, 10**7
_LEAST_TABLE_BYTES, _MOST_TABLE_BYTES = 64 * KIB, 16 * GIB
_MOST_TABLE_SCALE = 8  # of an alternative's over the central one's
_MOST_BUSY_SHARE = 0.97  # of one that keeps up
_EDGE_QUANTILE = 0.9  # from which an alternative has no time to spare


@dataclass(frozen=True)
class FittedForwarder:
    packets_per_second: float
    packet_bytes: int
    descriptors: float
    touch: str
    table_lines: float  # that a packet reads, of its flows' state
    table_bytes: float
    known: Known
    spare_buffers: float = 0  # that its driver holds, if a known ring cannot explain DDIO's misses
    work_cycles: float = 0  # for each packet, beyond forwarding it and its lookups

    @classmethod
    def at(
        cls, quantile: Quantile, own: Counted, writes: float, known: Known, platform: Platform
    ) -> Self:
        """`writes` are its share of the lines that devices wrote, if those were counted."""
        packets, size = own.packets * (1 - own.drop_share), known.packet_bytes
        reads_all = reads_all_of(writes, own)
        if not packets > 0:
            guess = own.references / between(*_REFERENCES_PER_PACKET, quantile("packet"))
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
        ring = known.descriptors or between(*_RINGS, quantile("ring"))
        touch = "all" if reads_all else "header"
        offered, table_bytes = packets / (1 - own.drop_share), _footprint_bytes(own, platform)
        # Too much at first, since only an overloaded run shows what a packet costs in full bursts.
        work = max(own.available_cycles / packets - _LEAST_PACKET_CYCLES / 2, 0) * own.is_overloaded
        return cls(offered, size, ring, touch, extra, table_bytes, known, work_cycles=work)

    def with_headroom_used(self, quantile: float, simulated: Counted) -> Self:
        """A poller's counters do not show how much of its time is spare. `simulated` is its run."""
        spare_share = max(_MOST_BUSY_SHARE - simulated.busy_share, 0)
        spare_cycles = spare_share * simulated.available_cycles / self.packets_per_second
        used_share = min(quantile / _EDGE_QUANTILE, 1) ** 2
        return replace(self, work_cycles=self.work_cycles + used_share * spare_cycles)

    def with_table_at(self, quantile: float, simulated: Counted, l2_bytes: int) -> Self:
        """Lookups that nearly always miss say little of the table's size."""
        cached_bytes = simulated.occupancy_bytes + simulated.cores * l2_bytes
        hit_ratio = min(cached_bytes / self.table_bytes, 1)
        other = max(
            hit_ratio + (2 * quantile - 1) * _HIT_RATIO_NOISE, hit_ratio / _MOST_TABLE_SCALE
        )
        return replace(
            self, table_bytes=min(self.table_bytes * hit_ratio / other, _MOST_TABLE_BYTES)
        )

    def workload(self) -> dict[str, Any]:
        gigabits = self.packets_per_second * (self.packet_bytes + FRAMING_BYTES) * 8 / 1e9
        workload = {
            "kind": "forwarder",
            "rate": f"{np.clip(gigabits, 0.001, 1600):.3f}Gbps",
            "packet": f"{self.packet_bytes}B",
            "ring": round(self.descriptors),
            "touch": self.touch,
        }
        if work := min(round(self.work_cycles), _MOST_WORK_CYCLES):
            workload["work"] = work
        if self.spare_buffers > BURST_PACKETS:
            workload["spare"] = round(self.spare_buffers)
        if lines := min(round(max(self.table_lines, 0)), 64):
            workload["flows"] = max(round(self.table_bytes / (lines * LINE_BYTES)), 2)
            workload["functions"] = [{"entry": f"{lines * LINE_BYTES}B"}]
        return workload

    def corrected(self, name: str, points: Sequence[Point], simulated: Sequence[Point]) -> Self:
        wanted, got = ([point.tenants[name] for point in each] for each in (points, simulated))
        real, ours = (each[0].references / self._handled(each[0]) for each in (wanted, got))
        buffers = (self.descriptors + self.spare_buffers) * buffer_scale(name, points, simulated)
        ring = self.known.descriptors or np.clip(buffers, LEAST_DESCRIPTORS, 32768)
        return replace(
            self,
            descriptors=ring,
            spare_buffers=float(np.clip(buffers - ring, 0, _MOST_SPARE_BUFFERS)),
            table_lines=self.table_lines + np.nan_to_num(real - ours) / 2,
            table_bytes=_resized(self.table_bytes, wanted, got),
            work_cycles=max(self.work_cycles + self._missing_cycles(wanted[0], got[0]), 0),
        )

    def _handled(self, counted: Counted) -> float:
        """Packets a second."""
        return max(self.packets_per_second * (1 - counted.drop_share), 1)

    def _missing_cycles(self, wanted: Counted, got: Counted) -> float:
        """Of a packet's work, for the stand-in to be as overloaded as the tenant, or to keep up."""
        if not (wanted.is_overloaded or got.is_overloaded):
            return 0
        needed = (1 if wanted.is_overloaded else _MOST_BUSY_SHARE) / self._handled(wanted)
        taken = (1 if got.is_overloaded else got.busy_share) / self._handled(got)
        return (needed - taken) * wanted.available_cycles


def reads_all_of(writes: float, own: Counted) -> bool:
    return writes > 0 and 0.8 < own.references / writes < 1.3


def buffer_scale(name: str, points: Sequence[Point], simulated: Sequence[Point]) -> float:
    """By which its buffers should grow. Writes hit about as far as those fit DDIO's ways."""
    socket = points[0].tenants[name].socket
    got, wanted = (
        np.array([1.01 - point.sockets[socket].write_miss_ratio for point in each])
        for each in (simulated, points)
    )
    is_off = abs(got - wanted).max() > _HIT_RATIO_NOISE
    return float(np.clip(got.mean() / wanted.mean(), 0.4, 2.5)) if is_off else 1


def known_writes(known: Known, own: Counted) -> float:
    """The lines a second that its device writes, or 0 if its rate or packet size is not known."""
    lines = -(-known.packet_bytes // LINE_BYTES) + _DESCRIPTOR_LINES if known.packet_bytes else 0
    return lines * (known.packets_per_second or 0) * (1 - own.drop_share)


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
    """Towards the measured odds of a miss. Those hardly move while the table is mostly cached, so
    the occupancy adds to the step where it agrees."""
    odds = [fmean(map(_log_odds_of_a_miss, side)) for side in (wanted, got)]
    real_bytes, our_bytes = (side[0].occupancy_bytes + _LEAST_TABLE_BYTES for side in (wanted, got))
    step = np.nan_to_num(odds[0] - odds[1]) / 3
    by_occupancy = min(our_bytes / size_bytes, 1) * np.log(real_bytes / our_bytes)
    step = np.clip(step + (by_occupancy if step * by_occupancy > 0 else 0), -1, 1)
    return float(np.clip(size_bytes * np.exp(step), _LEAST_TABLE_BYTES, _MOST_TABLE_BYTES))


def _log_odds_of_a_miss(counted: Counted) -> float:
    ratio = np.clip(counted.misses / max(counted.references, 1), 0, 1)
    return float(np.log((ratio + 0.02) / (1.02 - ratio)))
