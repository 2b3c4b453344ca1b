"""What the other tenants and the devices bring into one tenant's ways."""

import numpy as np

from ...models.parsing.units import LINE_BYTES
from ...models.platform import Platform
from ...traces.workloads.profile_fit import Vector
from .estimate import estimate_of, new_life_seconds
from .observed import Counted, Point
from .shapes import Guess
from .surroundings import WINDOWS_SECONDS, Surroundings


def surroundings_of(
    name: str, point: Point, age_seconds: float, others: Guess, platform: Platform
) -> Surroundings:
    """Whoever has no shape in `others` is taken to stream its misses, and to keep what it hits."""
    own, limits = point.tenants[name], platform.limits()
    around = Surroundings(point.turnover_seconds(name, limits.way_bytes), age_seconds)
    bytes_per_rate = LINE_BYTES * new_life_seconds(platform, own, around)

    def brought_bytes(other: str, counted: Counted) -> Vector:
        if other not in others:
            return counted.misses * bytes_per_rate + _hit_bytes(counted)
        theirs = around._replace(turnover_seconds=point.turnover_seconds(other, limits.way_bytes))
        return estimate_of(others[other], counted, theirs).brought_bytes()

    rivals = {n: c for n, c in point.tenants.items() if n != name and c.llc == own.llc}
    traffic = point.sockets[own.socket]
    sources = [(c.mask, brought_bytes(n, c)) for n, c in rivals.items() if c.mask & own.mask]
    sources += [(traffic.ddio_mask, traffic.write_misses * bytes_per_rate)]
    pressure: Vector = 0 * WINDOWS_SECONDS
    for mask, amounts in (each for each in sources if each[0]):
        shared_ways = (mask & own.mask).ways
        # However fast it fills them, it can take only the ways that it has.
        most_bytes = shared_ways * limits.way_bytes if own.mask - mask else np.inf
        pressure += np.minimum(np.nan_to_num(shared_ways / mask.ways * amounts), most_bytes)
    for each in (c for c in rivals.values() if c.leftover_bytes and own.mask - c.mask):
        share = (own.mask - each.mask).ways / (limits.ways - each.mask.ways)
        pressure += share * _leftover_bytes(each)
    return around._replace(pressure_bytes=pressure)


def _hit_bytes(counted: Counted) -> Vector:
    """Within each window, up to the share of its lines that hits account for."""
    hits = np.fmax(counted.references - counted.misses, 0)
    kept_bytes = np.nan_to_num(counted.occupancy_bytes * hits / max(hits + counted.misses, 1))
    hit_bytes: Vector = np.minimum(hits * LINE_BYTES * WINDOWS_SECONDS, kept_bytes)
    return hit_bytes


def _leftover_bytes(counted: Counted) -> Vector:
    """Lines stay in ways that their owner has lost for as long as it hits them in each window."""
    hit_bytes = np.fmax(counted.references - counted.misses, 0) * LINE_BYTES * WINDOWS_SECONDS
    kept_bytes: Vector = -counted.leftover_bytes * np.expm1(-hit_bytes / counted.leftover_bytes)
    return kept_bytes
