"""Where the LLC's slices lie, and how far each is from a core."""

from functools import cache, cached_property
from math import ceil, sqrt

import numpy as np

from ..models import _native
from ..models.platform import Platform
from ..models.slice_hash import built_in, slice_hash_for
from .counts import Vector


class SliceLayout:
    """Slices fill a square mesh row by row, or lie on a ring up to Broadwell and on EPYC. Cores
    are spread evenly over them. Real dies differ in which tiles are fused off."""

    def __init__(self, platform: Platform) -> None:
        self._platform, self._llc, self._limits = platform, platform.llc, platform.limits()
        self.spread, self.extra_cycles = cache(self._spread), cache(self._extra_cycles)

    def slices_for(self, cpu: int, nearest: int | None) -> tuple[int, ...]:
        """That hold the memory which this CPU is the first to use."""
        slices, hops = self._node_slices(cpu), self._hops[self._home(cpu)]
        return tuple(sorted(slices, key=lambda each: hops[each])[:nearest] if nearest else slices)

    def _extra_cycles(self, cpu: int) -> Vector:
        """By slice: what a hit there costs this CPU, beyond its mean over its node's slices."""
        hops = self._hops[self._home(cpu)]
        cycles: Vector = hops - hops[self._node_slices(cpu)].mean()
        return cycles * self._llc.hop_cycles * self._platform.llc_cycle

    def _spread(self, slices: tuple[int, ...]) -> _native.SliceSpread:
        is_whole = len(slices) == self._llc.node_slices
        chooser = slice_hash_for(self._llc) if is_whole else built_in(len(slices))
        return _native.SliceSpread(chooser, slices)

    def _home(self, cpu: int) -> int:
        """Nodes that differ in their cores still have equal slices."""
        limits, own = self._limits, self._node_slices(cpu)
        core = next(n for cores in limits.cores for n, each in enumerate(cores) if cpu in each)
        return min(max(core * self._llc.slices // self._platform.domain_cores, own[0]), own[-1])

    def _node_slices(self, cpu: int) -> range:
        first = self._limits.node_of([cpu]) * self._llc.node_slices
        return range(first, first + self._llc.node_slices)

    @cached_property
    def _hops(self) -> Vector:
        numbers = np.arange(self._llc.slices, dtype=np.float64)
        if self._llc.inclusive or self._platform.vendor == "amd":
            apart = abs(np.subtract.outer(numbers, numbers))
            return np.asarray(np.minimum(apart, self._llc.slices - apart))
        rows, columns = np.divmod(numbers, ceil(sqrt(self._llc.node_slices)))
        return np.asarray(abs(rows[:, None] - rows) + abs(columns[:, None] - columns))
