"""Tenants that have not yet come back to their lines since their workload or their mask changed.

Nothing new hits in a victim LLC before the tenant's L2 has turned over, and a loop not before it
comes round. In a cache that is full of the tenant's earlier lines, every figure is flat until then,
so there is no drift to see.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from ...models.platform import Platform
from ...traces.workload import Lap
from ..counts import COLUMN, REFERENCES, Vector
from .drift import Block
from .tolerances import FEW_REFERENCES_PER_NS, TOLERANCES

_LAPS = 1.25  # so that the blocks also hold some of the second
# After a tenant has missed so many times the lines that it holds, a loop is too long to hit. Two
# rules keep a part of any loop, and that part is then within the tolerance.
_USUAL_TURNOVERS = 4
_TURNOVERS = dict.fromkeys(("bimodal", "duelling"), 1 / TOLERANCES["miss_ratios"])
_NEGLIGIBLE_SHARE = TOLERANCES["miss_ratios"] / 4  # of a tenant's references


@dataclass
class _Progress:
    laps: Sequence[Lap]
    cores: int
    instructions: float = 0
    references: float = 0
    misses: float = 0


class FirstLaps:
    def __init__(self, platform: Platform) -> None:
        self._turnovers = _TURNOVERS.get(platform.llc.replacement, _USUAL_TURNOVERS)
        self._l2_lines = platform.l2.sets * platform.l2.ways
        self._by_owner: dict[int, _Progress] = {}

    def begin(self, owner: int, laps: Sequence[Lap], cores: int) -> None:
        self._by_owner[owner] = _Progress(laps, cores)

    def forget(self, owner: int) -> None:
        self._by_owner.pop(owner, None)

    def add(self, counters: Vector) -> None:
        """Of simulated time, by owner and COLUMN."""
        for owner, progress in self._by_owner.items():
            progress.instructions += counters[owner, COLUMN["instructions"]]
            progress.references += counters[owner, REFERENCES].sum()
            progress.misses += counters[owner, COLUMN["llc_misses"]]

    def are_done(self, lately: Block) -> bool:
        for owner in [each for each in self._by_owner if self._is_done(each, lately)]:
            self.forget(owner)
        return not self._by_owner

    def _is_done(self, owner: int, lately: Block) -> bool:
        progress, counters = self._by_owner[owner], lately.counters[owner]
        held_lines = lately.line_ns[:, owner].sum() / lately.time_ns
        references = counters[REFERENCES].sum()
        if references < FEW_REFERENCES_PER_NS * lately.time_ns:
            return True
        if progress.references < _LAPS * self._l2_lines * progress.cores:
            return False
        few_lines = _NEGLIGIBLE_SHARE * references
        return progress.misses >= self._turnovers * held_lines or all(
            progress.instructions >= _LAPS * lap.instructions * progress.cores
            or lap.lines * counters[COLUMN["instructions"]] / lap.instructions < few_lines
            for lap in progress.laps
        )
