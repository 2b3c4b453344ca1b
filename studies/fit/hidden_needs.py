"""What a tenant may need of the LLC although its counters do not show it."""

from collections.abc import Sequence

from numpy import fmin

from ...models.parsing.units import KIB, LINE_BYTES
from ...traces.workloads.profile_fit import SMALLEST_LOOP_BYTES
from ..search.cache_curves import memory_cycles
from ..search.occupancy_floors import Floors
from .observed import Point
from .run_input import Source

_SAME_IPC = 0.98
_NEGLIGIBLE_LOSS = 0.01
MOST_OF_L2, _L2_REUSE_SECONDS = 0.9, 2e-4


def table_in_l2(name: str, source: Source) -> list[str | float] | None:
    """For a program that makes next to no references. An inclusive LLC holds what it uses in L2,
    and takes that from it with each eviction."""
    own, platform = source.main.tenants[name], source.platform
    if not (own.is_silent and platform.llc.inclusive and name in source.programs):
        return None
    turnover_seconds = source.main.turnover_seconds(name, platform.limits().way_bytes)
    fetched_bytes = LINE_BYTES * max(own.misses, 1) * turnover_seconds
    held_bytes = fmin(own.occupancy_bytes, fetched_bytes) / own.cores
    size_kib = int(min(held_bytes, MOST_OF_L2 * own.l2_share.thread_bytes(platform)) // KIB)
    per_second = own.cores * size_kib * KIB / LINE_BYTES / _L2_REUSE_SECONDS
    table: list[str | float] = [f"{size_kib}KiB", round(min(own.per_thousand(per_second), 100), 3)]
    return table if size_kib * KIB >= SMALLEST_LOOP_BYTES else None


def floors_of(source: Source, simulated: Sequence[Point]) -> Floors:
    """They are shares of what the stand-ins hold, as in `simulated`."""
    fitted = *source.programs, *source.services
    return {
        name: _least_share(name, source.points, simulated)
        for name in fitted
        if source.is_critical(name) and _may_need_more(name, source)
    }


def _may_need_more(name: str, source: Source) -> bool:
    """Beside a victim LLC only page walks are hidden, and each goes with a reference."""
    if source.platform.llc.inclusive:
        return True
    own = source.main.tenants[name]
    walk_cycles = own.references * memory_cycles(0, source.platform)  # NaN if not counted
    is_slight = walk_cycles < _NEGLIGIBLE_LOSS * own.instructions / own.ipc
    return not (is_slight or source.declared.resources(name).has_huge_pages)


def _least_share(name: str, points: Sequence[Point], simulated: Sequence[Point]) -> float:
    usual_ipc = points[0].tenants[name].ipc
    usual_bytes = max(simulated[0].tenants[name].occupancy_bytes, 1)
    shares = (
        ours.tenants[name].occupancy_bytes / usual_bytes
        for real, ours in zip(points, simulated, strict=True)
        if real.tenants[name].is_settled and real.tenants[name].ipc > _SAME_IPC * usual_ipc
    )
    return min((round(each, 2) for each in shares if each < 1), default=1)
