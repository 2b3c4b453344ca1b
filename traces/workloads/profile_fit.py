"""Fitting loops, and a core's pace, to a measured curve. docs/workloads.md explains the method.

The formulas here only choose the stream. What it then does is up to the simulated caches.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ...models.parsing.units import KIB, LINE_BYTES, MIB
from ...models.platform import Platform
from .measured_curve import MeasuredCurve

Vector = NDArray[np.float64]

SMALLEST_LOOP_BYTES = 64 * KIB
_DISTANCES = 48
_ROUNDS = 3
_STREAM_BYTES = 256 * MIB
_NEGLIGIBLE_MPKI = 1  # below this, errors count in misses and not in shares
_REFERENCES_WEIGHT = 0.3
_USUAL_LOADS_IN_FLIGHT = 4  # where there are too few misses to tell


@dataclass(frozen=True)
class Fit:
    loops: tuple[tuple[int, float], ...]  # bytes, and accesses for each thousand instructions
    cycles_per_instruction: float | None = None  # with no waiting for the LLC or memory
    loads_in_flight: float | None = None


@lru_cache(maxsize=256)
def fit(curve: MeasuredCurve, platform: Platform) -> Fit:
    """`platform` is, but for the size of a way, the machine that the curve was measured on."""
    way_bytes = curve.way_bytes or platform.limits().way_bytes
    cached_bytes = platform.l2.size_bytes + max(curve.ways) * way_bytes
    distances = np.append(
        np.geomspace(1.15 * platform.l2.size_bytes, 2 * cached_bytes, _DISTANCES),
        max(_STREAM_BYTES, 8 * cached_bytes),
    )
    rates = np.zeros_like(distances)
    for _ in range(_ROUNDS):  # the chances depend a little on the mix
        past_l2, past_llc = (
            _even_miss_chances(distances, curve.ways, way_bytes, platform)
            if curve.has_huge_pages
            else _miss_chances(distances, rates, curve.ways, way_bytes, platform)
        )
        rates = _fit_rates(curve, past_l2, past_llc)
    loops = loops_with(distances, rates)
    if curve.ipc is None:
        return Fit(loops)
    misses = past_llc @ rates
    pace = _fit_pace(np.array(curve.ipc), past_l2 @ rates - misses, misses, rates.sum(), platform)
    return Fit(loops, *pace)


def _fit_rates(curve: MeasuredCurve, past_l2: Vector, past_llc: Vector) -> Vector:
    from scipy.optimize import nnls

    rows, wanted = past_llc, np.array(curve.mpki)
    scales = np.maximum(wanted, _NEGLIGIBLE_MPKI)
    if curve.rpki is not None:
        rows, wanted = np.vstack([rows, past_l2]), np.append(wanted, curve.rpki)
        scales = np.append(scales, max(curve.rpki, _NEGLIGIBLE_MPKI) / _REFERENCES_WEIGHT)
    rates: Vector = nnls(rows / scales[:, None], wanted / scales, maxiter=10_000)[0]
    return rates


def _miss_chances(
    distances_bytes: Vector,
    rates: Vector,
    ways: tuple[int, ...],
    way_bytes: int,
    platform: Platform,
) -> tuple[Vector, Vector]:
    """For a line that is used again after so many other bytes: in L2, and by ways in the LLC.

    Random 4K frames make the number of other lines in its set a Poisson count, and it is gone once
    they are as many as the set has ways. A victim LLC sees only the lines that L2 has no room for,
    and those now in L2 that came back from it in the meantime.
    """
    from scipy.special import gammainc as chance_of_at_least

    l2 = platform.l2
    past_l2, overflow = through_l2(distances_bytes, platform)
    used_twice = np.clip(distances_bytes[:, None] / distances_bytes - 1, 0, 1)
    came_back = l2.ways * (used_twice @ (rates * past_l2)) / (rates.sum() or 1)
    victim_bytes = (overflow + came_back) * l2.sets * LINE_BYTES
    in_llc_bytes = distances_bytes if platform.llc.inclusive else victim_bytes
    return past_l2, chance_of_at_least(np.array(ways)[:, None], in_llc_bytes / way_bytes)


def _even_miss_chances(
    distances_bytes: Vector, ways: tuple[int, ...], way_bytes: int, platform: Platform
) -> tuple[Vector, Vector]:
    """Huge pages fill all sets alike, so a line is gone as soon as its set has one too many."""
    l2 = platform.l2
    past_l2 = np.clip(l2.ways * (distances_bytes / l2.size_bytes - 1), 0, 1)
    in_llc_bytes = distances_bytes - (0 if platform.llc.inclusive else l2.size_bytes)
    return past_l2, np.clip(in_llc_bytes / way_bytes - np.array(ways)[:, None], 0, 1)


def through_l2(distances_bytes: Vector, platform: Platform) -> tuple[Vector, Vector]:
    """The chance of missing L2, and the mean number of lines that a set has no room for."""
    from scipy.special import gammainc as chance_of_at_least

    ways, in_set = platform.l2.ways, distances_bytes / LINE_BYTES / platform.l2.sets
    past = chance_of_at_least(ways, in_set)
    return past, in_set * past - ways * chance_of_at_least(ways + 1, in_set)


def loops_with(distances_bytes: Vector, rates: Vector) -> tuple[tuple[int, float], ...]:
    """Loops that have these reuse distances when they run together.

    While one goes round once, all of each quicker loop is touched, and of it and the slower ones
    a part in proportion to their rates.
    """
    loops: list[tuple[int, float]] = []
    too_slow = 0.0  # for a loop of its own, so that the next one takes it over
    for index, distance in enumerate(distances_bytes):
        if rates[index]:
            rate = rates[index] + too_slow
            share = rate / (rates[index:].sum() + too_slow)
            size = round((distance - sum(size for size, _ in loops)) * share / (4 * KIB)) * 4 * KIB
            too_slow = rate if size < SMALLEST_LOOP_BYTES else 0
            loops += [] if too_slow else [(size, float(f"{max(rate, 1e-4):.4g}"))]
    return tuple(loops) or ((SMALLEST_LOOP_BYTES, 1.0),)


def _fit_pace(
    ipc: Vector, hits: Vector, misses: Vector, accesses: float, platform: Platform
) -> tuple[float, float]:
    """Counts are for each thousand instructions. This follows `Stalls` in sim/engine/timing.hpp."""
    from scipy.optimize import least_squares

    core, memory = platform.core, platform.memory.loaded_latency
    traffic = misses / 1000 * ipc * platform.clock_hz * LINE_BYTES
    memory_ns = np.interp(traffic, *np.array(memory, dtype=np.float64).T)
    waits = (
        (hits, platform.llc_hit_cycles, None),
        (misses, memory_ns * platform.clock_hz / 1e9, core.prefetches_in_flight),
    )

    def errors(parameters: Vector) -> Vector:
        cycles_per_instruction, exposed_share = parameters
        work_cycles = 1000 * cycles_per_instruction / max(accesses, 1e-9)
        cycles = 1000 * cycles_per_instruction
        for count, latency, deepest in waits:
            in_flight = max(core.reads_in_flight, min(1 / exposed_share, deepest or 0))
            least = np.maximum(latency / in_flight - work_cycles, 0)
            cycles += count * np.maximum((latency - core.hidden_cycles) * exposed_share, least)
        drift = exposed_share - 1 / _USUAL_LOADS_IN_FLIGHT
        return np.append(ipc * cycles / 1000 - 1, 0.01 * drift)

    start = [np.clip(1 / ipc.max(), 0.06, 99), 1 / _USUAL_LOADS_IN_FLIGHT]
    found = least_squares(errors, start, bounds=([0.05, 1 / 64], [100, 1])).x
    return round(float(found[0]), 4), round(float(1 / found[1]), 2)
