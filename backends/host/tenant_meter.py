"""One tenant's hardware counters, which follow it as its CPUs, cgroups and threads change."""

import errno
from collections.abc import Sequence
from math import nan

from ...models import RunError
from .capabilities import OCCUPANCY, TRAFFIC, Survey
from .linux.kernel import ANY_CPU, Whose
from .linux.perf import Counters, estimated, on_cores
from .tenants.lifecycle import HostProgram

_SEEN_SHARE = 0.9
_Scope = tuple[Whose, tuple[int, ...]]


class TenantMeter:
    def __init__(self, survey: Survey, program: HostProgram) -> None:
        self._survey, self._program = survey, program
        self._every_cpu = tuple(cpu for each in survey.topology.domains for cpu in each.cpus)
        self._counters: dict[_Scope, Counters] = {}
        self._by_cgroup = True
        self._monitor: tuple[str, tuple[int, ...]] | None = None
        self._traffic_bytes = nan
        self._held_bytes = self._unseen_bytes = 0.0
        never_starts = survey.kernel.dry and program.is_ours
        countable = not survey.perf_obstacle and not never_starts
        self._names = survey.events.core_names if countable else frozenset()

    def aim(self, cache_ids: Sequence[int]) -> None:
        """`cache_ids` are those of its socket."""
        program, survey = self._program, self._survey
        if self._names:
            self._aim_counters()
        # A dry run makes no monitor group.
        if program.group is not None and survey.features.monitors and not survey.kernel.dry:
            every = (domain.cache_id for domain in survey.topology.domains)
            monitor = program.group, tuple(cache_ids if program.is_pinned else every)
            if monitor != self._monitor:
                self._monitor, self._unseen_bytes = monitor, self._held_bytes
                self._traffic_bytes = self._count(TRAFFIC)

    def take(self) -> dict[str, float]:
        counts: dict[str, float] = dict.fromkeys(self._names, 0)
        counts |= estimated(r for each in self._counters.values() for r in each.take_readings())
        before, self._traffic_bytes = self._traffic_bytes, self._count(TRAFFIC)
        moved_bytes = self._traffic_bytes - before
        return counts | {
            "llc_occupancy_bytes": self._occupancy_bytes(moved_bytes),
            "memory_bytes": moved_bytes if moved_bytes >= 0 else nan,
        }

    def close(self) -> None:
        while self._counters:
            self._counters.popitem()[1].close()

    def _occupancy_bytes(self, moved_bytes: float) -> float:
        """Lines stay charged to the monitor group that loaded them. So in a new one, occupancy is
        missing until it is about what it was, or the tenant has loaded as much again."""
        held_bytes = self._count(OCCUPANCY)
        self._unseen_bytes -= moved_bytes if moved_bytes > 0 else 0
        if self._unseen_bytes > 0 and held_bytes < _SEEN_SHARE * self._held_bytes:
            return nan
        self._held_bytes, self._unseen_bytes = held_bytes, 0
        return held_bytes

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
        if self._counters and not program.cgroups:  # later threads inherit their parents' counters
            return set(self._counters)
        return {(thread, (ANY_CPU,)) for thread in program.threads}

    def _aim_counters(self) -> None:
        kernel, wanted = self._survey.kernel, self._scopes()
        for scope in self._counters.keys() - wanted:
            self._counters.pop(scope).close()
        for whose, cpus in wanted - self._counters.keys():
            try:
                inherits = isinstance(whose, int) and not self._program.cgroups
                requests = on_cores(self._survey.events.core, cpus, whose, inherits)
                self._counters[whose, cpus] = Counters(kernel, requests)
            except ProcessLookupError:
                continue
            except OSError as error:
                if error.errno in (errno.EMFILE, errno.ENFILE):
                    problem = "each of its cgroups or threads takes several on each CPU"
                    raise RunError(
                        f"no file descriptors are left to count tenant {self._program.tenant}: "
                        f"{problem}; raise `ulimit -Hn`"
                    ) from None
                if not isinstance(whose, str):
                    raise
                if kernel.is_folder(whose):  # its hierarchy lacks the perf_event controller
                    self._by_cgroup = False
                    self._program.context.warn(
                        f"perf cannot count {whose} as a cgroup, so it counts threads, and misses "
                        "those that live for less than a sample"
                    )
                    self._aim_counters()
                    return

    def _count(self, event: str) -> float:
        if self._monitor and event in self._survey.features.events:
            group, cache_ids = self._monitor
            return sum(self._survey.resctrl.count(group, each, event) for each in cache_ids)
        return nan
