"""A stand-in for a tenant with a NIC. It has a few numbers, corrected by simulating it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from math import log
from typing import Any, Self

import numpy as np

from ...models.known import Known
from ...models.parsing.units import LINE_BYTES
from ...models.platform import Platform
from ...traces.workloads.device import BURST_PACKETS, USUAL_LOADS_IN_FLIGHT
from ...traces.workloads.forwarder import FRAMING_BYTES, LEAST_DESCRIPTORS
from .bursts import FittedBursts, cause_is_open, queue_is_short
from .flow_tables import HIT_RATIO_NOISE, FittedTable
from .headroom import (
    corrected_work_cycles,
    first_work_cycles,
    other_overlap,
    used_headroom_cycles,
    work_key,
)
from .observed import Counted, Point
from .shapes import between
from .steps import Step
from .wiring import DESCRIPTOR_LINES, Wiring, written_lines

Quantile = Callable[[str], float]  # for each thing that is left open

_USUAL_PACKET_BYTES, _MOST_PACKET_LINES = 1500, 1024
_MOST_SPARE_BUFFERS = 2048
_RINGS = 256, 4096
_REFERENCES_PER_PACKET = 2, 8  # where only DDIO's lines are known
# For each packet's descriptors and header. It has tables if it makes more.
_BARE_REFERENCES, _BARE_REFERENCES_VIA_SWITCH = 1.6, 2.2
_LEAST_PACKET_CYCLES = 220
_BURSTS_QUANTILE = 0.7  # from which an alternative has bursts, if the cause of drops is open


@dataclass(frozen=True)
class FittedForwarder:
    packets_per_second: float  # that arrive
    packet_bytes: int
    descriptors: float
    touch: str
    table: FittedTable
    known: Known
    wiring: Wiring
    is_bottleneck: bool  # and not its switch
    work_cycles: float  # for each packet, beyond forwarding it and its lookups
    spare_buffers: float = 0  # that its driver holds, if a known ring cannot explain DDIO's misses
    loads_in_flight: float = USUAL_LOADS_IN_FLIGHT
    bursts: FittedBursts | None = None
    buffer_step: Step = field(default_factory=Step)

    @classmethod
    def at(
        cls,
        quantile: Quantile,
        own: Counted,
        wiring: Wiring,
        known: Known,
        platform: Platform,
        is_bottleneck: bool,
    ) -> Self:
        packets, size = _handled_packets(quantile, own, wiring.writes, known)
        reads_all = reads_all_of(wiring.writes, own) and size > 4 * LINE_BYTES
        bare = _BARE_REFERENCES_VIA_SWITCH if wiring.switch else _BARE_REFERENCES
        extra = 0 if reads_all else np.nan_to_num(own.references / packets - bare)
        descriptors = known.descriptors or between(*_RINGS, quantile("ring"))
        has_bursts = own.is_overloaded and not wiring.switch and queue_is_short(own, known)
        bursts = FittedBursts.at(0.5, own, known, descriptors) if has_bursts else None
        return cls(
            packets / (1 - own.drop_share),
            size,
            descriptors,
            "all" if reads_all else "header",
            FittedTable.of(extra, packets, own, platform),
            known,
            wiring,
            is_bottleneck,
            first_work_cycles(own) * (is_bottleneck and not bursts),
            bursts=bursts,
        )

    def alternative(self, quantile: Quantile, own: Counted, simulated: Counted) -> Self:
        """Its table, overlap of misses, spare time and cause of drops may be open. `simulated` is
        the central stand-in."""
        other = replace(self, table=self.table.at(quantile("table"), simulated))
        if not own.packets > 0:
            return other
        loads, stall_cycles = self.loads_in_flight, 0.0
        if other.table.keys():
            loads, stall_cycles = other_overlap(quantile("overlap"), self.work_cycles, simulated)
        more_cycles = used_headroom_cycles(quantile("work"), simulated, stall_cycles)
        bursts = self._other_bursts(quantile("bursts"), own)
        if bursts and not self.bursts:
            more_cycles += bursts.missing_work_cycles(simulated)
        work_cycles = max(self.work_cycles + more_cycles, 0)
        return replace(other, work_cycles=work_cycles, loads_in_flight=loads, bursts=bursts)

    def workload(self) -> dict[str, Any]:
        gigabits = self.packets_per_second * (self.packet_bytes + FRAMING_BYTES) * 8 / 1e9
        gigabits = float(np.clip(gigabits, 0.001, 1600))
        has_spare, loads = self.spare_buffers > BURST_PACKETS, round(self.loads_in_flight, 2)
        return {
            "kind": "forwarder",
            "rate": f"{gigabits:.5g}Gbps",
            "packet": f"{self.packet_bytes}B",
            "ring": round(self.descriptors),
            "touch": self.touch,
            **work_key(self.work_cycles),
            **({"parallel": loads} if loads != USUAL_LOADS_IN_FLIGHT else {}),
            **(self.bursts.keys(gigabits) if self.bursts else {}),
            **({"via": self.wiring.switch} if self.wiring.switch else {}),
            **({"spare": round(self.spare_buffers)} if has_spare else {}),
            **self.table.keys(),
        }

    def corrected(self, name: str, points: Sequence[Point], simulated: Sequence[Point]) -> Self:
        wanted, got = ([point.tenants[name] for point in each] for each in (points, simulated))
        real, ours = (
            each.references / max(self.packets_per_second * (1 - each.drop_share), 1)
            for each in (wanted[0], got[0])
        )
        step = self.buffer_step.followed_by(
            log(buffer_scale(self.wiring.socket, points, simulated))
        )
        buffers = (self.descriptors + self.spare_buffers) * step.scale
        ring = self.known.descriptors or np.clip(buffers, LEAST_DESCRIPTORS, 32768)
        return replace(
            self,
            descriptors=ring,
            buffer_step=step,
            spare_buffers=float(np.clip(buffers - ring, 0, _MOST_SPARE_BUFFERS)),
            table=self.table.corrected(np.nan_to_num(real - ours), wanted, got),
            work_cycles=self._corrected_work_cycles(wanted[0], got[0]),
            bursts=self.bursts and self.bursts.corrected(wanted[0], got[0]),
        )

    def _other_bursts(self, quantile: float, own: Counted) -> FittedBursts | None:
        """If the cause is open they are the sharpest, whose drops a faster core changes least."""
        if self.bursts:
            return FittedBursts.at(quantile, own, self.known, self.descriptors)
        is_open = cause_is_open(own, self.known) and not self.wiring.switch
        has_some = is_open and quantile > _BURSTS_QUANTILE
        return FittedBursts.at(1, own, self.known, self.descriptors) if has_some else None

    def _corrected_work_cycles(self, wanted: Counted, got: Counted) -> float:
        if self.bursts:
            return max(self.work_cycles + self.bursts.missing_work_cycles(got), 0)
        return corrected_work_cycles(self.work_cycles, wanted, got, self.is_bottleneck)


def reads_all_of(writes: float, own: Counted) -> bool:
    return writes > 0 and 0.8 < own.references / writes < 1.3


def buffer_scale(socket: int, points: Sequence[Point], simulated: Sequence[Point]) -> float:
    """By which a device's buffers should grow. Writes hit about as far as those fit DDIO's ways."""
    got, wanted = (
        np.array([1.01 - point.sockets[socket].write_miss_ratio for point in each])
        for each in (simulated, points)
    )
    is_off = abs(got - wanted).max() > HIT_RATIO_NOISE
    return float(np.clip(got.mean() / wanted.mean(), 0.4, 2.5)) if is_off else 1


def _handled_packets(
    quantile: Quantile, own: Counted, writes: float, known: Known
) -> tuple[float, int]:
    """How many there are in a second, and their size."""
    packets, size = own.handled_packets, known.packet_bytes
    if not packets > 0:
        guess = own.references / between(*_REFERENCES_PER_PACKET, quantile("packet"))
        guess = min(guess, own.available_cycles / _LEAST_PACKET_CYCLES)
        if not size and (reads_all_of(writes, own) or not guess > 0):
            size = _USUAL_PACKET_BYTES
        size = size or min(_size_of(writes / guess), _USUAL_PACKET_BYTES)
        packets = writes / written_lines(size)
    if not size and writes > 0:  # a disk's large block counts as several packets
        packets = max(packets, writes / _MOST_PACKET_LINES)
    return packets, size or (_size_of(writes / packets) if writes > 0 else _USUAL_PACKET_BYTES)


def _size_of(lines: float) -> int:
    return int(np.clip(round(lines - DESCRIPTOR_LINES), 1, _MOST_PACKET_LINES)) * LINE_BYTES
