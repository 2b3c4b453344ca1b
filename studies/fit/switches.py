"""A stand-in for a virtual switch. Its forwarders' packets decide all but its work and flows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from .headroom import corrected_work_cycles, work_key
from .observed import Counted, Point

_CACHED_FLOWS, _MOST_FLOWS = 4096, 10**6  # the first fill its exact-match cache
_MISSES_STEP, _REFERENCES_STEP, _LONGEST_STEP = 1.5, 2, 1.5  # in logarithms
_FEW_MISSES = 0.02  # of its references
_TELLING_EXCESS = 0.1  # of references, in logarithms


@dataclass(frozen=True)
class FittedSwitch:
    is_bottleneck: bool  # and not its forwarders
    work_cycles: float = 0
    flows: float = 300  # of each forwarder that has no table of its own to say how many

    def workload(self) -> dict[str, Any]:
        return {"kind": "switch", **work_key(self.work_cycles)}

    def corrected(self, name: str, points: Sequence[Point], simulated: Sequence[Point]) -> Self:
        wanted, got = points[0].tenants[name], simulated[0].tenants[name]
        flows = np.clip(self.flows * np.exp(self._step(wanted, got)), 1, _MOST_FLOWS)
        work_cycles = corrected_work_cycles(self.work_cycles, wanted, got, self.is_bottleneck)
        return replace(self, work_cycles=work_cycles, flows=float(flows))

    def _step(self, wanted: Counted, got: Counted) -> float:
        """Flows add references and misses until the exact-match cache is full. More flows than
        that take references away, since a miss in that cache reads only a hash."""
        few, references = _FEW_MISSES * got.references + 1, max(got.references, 1)
        ratios = (wanted.misses + few) / (got.misses + few), max(wanted.references, 1) / references
        by_misses, by_references = np.nan_to_num(np.log(ratios))
        if self.flows > _CACHED_FLOWS:
            step = -by_references / _TELLING_EXCESS
        elif by_misses > 0 and by_references < -_TELLING_EXCESS:
            return float(np.log(4 * _CACHED_FLOWS / self.flows))
        else:
            step = _MISSES_STEP * by_misses + _REFERENCES_STEP * by_references
        return float(np.clip(step, -_LONGEST_STEP, _LONGEST_STEP))
