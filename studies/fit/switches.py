"""A stand-in for a virtual switch. Its forwarders' packets decide all but its work and flows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from .headroom import corrected_work_cycles, work_key
from .observed import Point

_MOST_FLOWS = 10_000  # more do not enlarge its exact-match cache
_MISSES_STEP, _REFERENCES_STEP, _LONGEST_STEP = 1.5, 2, 1.5  # in logarithms
_FEW_MISSES = 0.02  # of its references


@dataclass(frozen=True)
class FittedSwitch:
    is_bottleneck: bool  # and not its forwarders
    work_cycles: float = 0
    flows: float = 300  # of each forwarder that has no table of its own to say how many

    def workload(self) -> dict[str, Any]:
        return {"kind": "switch", **work_key(self.work_cycles)}

    def corrected(self, name: str, points: Sequence[Point], simulated: Sequence[Point]) -> Self:
        wanted, got = points[0].tenants[name], simulated[0].tenants[name]
        few, references = _FEW_MISSES * got.references + 1, max(got.references, 1)
        ratios = (wanted.misses + few) / (got.misses + few), max(wanted.references, 1) / references
        step = np.nansum(np.log(ratios) * (_MISSES_STEP, _REFERENCES_STEP))
        flows = self.flows * np.exp(np.clip(step, -_LONGEST_STEP, _LONGEST_STEP))
        work_cycles = corrected_work_cycles(self.work_cycles, wanted, got, self.is_bottleneck)
        return replace(self, work_cycles=work_cycles, flows=float(np.clip(flows, 1, _MOST_FLOWS)))
