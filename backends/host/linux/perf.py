"""Counting events through perf_event_open."""

import errno
import re
import struct
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from math import nan

from ....models.counters import ratio
from ....models.parsing.cpu_list import parse_cpus
from .kernel import Kernel, Whose
from .perf_events import UNITS, Event, Group, Uncore

# type, size, config, read_format, flags, config1, config2
_ATTRIBUTES = struct.Struct("<IIQ16xQQ8xQQ")
_GROUP_WITH_TIMES = 11
_DISABLED, _INHERIT = 1, 2
_WIDEST_JUMP = 2**47  # half of a 48-bit register: it wrapped, or another program reset it


@dataclass(frozen=True)
class Request:
    """One group of events on one CPU."""

    group: Group
    cpu: int
    unit: str | None = None  # an uncore unit's folder
    whose: Whose = None
    inherits: bool = False  # it counts the threads and processes that a thread starts, too


@dataclass(frozen=True)
class PerfReading:
    """What one request counted since it was last read."""

    group: Group
    enabled_ns: int
    running_ns: int
    counts: list[float]


def on_cores(
    groups: Sequence[Group], cpus: Iterable[int], whose: Whose, inherits: bool = False
) -> list[Request]:
    return [Request(group, cpu, None, whose, inherits) for cpu in cpus for group in groups]


def on_uncore(kernel: Kernel, uncore: Uncore, cpus: Collection[int]) -> list[Request]:
    """Each unit once, on the CPU that the driver has chosen for the socket that has `cpus`."""
    names = (n for n in kernel.names(UNITS) if re.fullmatch(rf"uncore_{uncore.units}_\d+", n))
    return [
        Request(group, cpu, unit=f"{UNITS}/{name}")
        for name in sorted(names)
        for cpu in parse_cpus(kernel.read(f"{UNITS}/{name}/cpumask"))
        if cpu in cpus
        for group in uncore.groups
    ]


def encode(kernel: Kernel, event: Event, unit: str | None, flags: int = 0) -> bytes:
    configs = {"config": event.config, "config1": 0, "config2": 0}
    for term, value in event.terms.items():
        config, _, bits = kernel.read(f"{unit}/format/{term}").partition(":")
        for bit in parse_cpus(bits):  # the same notation
            configs[config] |= (value & 1) << bit
            value >>= 1
        if value:
            raise OSError(errno.EINVAL, f"this kernel's {term} field is too narrow")
    kind = int(kernel.read(f"{unit}/type")) if unit else event.type
    first, *others = configs.values()
    return _ATTRIBUTES.pack(kind, _ATTRIBUTES.size, first, _GROUP_WITH_TIMES, flags, *others)


class Counters:
    """The sum of some requests. Raises OSError unless all can be counted."""

    def __init__(self, kernel: Kernel, requests: Sequence[Request]) -> None:
        self._kernel = kernel
        self._descriptors: list[int] = []
        try:
            self._groups = [(self._open(request), request.group) for request in requests]
            self._last = [kernel.read_counters(leader) for leader, _ in self._groups]
        except BaseException:
            self.close()
            raise

    def take(self) -> dict[str, float]:
        """The counts since the last call."""
        return estimated(self.take_readings())

    def take_readings(self) -> list[PerfReading]:
        readings = []
        for index, (leader, group) in enumerate(self._groups):
            try:
                after = self._kernel.read_counters(leader)
            except OSError:
                after = ()
            before, self._last[index] = self._last[index], after
            moved = [new - old for old, new in zip(before, after, strict=False)]
            enabled_ns, running_ns, *counts = moved or [1, 1, *[-1] * len(group)]
            possible = [count if 0 <= count < _WIDEST_JUMP else nan for count in counts]
            readings.append(PerfReading(group, enabled_ns, running_ns, possible))
        return readings

    def close(self) -> None:
        while self._descriptors:
            self._kernel.close_counter(self._descriptors.pop())

    def _open(self, request: Request) -> int:
        """An event that joins a running group may not count until that is next scheduled."""
        first = len(self._descriptors)
        for event in request.group:
            leader = self._descriptors[first] if self._descriptors[first:] else -1
            flags = _DISABLED * (leader < 0) | _INHERIT * request.inherits
            attributes = encode(self._kernel, event, request.unit, flags)
            opened = self._kernel.open_counter(attributes, request.cpu, leader, request.whose)
            self._descriptors.append(opened)
        self._kernel.start_counters(self._descriptors[first])
        return self._descriptors[first]


def estimated(readings: Iterable[PerfReading]) -> dict[str, float]:
    """Their sums, scaled up for the time in which other groups had the counters.

    A group that never had its turn on one CPU is taken to count there as it did on the others.
    A count that wrapped or could not be read makes its sums missing.
    """
    by_group: defaultdict[int, list[PerfReading]] = defaultdict(list)
    for reading in readings:
        by_group[id(reading.group)].append(reading)
    sums: defaultdict[str, float] = defaultdict(float)
    for alike in by_group.values():
        ran = [each for each in alike if each.running_ns > 0]
        # A cgroup's or thread's clock stands still while it does not run.
        enabled_ns = sum(each.enabled_ns for each in alike)
        scale = ratio(enabled_ns, sum(each.enabled_ns for each in ran)) if enabled_ns else 1
        for index, event in enumerate(alike[0].group):
            count = sum(each.counts[index] * each.enabled_ns / each.running_ns for each in ran)
            for name, weight in event.weights.items():
                sums[name] += count * scale * weight
    return {name: nan if total < 0 else total for name, total in sums.items()}


def obstacle(kernel: Kernel, requests: Sequence[Request]) -> str | None:
    """Why these cannot be counted, and the remedy."""
    if not requests:
        return "the kernel shows no such uncore units; `modprobe intel-uncore` on a bare-metal Xeon"
    try:
        Counters(kernel, requests).close()
    except PermissionError:
        return "perf events need root, CAP_PERFMON or `sysctl kernel.perf_event_paranoid=0`"
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.EOPNOTSUPP) and not error.filename:
            return "the kernel has no hardware counters; use bare metal, or give the VM a PMU"
        return f"perf_event_open refuses them ({error}); a newer kernel may know this CPU"
    return None
