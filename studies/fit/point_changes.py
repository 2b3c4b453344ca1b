"""Bringing into a log's points what its counters do not say."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from math import isnan, nan
from typing import Any

from numpy import fmax

from ...models.known import Known
from ...models.parsing.units import LINE_BYTES
from ...models.platform import Platform
from ..search.l2_shares import l2_shares
from .observed import Point

_LEAST_BUSY_SHARE, _LEAST_MISSES = 0.05, 1e4  # the second for each second and core


def without_leftovers(point: Point, way_bytes: int) -> Point:
    """A new mask evicts nothing, so tenants can hold more than their ways have room for. Their
    counters then say little about that mask, and nobody's occupancy does."""
    if not (unsettled := point.overfull(way_bytes)):
        return point
    tenants = {
        name: replace(
            each,
            occupancy_bytes=nan,
            is_settled=name not in unsettled,
            leftover_bytes=unsettled.get(name, 0),
        )
        for name, each in point.tenants.items()
    }
    return replace(point, tenants=tenants)


def at_one_load(points: Sequence[Point], services: Collection[str]) -> list[Point]:
    """A service runs as many instructions under every allocation, whatever its IPC."""
    steady: dict[str, dict[str, Any]] = {
        name: {"instructions": main.instructions, "keeps_its_rate": True}
        for name, main in points[0].tenants.items()
        if name in services and isnan(main.cycles)
    }
    return [
        replace(p, tenants={n: replace(c, **steady.get(n, {})) for n, c in p.tenants.items()})
        for p in points
    ]


def with_least_activity(point: Point, programs: Collection[str]) -> Point:
    """A stand-in that makes no access in a run has no slowdown, and then no goal has a value. So a
    program that hardly runs gets a little work, which is too little to disturb the others."""
    tenants = dict(point.tenants)
    for name in programs:
        own = tenants[name]
        cycles, misses = _LEAST_BUSY_SHARE * own.available_cycles, _LEAST_MISSES * own.cores
        if own.instructions < own.ipc * cycles and fmax(own.references, own.misses) < misses:
            busier = replace(own, instructions=own.ipc * cycles, cycles=cycles)
            tenants[name] = replace(busier, references=misses, misses=misses, miss_stall_cycles=nan)
    return replace(point, tenants=tenants)


def with_prefetches(point: Point, programs: Collection[str]) -> Point:
    """Traffic that misses do not explain is taken for lines that fill the caches uncounted."""
    prefetching = {
        name: replace(own, references=own.references + lines, misses=own.misses + lines)
        for name, own in point.tenants.items()
        if name in programs and (lines := own.uncached_lines)
    }
    return replace(point, tenants={**point.tenants, **prefetching})


def on_cpus(point: Point, cpus: Mapping[str, Sequence[int]], platform: Platform) -> Point:
    """With the share of an L2, and the node, that each tenant's CPUs give it."""
    shares, limits = l2_shares(cpus, platform), platform.limits()
    tenants = {
        name: replace(each, l2_share=shares[name], node=limits.node_of(cpus[name]))
        for name, each in point.tenants.items()
    }
    return replace(point, tenants=tenants)


def with_known_packets(point: Point, known: Mapping[str, Known]) -> Point:
    """Where they were not counted."""
    tenants = dict(point.tenants)
    for name, each in known.items():
        given: dict[str, Any] = {"packets": each.packets_per_second, "drops": each.drops_per_second}
        own = vars(tenants[name])
        lacking = {key: n for key, n in given.items() if n is not None and isnan(own[key])}
        tenants[name] = replace(tenants[name], **lacking)
    return replace(point, tenants=tenants)


def with_packets_passed(point: Point, forwarders: Collection[str], switch: str) -> Point:
    """A switch has the packets and drops of all its forwarders."""
    own = [point.tenants[name] for name in forwarders]
    packets, drops = sum(each.packets for each in own), sum(each.drops for each in own)
    passed = replace(point.tenants[switch], packets=packets, drops=drops)
    return replace(point, tenants={**point.tenants, switch: passed})


def under_rate_limits(point: Point, limits: Mapping[tuple[str, ...], float]) -> Point:
    """`limits` are bytes a second, by the tenants that share one."""
    tenants = dict(point.tenants)
    for names, most_bytes_per_second in limits.items():
        own = {name: tenants[name] for name in names}
        traffic = sum(fmax(c.memory_bytes, LINE_BYTES * c.misses) for c in own.values())
        share = float(traffic / most_bytes_per_second)
        tenants |= {name: replace(each, share_of_rate_limit=share) for name, each in own.items()}
    return replace(point, tenants=tenants)
