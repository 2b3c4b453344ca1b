"""What a tenant's work costs as it holds more of the LLC, by formula and without simulating it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import gammainc as chance_of_at_least

from ...models import _native
from ...models.parsing.units import LINE_BYTES, NS_PER_SECOND
from ...models.platform import Platform
from ...runs.summary_types import Summary, named
from ...traces.workload import Workload
from ...traces.workloads.profile import Profile
from ...traces.workloads.profile_fit import Vector, through_l2
from ...traces.workloads.service import Service

HELD_SHARES = np.geomspace(1e-3, 1, 48)  # of the LLC

_SHARPNESS = 8  # of the time for which a line stays, as the shape of a gamma distribution
_LEAST_STREAM_SHARE = 1e-3  # of a tenant's references, so that one that fits still grows a little
_STEEPEST_AGE = 4  # in logarithms of what is held; the estimate oscillates on a steeper one
_MOST_STALL_SHARE = 0.7  # of the busy time of a tenant that is known only by its counters
_LEAST_HELD_WAYS = 0.25  # by such a tenant; with less, its hits are on what a device wrote
_POPULARITY_BANDS = 24


def has_curve(workload: Workload | None) -> bool:
    return isinstance(workload, Profile | Service)


def store_misses(size_bytes: Vector, exponents: Vector, caches_bytes: Vector) -> Vector:
    """By store and then by size of an LRU cache: the lines that a service's lookup misses.

    After Che et al. Each line of the index has one popular key, and its share of the others.
    """
    keys = np.maximum(size_bytes[:, None] / LINE_BYTES, 2 * _native.KEYS_PER_INDEX_LINE)
    power = (1 - exponents + 1e-6)[:, None]
    index_lines, steps = keys / _native.KEYS_PER_INDEX_LINE, np.linspace(0, 1, _POPULARITY_BANDS)

    def bands(items: Vector) -> tuple[Vector, Vector]:
        ranks = np.maximum(items, 2) ** steps
        up_to = ((ranks + 0.5) ** power - 0.5**power) / ((keys + 0.5) ** power - 0.5**power)
        return np.diff(ranks, prepend=0), np.diff(up_to, prepend=0)

    (values, of_values), (index, of_index) = bands(keys), bands(index_lines)
    of_index += (1 - of_index.sum(axis=1, keepdims=True)) * index / index_lines
    lines, chances = np.hstack([values, index]), np.hstack([of_values, of_index])
    lookups = (300 * keys) ** np.linspace(0.2, 1, 64)
    unseen = np.exp(-lookups[..., None] * (chances / lines)[:, None])
    seen_bytes = LINE_BYTES * ((1 - unseen) * lines[:, None]).sum(axis=2)
    misses = (unseen * chances[:, None]).sum(axis=2)
    return np.array(
        [np.interp(caches_bytes, *each) for each in zip(seen_bytes, misses, strict=True)]
    )


@dataclass(frozen=True)
class Work:
    """One unit of a core's work, such as an instruction or a request."""

    distances_bytes: Vector  # of reuse, rising
    accesses: Vector  # at each distance
    cycles: float  # with no waiting
    hit_cycles: float
    miss_cycles: float
    most_per_second: float

    @classmethod
    def of(
        cls, workload: Workload | None, name: str, cores: int, now: Summary, on: Platform
    ) -> Self:
        """`now` gives the load on memory, and the counters of a workload that has no curve."""
        own = now["tenants"][name]
        traffic = now["sockets"][own["socket"] or 0]["memory_bytes_per_second"] or 0
        latencies = on.llc_hit_cycles, memory_cycles(traffic, on)
        exposed = np.maximum(np.array(latencies) - on.core.hidden_cycles, 0)
        if isinstance(workload, Profile):
            profile = workload.fitted_to(on)
            sizes, rates = np.array(sorted(profile.loops or (), key=lambda e: e[0] / e[1])).T
            distances = np.minimum(sizes, np.outer(sizes / rates, rates)).sum(axis=1)
            hit, miss = exposed / profile.loads_in_flight
            cycles, most = profile.cycles_per_instruction or 1, profile.demand_per_second or np.inf
            return cls(distances, rates / 1000, cycles, hit, miss, most)
        if isinstance(workload, Service):
            store = np.array([workload.size_bytes], float), np.array([workload.exponent])
            edges = np.geomspace(1e-3, 1.13, 72) * workload.size_bytes
            accesses = -np.diff(store_misses(*store, edges)[0]) * workload.lookups
            rate = max(own["operations_per_second"] or 0, 1) / cores
            distances = np.sqrt(edges[1:] * edges[:-1]) / cores
            return cls(distances, accesses, workload.work_cycles, *latencies, rate)
        # A second of a tenant that uses all of its data evenly.
        references, misses, busy_seconds = (
            (named(own, key) or 0) / now["measured_seconds"] / cores
            for key in ("llc_references", "llc_misses", "busy_seconds")
        )
        references, cycles = max(references, 1), (busy_seconds or 1) * on.clock_hz
        held_bytes = own["llc_occupancy_bytes"] or 0
        span_bytes = held_bytes / cores / max(1 - misses / references, 1e-3)
        stalls = exposed @ [references - misses, misses]
        counted = min(1, _MOST_STALL_SHARE * cycles / max(stalls, 1))
        counted *= held_bytes > _LEAST_HELD_WAYS * on.limits().way_bytes
        distances = on.l2.size_bytes + (span_bytes + on.l2.size_bytes) * np.linspace(0.1, 1, 10)
        hit, miss = exposed * counted
        return cls(distances, np.full(10, references / 10), cycles - stalls * counted, hit, miss, 1)


def memory_cycles(bytes_per_second: float, platform: Platform) -> float:
    curve = np.array(platform.memory.loaded_latency, dtype=np.float64).T
    return float(np.interp(bytes_per_second, *curve)) * platform.clock_hz / NS_PER_SECOND


@dataclass(frozen=True)
class Curve:
    """Slowdowns are against having the whole LLC."""

    log_ages: Vector  # of the seconds that a line stays unused, at each of HELD_SHARES
    slowdowns: Vector  # at each of HELD_SHARES
    slowdowns_alone: Vector  # in 1, 2, 3... ways, where sets that overflow cost more

    @classmethod
    def of(cls, work: Work, cores: int, platform: Platform) -> Self:
        limits, l2 = platform.limits(), platform.l2
        distances, llc_bytes = work.distances_bytes, limits.ways * limits.way_bytes
        past_l2, overflow = through_l2(distances, platform)
        references = work.accesses * past_l2 + 1e-12
        spans = overflow / np.maximum(past_l2, 1e-9) * l2.sets * LINE_BYTES
        spans = np.maximum(distances if platform.llc.inclusive else spans, LINE_BYTES) * cores
        slower = LINE_BYTES * np.cumsum(references[::-1])[::-1]
        waits = np.cumsum(np.maximum(np.diff(spans, prepend=0), 1) / slower)  # in units of work

        def cycles(misses: Vector) -> Vector:
            extra = work.miss_cycles - work.hit_cycles
            total: Vector = work.cycles + references.sum() * work.hit_cycles + misses * extra
            return total

        ages = np.geomspace(1e-3, 2 / _LEAST_STREAM_SHARE, 128) * llc_bytes / slower[0]
        misses = chance_of_at_least(_SHARPNESS, _SHARPNESS * waits / ages[:, None]) @ references
        filling = LINE_BYTES * misses + _LEAST_STREAM_SHARE * slower[0]
        middles = (filling + np.append(filling[0], filling[:-1])) / 2
        held = np.cumsum(middles * np.diff(ages, prepend=0)) / llc_bytes
        shared = cycles(np.interp(HELD_SHARES, held, misses))
        per_second = cores * np.minimum(platform.clock_hz / shared, work.most_per_second)
        log_ages = np.log(np.interp(HELD_SHARES, held, ages) / per_second)
        step = np.log(HELD_SHARES[1] / HELD_SHARES[0])
        rises = np.clip(np.diff(log_ages), step / 10, step * _STEEPEST_AGE)
        ways = np.arange(1, limits.ways + 1)[:, None]
        alone = cycles(chance_of_at_least(ways, spans / limits.way_bytes) @ references)
        return cls(np.cumsum([log_ages[0], *rises]), shared / alone[-1], alone / alone[-1])

    @classmethod
    def of_stream(cls, lines_per_second: float, platform: Platform) -> Self:
        limits = platform.limits()
        lines = HELD_SHARES * limits.ways * limits.way_bytes / LINE_BYTES
        return cls(np.log(lines / lines_per_second), np.ones_like(lines), np.ones(limits.ways))
