"""How many cores each tenant keeps busy, by the cycles and the CPUs that a log counts."""

from collections.abc import Iterator, Mapping, Sequence
from math import ceil

import numpy as np

from ...models.parsing.units import NS_PER_SECOND
from ...runs.logs.counter_log import CounterLog
from ..scenario import Scenario
from .tenants import SubjectMap
from .working_cpus import busiest_cpus

BUSY_QUANTILE = 0.9  # of the intervals, since a tenant that rests still needs its cores
_MOST_CYCLES_ERROR = 1.03  # any more takes another core, or a fit would take it for turbo
_MOST_TURBO = 1.6  # times the platform's clock


class CoreCounts:
    """`cores` holds a number for each counted tenant that declares neither cores nor CPUs."""

    def __init__(self, busy_cores: Mapping[str, float], scenario: Scenario) -> None:
        self._settings, self._limits = scenario.settings.tenants, scenario.timeline.limits
        self._tenants = {plan.tenant.name: plan.tenant for plan in scenario.timeline.plans}
        self._busy = busy_cores
        self._wanted = {
            name: max(ceil(busy / _MOST_CYCLES_ERROR), 1)
            for name, busy in self._busy.items()
            if not (self._settings[name].cores or self._settings[name].cpus)
        }
        self.cores = self._within_machine(self._wanted)

    def keys(self, name: str) -> dict[str, object]:
        """Giving a running service `cores` would also pin it, to CPUs that nobody named."""
        own = self._settings[name]
        would_pin = own.is_adopted and own.is_pinned and own.pin is None
        return {"cores": self.cores[name]} | ({"pin": False} if would_pin else {})

    def warnings(self) -> Iterator[str]:
        for name, own in self._settings.items():
            if own.pids and not (own.cores or own.cpus or name in self.cores):
                yield f"{name} is taken to keep one core busy; give it its `cores` or `cpus`"
        for name, busy in self._busy.items():
            counted = f"{name} counts the cycles of {busy:.1f} cores at the platform's clock"
            if name in self.cores:
                if self.cores[name] < self._wanted[name]:
                    yield (
                        f"{counted}, and there is room for {self.cores[name]}; "
                        "give it its `cores` or `cpus`, or give the platform more cores"
                    )
            elif busy > _MOST_TURBO * (declared := len(self._tenants[name].cpus)):
                yield (
                    f"{counted}, and declares only {declared}; correct its `cores` or `cpus`, "
                    "or a fit will not reproduce its counts"
                )

    def _within_machine(self, wanted: Mapping[str, int]) -> dict[str, int]:
        """Turbo and hyperthreads count more cycles than there are cores, so all give way alike."""
        taken = {cpu for tenant in self._tenants.values() for cpu in tenant.cpus}
        free = [sum(map(taken.isdisjoint, cores)) for cores in self._limits.cores]
        cores = dict.fromkeys(wanted, 1)

        def emptiest_l3(name: str) -> int:
            socket = self._settings[name].socket
            l3s = self._limits.package_of(0) if socket is None else [socket]
            return max(l3s, key=free.__getitem__)

        while short := [n for n in wanted if cores[n] < wanted[n] and free[emptiest_l3(n)]]:
            name = max(short, key=lambda each: self._busy[each] / (cores[each] + 0.5))
            free[emptiest_l3(name)] -= 1
            cores[name] += 1
        return cores


def busy_cores_in(logs: Sequence[CounterLog], scenario: Scenario) -> dict[str, float]:
    """By the earliest log that tells."""
    busy: dict[str, float] = {}
    for log in logs:
        busy = _by_cycles(log, scenario) | busy
    for rest in (name for name, own in scenario.settings.tenants.items() if own.everything_else):
        for log in logs:
            if rest not in busy and (cpus := busiest_cpus(log, scenario).get(rest)):
                busy[rest] = len(cpus)
    return busy


def _by_cycles(log: CounterLog, scenario: Scenario) -> dict[str, float]:
    """At the platform's clock. A tenant that is found by its CPUs has those, and is left out."""
    owner, settings = SubjectMap(scenario), scenario.settings.tenants
    cycles: dict[str, dict[int, float]] = {}
    for (subject, counter), series in log.counters.items():
        if counter != "cycles" or not isinstance(name := owner(subject, counter), str):
            continue
        if subject.cgroup or not subject.cpus or settings[name].everything_else:
            own = cycles.setdefault(name, {})
            own |= {index: own.get(index, 0) + count for index, count in series.items()}
    of_one_core = np.diff([0, *log.ends_ns]) / NS_PER_SECOND * scenario.timeline.platform.clock_hz
    return {
        name: float(np.quantile([*own.values()] / of_one_core[[*own]], BUSY_QUANTILE))
        for name, own in cycles.items()
        if own
    }
