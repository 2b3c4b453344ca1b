"""A stand-in for a best-effort tenant that reads all that its device writes, in unknown blocks."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import log
from statistics import fmean
from typing import Any, Self

import numpy as np

from ...models.parsing.units import KIB, MIB, format_size
from .forwarders import buffer_scale
from .observed import Point
from .steps import Step

_FEW_MISSES = 0.01  # of its reads
_FEW_BYTES = 256 * KIB


@dataclass(frozen=True)
class FittedDisk:
    bytes_per_second: float
    block_bytes: float = 128 * KIB
    blocks_in_flight: float = 32
    block_step: Step = field(default_factory=Step)
    buffer_step: Step = field(default_factory=Step)

    def workload(self) -> dict[str, Any]:
        return {
            "kind": "storage",
            "rate": f"{np.clip(self.bytes_per_second / 1e6, 0.001, 2e5):.3f}MB/s",
            "block": format_size(round(self.block_bytes / (4 * KIB)) * 4 * KIB),
            "depth": round(self.blocks_in_flight),
        }

    def corrected(self, name: str, points: Sequence[Point], simulated: Sequence[Point]) -> Self:
        """The larger a block, the more of it is evicted before it is read."""
        wanted, got = (
            fmean(c.misses / max(c.references, 1) for c in (p.tenants[name] for p in each))
            for each in (points, simulated)
        )
        step = float(np.nan_to_num(0.6 * np.log((wanted + _FEW_MISSES) / (got + _FEW_MISSES))))
        block_step = self.block_step.followed_by(step)
        buffer_step = self.buffer_step.followed_by(log(_growth(name, points, simulated)))
        block_bytes = float(np.clip(self.block_bytes * block_step.scale, 4 * KIB, 4 * MIB))
        depth = self.block_bytes * self.blocks_in_flight * buffer_step.scale / block_bytes
        return replace(
            self,
            block_bytes=block_bytes,
            blocks_in_flight=float(np.clip(depth, 2, 256)),
            block_step=block_step,
            buffer_step=buffer_step,
        )


def _growth(name: str, points: Sequence[Point], simulated: Sequence[Point]) -> float:
    """Of its buffers. Its occupancy shows their size where DDIO's hits do not."""
    if (by_writes := buffer_scale(points[0].tenants[name].socket, points, simulated)) != 1:
        return by_writes
    held_bytes = np.array(
        [[p.tenants[name].occupancy_bytes for p in e] for e in (points, simulated)]
    )
    wanted, got = held_bytes[:, np.isfinite(held_bytes).all(axis=0)].sum(axis=1) + _FEW_BYTES
    return float(np.clip(wanted / got, 0.5, 2))
