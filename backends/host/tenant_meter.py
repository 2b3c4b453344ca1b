"""One tenant's hardware counters, which follow it as its CPUs, cgroups and threads change."""

from math import nan

from ...models import Need
from .capabilities import OCCUPANCY, TRAFFIC, Survey
from .linux.kernel import ANY_CPU, Whose
from .linux.perf import Counters, on_cores
from .tenants.lifecycle import Program

_Scope = tuple[Whose, tuple[int, ...]]


class TenantMeter:
    def __init__(self, survey: Survey, program: Program) -> None:
        self._survey, self._program = survey, program
        self._every_cpu = tuple(cpu for each in survey.topology.domains for cpu in each.cpus)
        self._counters: dict[_Scope, Counters] = {}
        self._by_cgroup = True
        self._monitor: tuple[str, tuple[int, ...]] | None = None
        self._traffic_bytes = nan
        never_starts = survey.kernel.dry and program.is_ours
        countable = not survey.obstacles[Need.CORE_COUNTERS] and not never_starts
        self._names = survey.events.core_names if countable else frozenset()

    def aim(self, socket: int) -> None:
        program, survey = self._program, self._survey
        if self._names:
            self._aim_counters()
        # A dry run makes no monitor group.
        if program.group is not None and survey.features.monitors and not survey.kernel.dry:
            domains = survey.topology.domains
            reached = domains[socket : socket + 1] if program.is_pinned else domains
            monitor = program.group, tuple(domain.cache_id for domain in reached)
            if monitor != self._monitor:
                self._monitor = monitor
                self._traffic_bytes = self._count(TRAFFIC)

    def take(self) -> dict[str, float]:
        counts: dict[str, float] = dict.fromkeys(self._names, 0)
        for counters in self._counters.values():
            for name, count in counters.take().items():
                counts[name] += count
        before, self._traffic_bytes = self._traffic_bytes, self._count(TRAFFIC)
        moved_bytes = self._traffic_bytes - before
        return counts | {
            "llc_occupancy_bytes": self._count(OCCUPANCY),
            "memory_bytes": moved_bytes if moved_bytes >= 0 else nan,
        }

    def close(self) -> None:
        while self._counters:
            self._counters.popitem()[1].close()

    def _scopes(self) -> set[_Scope]:
        """A pinned tenant has its CPUs to itself. Any other is counted wherever it runs."""
        program = self._program
        placed = program.is_pinned and not self._survey.kernel.dry
        cpus = program.cpus if placed else self._every_cpu
        if program.paused:
            return set()
        if program.cgroups and self._by_cgroup and not program.is_ours:
            return {(cgroup, cpus) for cgroup in program.cgroups}
        if placed or program.launch.everything_else:
            return {(None, cpus)}
        return {(thread, (ANY_CPU,)) for thread in program.threads}

    def _aim_counters(self) -> None:
        kernel, wanted = self._survey.kernel, self._scopes()
        for scope in self._counters.keys() - wanted:
            self._counters.pop(scope).close()
        for whose, cpus in wanted - self._counters.keys():
            try:
                requests = on_cores(self._survey.events.core, cpus, whose)
                self._counters[whose, cpus] = Counters(kernel, requests)
            except ProcessLookupError:
                continue
            except OSError:
                if not isinstance(whose, str):
                    raise
                if kernel.is_folder(whose):  # its hierarchy lacks the perf_event controller
                    self._by_cgroup = False
                    self._aim_counters()
                    return

    def _count(self, event: str) -> float:
        if self._monitor and event in self._survey.features.events:
            group, cache_ids = self._monitor
            return sum(self._survey.resctrl.count(group, each, event) for each in cache_ids)
        return nan
