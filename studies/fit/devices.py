"""A forwarder that stands in for a tenant's I/O, fitted to its socket's DDIO counters."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any, Self

import numpy as np

from ...models.parsing.units import LINE_BYTES
from ...traces.workloads.forwarder import FRAMING_BYTES, LEAST_DESCRIPTORS, Forwarder
from .observed import Point

LEAST_WRITES = 10_000  # lines a second; any machine has a trickle
_USUAL_PACKET_BYTES = 1500
_RINGS = 256, 4096
_SPARE_BUFFERS = Forwarder.model_fields["spare_buffers"].default


@dataclass(frozen=True)
class Device:
    socket: int
    lines_per_second: float
    packet_bytes: int
    descriptors: float
    touch: str

    @classmethod
    def at(cls, quantile: float, name: str, everyone: Collection[str], point: Point) -> Self:
        """Tenants of one socket share its writes by their packets, if they report them."""
        own = point.tenants[name]
        peers = [
            point.tenants[each] for each in everyone if point.tenants[each].socket == own.socket
        ]
        packets, writes = sum(each.packets for each in peers), point.sockets[own.socket].writes
        share, size = 1 / len(peers), _USUAL_PACKET_BYTES
        if packets > 0:
            share, size = own.packets / packets, max(int(writes / packets), 1) * LINE_BYTES
        ring = _RINGS[0] * (_RINGS[1] / _RINGS[0]) ** quantile
        touch = "all" if own.references > share * writes / 2 else "header"
        return cls(own.socket, share * writes, min(size, 2**16), ring, touch)

    def corrected(self, points: Sequence[Point], simulated: Sequence[Point]) -> Self:
        """Writes hit about as far as the buffers fit DDIO's ways."""
        wanted, got = (
            [point.sockets[self.socket] for point in each] for each in (points, simulated)
        )
        hits = [fmean(1.01 - each.write_miss_ratio for each in side) for side in (got, wanted)]
        buffers = (self.descriptors + _SPARE_BUFFERS) * np.clip(hits[0] / hits[1], 0.4, 2.5)
        gain = np.clip(wanted[0].writes / max(got[0].writes, 1), 0.8, 1.25)
        return replace(
            self,
            lines_per_second=self.lines_per_second * gain,
            descriptors=np.clip(np.nan_to_num(buffers) - _SPARE_BUFFERS, LEAST_DESCRIPTORS, 32768),
        )

    def workload(self) -> dict[str, Any]:
        packets = self.lines_per_second / -(-self.packet_bytes // LINE_BYTES)
        gigabits = np.clip(packets * (self.packet_bytes + FRAMING_BYTES) * 8 / 1e9, 0.001, 1600)
        return {
            "kind": "forwarder",
            "rate": f"{gigabits:.3f}Gbps",
            "packet": f"{self.packet_bytes}B",
            "ring": round(self.descriptors),
            "touch": self.touch,
        }
