"""Measuring this machine's timing, for a platform file."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

from ....models import Need, RunError
from ....models.limits import BANDWIDTH_STEP_PERCENT
from ....models.parsing.units import KIB, LINE_BYTES, MIB, NS_PER_SECOND
from ....models.platform import Platform
from ..capabilities import Survey
from ..found_limits import FoundGroups
from ..linux.kernel import Kernel
from ..linux.resctrl import PREFIX, ROOT
from ..linux.topology import Topology
from ..restore.journal import Journal
from ..restore.machine_lock import MachineLock
from ..restore.undo import Made
from .cache_sizes import Step, find_steps
from .instruments import Instruments, pinned
from .platform_file import revised

_SMALLEST_BYTES = 8 * KIB
_SIZES_PER_DOUBLING = 3
_LLCS_PER_BUFFER = 8
_GAPS_INSTRUCTIONS = 3200, 800, 400, 200, 100, 64, 1  # between a sweeper's loads
_LEAST_LOADED_SHARE = 0.75  # of the cores; the most that fewer can draw is not the memory's peak
_LEAST_RISE = 1.05  # in traffic between two points of the curve, or under a throttle
_THROTTLED = "resctrl throttles this process, so memory's timing is not saved; lift that limit"


@dataclass(frozen=True, kw_only=True)
class Calibration:
    clock_hz: float
    huge_share: float
    latency_ns_by_size: list[tuple[int, float]]
    levels: dict[str, Step]  # L1, L2, L3 and memory
    stated_bytes: dict[str, int]  # by the kernel
    core_bytes_per_second: float
    loaded_latency: list[tuple[float, float]]  # bytes a second, and nanoseconds
    loaded_share: float  # of the package's cores
    other_socket_ns: float | None
    mba_bytes_per_second: dict[int, float]  # one core's, by percentage
    warnings: list[str]
    was_throttled: bool = False  # by the group in which it ran


def calibrate(
    kernel: Kernel, seconds_per_point: float, progress: Callable[[float], None]
) -> Calibration:
    """It loads the first socket's every core. `progress` is given the share that is done."""
    with closing(MachineLock(kernel)) as machine_lock:
        survey = Survey(kernel)
        (cpu, *others), *elsewhere = filter(None, _usable_cpus(survey.topology))
        cores = next(
            each for each in survey.topology.cores_by_package if any(cpu in c for c in each)
        )
        stated = {f"L{n}": each.size_bytes for n, each in sorted(survey.topology.caches.items())}
        was_throttled = _is_throttled(survey, [cpu, *others])
        with pinned(cpu):
            rig = Instruments(_buffer_bytes(stated), seconds_per_point)
            clock_hz, sizes, curve = rig.clock_hz(), _sizes(rig.size_bytes), []
            for size_bytes in sizes:
                curve.append((size_bytes, rig.latency_ns(rig.chase(size_bytes))))
                progress(0.7 * len(curve) / len(sizes))
            chase = rig.chase(rig.size_bytes)
            loaded = [(0.0, rig.latency_ns(chase))]
            for instructions in _GAPS_INSTRUCTIONS if others else ():
                with rig.sweeping(others, instructions) as traffic:
                    latency_ns = rig.latency_ns(chase)
                    own = LINE_BYTES / latency_ns * NS_PER_SECOND
                    loaded.append((traffic.bytes_per_second() + own, latency_ns))
                progress(0.7 + 0.02 * len(loaded))
            core_rate = rig.sweep_bytes_per_second(cpu)
            throttled = _throttled_rates(survey, machine_lock.journal, rig, cpu)
        other_socket_ns = None
        if elsewhere:
            with pinned(elsewhere[0][0]):
                other_socket_ns = rig.latency_ns(chase)
    levels = dict(zip((*stated, "memory"), find_steps(curve, len(stated)), strict=True))
    return Calibration(
        clock_hz=clock_hz,
        huge_share=rig.huge_share(),
        latency_ns_by_size=curve,
        levels=levels,
        stated_bytes=stated,
        core_bytes_per_second=core_rate,
        loaded_latency=loaded,
        loaded_share=(1 + len(others)) / len(cores),
        other_socket_ns=other_socket_ns,
        mba_bytes_per_second=throttled,
        warnings=[
            *_warnings(survey, rig, levels, stated),
            *_of_reach(1 + len(others), len(cores)),
            *[_THROTTLED] * was_throttled,
        ],
        was_throttled=was_throttled,
    )


def calibrated(platform: Platform, found: Calibration) -> Platform:
    """Its geometry stays: a cache's measured size is only the part that one core gets."""
    if not {"L2", "L3"} <= found.levels.keys():
        raise RunError("a platform needs a machine with both an L2 and an L3")
    cycles_per_ns, idle_ns = found.clock_hz / NS_PER_SECOND, found.loaded_latency[0][1]
    measured: dict[str, Any] = {
        "clock": f"{cycles_per_ns:.3f}GHz",
        "llc.clock": f"{cycles_per_ns:.3f}GHz",
        "l2.latency": round(found.levels["L2"].latency_ns * cycles_per_ns, 1),
        "llc.latency": round(found.levels["L3"].latency_ns * cycles_per_ns, 1),
    }
    if found.was_throttled:
        return revised(platform, measured, {})
    if (
        found.loaded_share >= _LEAST_LOADED_SHARE
        and len(curve := _rising(found.loaded_latency)) > 1
    ):
        measured["memory.loaded_latency"] = [
            (f"{rate / 1e9:.4g}GB/s", f"{round(time_ns)}ns") for rate, time_ns in curve
        ]
    if found.other_socket_ns:
        measured["memory.other_socket_latency"] = f"{round(found.other_socket_ns)}ns"
    lines_per_ns = found.core_bytes_per_second / LINE_BYTES / NS_PER_SECOND
    in_flight = "core.reads_in_flight", "core.prefetches_in_flight"
    inferred: dict[str, Any] = dict.fromkeys(in_flight, max(round(idle_ns * lines_per_ns, 1), 1))
    rates = found.mba_bytes_per_second
    if rates and rates[10] * _LEAST_RISE < rates[100]:
        inferred["memory.mba_delay"] = f"{round(LINE_BYTES / rates[10] * NS_PER_SECOND)}ns"
        # Where the core is its own limit, the gate is no slower than that.
        percents = range(BANDWIDTH_STEP_PERCENT, 100, BANDWIDTH_STEP_PERCENT)
        at_each = np.interp(percents, sorted(rates), [rates[each] for each in sorted(rates)])
        steps = np.minimum.accumulate(rates[10] / at_each)
        inferred["memory.mba_steps"] = steps.round(3).tolist()
    return revised(platform, measured, inferred)


def _usable_cpus(topology: Topology) -> list[list[int]]:
    """By package, one of each core that this process may run on."""
    allowed = os.sched_getaffinity(0)
    return [
        [min(allowed & {*core}) for core in cores if allowed & {*core}]
        for cores in topology.cores_by_package
    ]


def _is_throttled(survey: Survey, cpus: list[int]) -> bool:
    own = survey.resctrl.groups_by_thread().get(threading.get_native_id(), ROOT)
    groups = FoundGroups(survey)
    return any(groups.held(own, cpu).is_throttled for cpu in cpus)


def _buffer_bytes(stated: dict[str, int]) -> int:
    return max(_LLCS_PER_BUFFER * max(stated.values()), 64 * MIB)


def _sizes(largest_bytes: int) -> list[int]:
    sizes: list[int] = []
    while (size := _SMALLEST_BYTES * 2 ** (len(sizes) / _SIZES_PER_DOUBLING)) < largest_bytes:
        sizes.append(round(size / LINE_BYTES) * LINE_BYTES)
    return sizes


def _rising(points: list[tuple[float, float]]) -> list[tuple[float, float]]:
    curve = points[:1]
    for rate, time_ns in sorted(points[1:]):
        if rate > curve[-1][0] * _LEAST_RISE:
            curve.append((rate, max(time_ns, curve[-1][1])))
    return curve


def _throttled_rates(
    survey: Survey, journal: Journal, rig: Instruments, cpu: int
) -> dict[int, float]:
    """Every step is measured, since on some parts they are neither distinct nor linear."""
    if survey.obstacles[Need.BANDWIDTH]:
        return {}
    resctrl, rates = survey.resctrl, {}
    cache_id = next(each.cache_id for each in survey.topology.domains if cpu in each.cpus)
    with resctrl.locked():
        group = next(name for n in count(1) if not resctrl.exists(name := f"{PREFIX}{n}"))
        home = resctrl.groups_by_thread().get(threading.get_native_id(), ROOT)
        journal.record(Made(group))
        resctrl.make(group)
        resctrl.move(threading.get_native_id(), group)  # and with it each sweeper that it starts
    try:
        for percent in range(100, 0, -10):
            with resctrl.locked():
                resctrl.set_schemata(group, {"MB": {cache_id: percent}})
            rates[percent] = rig.sweep_bytes_per_second(cpu)
    finally:
        with resctrl.locked():
            resctrl.move(threading.get_native_id(), home)
    return rates


def _warnings(
    survey: Survey, rig: Instruments, levels: dict[str, Step], stated: dict[str, int]
) -> list[str]:
    warnings = [
        f"{name} holds {size_bytes / stated[name]:.0%} of the size that the kernel states; "
        "others may be using it, or a mask may limit it"
        for name, step in levels.items()
        if (size_bytes := step.size_bytes) and size_bytes < stated[name] / 2
    ]
    if (share := rig.huge_share()) < 0.9:
        warnings.append(
            f"{share:.0%} of the buffers was on huge pages; TLB misses add to the times"
        )
    if problem := survey.obstacles[Need.BANDWIDTH]:
        warnings.append(f"MBA was not measured: {problem}")
    if "hypervisor" in survey.topology.flags:
        warnings.append("this is a virtual machine, whose neighbours and page tables add time")
    return warnings


def _of_reach(loaded_cores: int, cores: int) -> Iterator[str]:
    if loaded_cores < _LEAST_LOADED_SHARE * cores:
        yield (
            f"this process may use only {loaded_cores} of the socket's {cores} cores, so the "
            "loaded latency is not saved; widen its cpuset, or start it with taskset"
        )
