"""How much of its LLC occupancy a critical tenant has been seen to do without."""

from collections.abc import Sequence

from ..search.cache_curves import memory_cycles
from ..search.occupancy_floors import Floors
from .observed import Point
from .run_input import Source

_SAME_IPC = 0.98
_NEGLIGIBLE_LOSS = 0.01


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
    return not (is_slight or source.has_huge_pages(name))


def _least_share(name: str, points: Sequence[Point], simulated: Sequence[Point]) -> float:
    usual_ipc = points[0].tenants[name].ipc
    usual_bytes = max(simulated[0].tenants[name].occupancy_bytes, 1)
    shares = (
        ours.tenants[name].occupancy_bytes / usual_bytes
        for real, ours in zip(points, simulated, strict=True)
        if real.tenants[name].is_settled and real.tenants[name].ipc > _SAME_IPC * usual_ipc
    )
    return min((round(each, 2) for each in shares if each < 1), default=1)
