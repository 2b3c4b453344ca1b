"""What a tenant's work costs as it holds more of the LLC, by formula and without simulating it."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import gammainc as chance_of_at_least

from ...models.parsing.units import LINE_BYTES, NS_PER_SECOND
from ...models.platform import Platform
from ...runs.summary_types import Summary, named
from ...traces.workload import Workload
from ...traces.workloads.device import DeviceWorkload
from ...traces.workloads.forwarder import Forwarder
from ...traces.workloads.profile import Profile
from ...traces.workloads.profile_fit import Vector, through_l2
from ...traces.workloads.service import Service
from .working_sets import ACCESSES_PER_LOOKUP, WorkingSets

HELD_SHARES = np.geomspace(1e-3, 1, 48)  # of the LLC

_NEGLIGIBLE_SHARE = 1e-6
_SHARPNESS = 8  # of the time for which a line stays, as the shape of a gamma distribution
_LEAST_STREAM_SHARE = 1e-3  # of a tenant's references, so that one that fits still grows a little
_STEEPEST_AGE = 4  # in logarithms of what is held; the estimate oscillates on a steeper one
_MOST_STALL_SHARE = 0.7  # of the busy time of a tenant that is known only by its counters
_LEAST_HELD_WAYS = 0.25  # by such a tenant; with less, its hits are on what a device wrote


def has_curve(workload: Workload | None) -> bool:
    return isinstance(workload, Profile | Service)


def reads_only_its_device(workload: Workload | None) -> bool:
    """Its hits then depend on how long a line stays, and not on how many it holds."""
    has_tables = isinstance(workload, Forwarder) and any(workload.tables())
    return isinstance(workload, DeviceWorkload) and not (has_tables or has_curve(workload))


class Cpus(NamedTuple):
    """One tenant's."""

    cores: int
    l2_share: float  # of each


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
        cls, workload: Workload | None, name: str, cpus: Cpus, now: Summary, on: Platform
    ) -> Self:
        """`now` gives the load on memory, and the counters of a workload that has no curve."""
        own, cores = now["tenants"][name], cpus.cores
        traffic = now["sockets"][own["socket"] or 0]["memory_bytes_per_second"] or 0
        latencies = on.llc_hit_cycles, memory_cycles(traffic, on)
        exposed = np.maximum(np.array(latencies) - on.core.hidden_cycles, 0)
        if isinstance(workload, Profile):
            profile = workload.fitted_to(on)
            sets, per_thousand = WorkingSets.of_profile(profile)
            distances, shares = _by_distance(sets, on)
            hit, miss = exposed / profile.loads_in_flight
            cycles, most = profile.cycles_per_instruction or 1, profile.demand_per_second or np.inf
            return cls(distances, shares * per_thousand / 1000, cycles, hit, miss, most)
        if isinstance(workload, Service):
            store = np.array([workload.size_bytes], float), np.array([workload.exponent])
            distances, shares = _by_distance(WorkingSets.of_stores(*store), on)
            accesses = shares * ACCESSES_PER_LOOKUP * workload.lookups
            rate = max(own["operations_per_second"] or 0, 1) / cores
            hit, miss = np.array(latencies) / workload.lookups_in_flight
            return cls(distances / cores, accesses, workload.work_cycles, hit, miss, rate)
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
        counted *= not reads_only_its_device(workload)
        l2_bytes = cpus.l2_share * on.l2.size_bytes
        distances = l2_bytes + (span_bytes + l2_bytes) * np.linspace(0.1, 1, 10)
        hit, miss = exposed * counted
        return cls(distances, np.full(10, references / 10), cycles - stalls * counted, hit, miss, 1)


def _by_distance(sets: WorkingSets, on: Platform) -> tuple[Vector, Vector]:
    (waits,), (distances,), (shares,) = sets.reuses(on.l2.size_bytes)
    order = np.argsort(waits)
    order = order[shares[order] > _NEGLIGIBLE_SHARE]
    return distances[order], shares[order]


def memory_cycles(bytes_per_second: float, platform: Platform) -> float:
    curve = np.array(platform.memory.loaded_latency, dtype=np.float64).T
    return float(np.interp(bytes_per_second, *curve)) * platform.clock_hz / NS_PER_SECOND


@dataclass(frozen=True)
class Curve:
    """Slowdowns are against having the whole LLC."""

    log_ages: Vector  # of the seconds that a line stays unused, at each of HELD_SHARES
    slowdowns: Vector  # at each of HELD_SHARES
    used_bytes: Vector  # of each of them, since a small working set does not fill its ways
    slowdowns_alone: Vector  # in 1, 2, 3... ways, where sets that overflow cost more

    @classmethod
    def of(cls, work: Work, cpus: Cpus, platform: Platform) -> Self:
        limits, (cores, l2_share) = platform.limits(), cpus
        distances, llc_bytes = work.distances_bytes, limits.ways * limits.way_bytes
        past_l2, overflow = through_l2(distances / l2_share, platform)
        references = work.accesses * past_l2 + 1e-12
        spans = overflow / np.maximum(past_l2, 1e-9) * l2_share * platform.l2.sets * LINE_BYTES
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
        used = np.interp(
            HELD_SHARES, held, held * llc_bytes - _LEAST_STREAM_SHARE * slower[0] * ages
        )
        shared = cycles(np.interp(HELD_SHARES, held, misses))
        per_second = cores * np.minimum(platform.clock_hz / shared, work.most_per_second)
        log_ages = np.log(np.interp(HELD_SHARES, held, ages) / per_second)
        step = np.log(HELD_SHARES[1] / HELD_SHARES[0])
        rises = np.clip(np.diff(log_ages), step / 10, step * _STEEPEST_AGE)
        ways = np.arange(1, limits.ways + 1)[:, None]
        alone = cycles(chance_of_at_least(ways, spans / limits.way_bytes) @ references)
        return cls(np.cumsum([log_ages[0], *rises]), shared / alone[-1], used, alone / alone[-1])

    @classmethod
    def of_stream(cls, lines_per_second: float, platform: Platform) -> Self:
        limits = platform.limits()
        lines = HELD_SHARES * limits.ways * limits.way_bytes / LINE_BYTES
        return cls(
            np.log(lines / lines_per_second),
            np.ones_like(lines),
            LINE_BYTES * lines,
            np.ones(limits.ways),
        )
