"""Reading the machine's counters into a sample."""

import resource
from collections.abc import Mapping
from contextlib import suppress
from math import nan

from ...models import DdioCounters, Latencies, Need, SocketCounters, TenantCounters
from ...models.sample import Sample
from .events import Uncore
from .perf import Counters, on_cores, on_uncore
from .program import Program
from .survey import OCCUPANCY, TRAFFIC, Survey

_ENOUGH_FILES = 2**16


class _TenantMeter:
    """Core events are counted on the tenant's CPUs, which it has to itself."""

    def __init__(self, survey: Survey, program: Program) -> None:
        self._survey, self._program = survey, program
        self._counters: Counters | None = None
        self._target: tuple[object, ...] = ()
        self._monitor: tuple[str, int] | None = None
        self._traffic_bytes = nan

    def aim(self, socket: int) -> None:
        program, survey = self._program, self._survey
        cpus = () if program.paused else program.cpus
        cgroup = None if program.is_ours else program.cgroup
        if (cpus, cgroup) != self._target and not survey.obstacles[Need.CORE_COUNTERS]:
            self.close()
            self._target = cpus, cgroup
            with suppress(OSError):  # its hierarchy may lack the perf_event controller
                self._counters = self._open(cpus, cgroup) if cgroup else None
            self._counters = self._counters or self._open(cpus, None)
        monitor = program.group or "", survey.topology.domains[socket].cache_id
        if program.group and survey.features.monitors and monitor != self._monitor:
            self._monitor = monitor
            self._traffic_bytes = self._count(TRAFFIC)

    def take(self) -> dict[str, float]:
        counts = self._counters.take() if self._counters else {}
        if self._counters and self._program.paused:
            groups = self._survey.events.core
            counts = {name: 0 for group in groups for event in group for name in event.weights}
        before, self._traffic_bytes = self._traffic_bytes, self._count(TRAFFIC)
        moved_bytes = self._traffic_bytes - before
        return counts | {
            "llc_occupancy_bytes": self._count(OCCUPANCY),
            "memory_bytes": moved_bytes if moved_bytes >= 0 else nan,
        }

    def close(self) -> None:
        if self._counters:
            self._counters.close()
            self._counters = None

    def _open(self, cpus: tuple[int, ...], cgroup: str | None) -> Counters:
        return Counters(self._survey.kernel, on_cores(self._survey.events.core, cpus, cgroup))

    def _count(self, event: str) -> float:
        if self._monitor and event in self._survey.features.events:
            return self._survey.resctrl.count(*self._monitor, event)
        return nan


class Meters:
    def __init__(self, survey: Survey, sockets: int) -> None:
        self._survey = survey
        usual, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(usual, min(most, _ENOUGH_FILES)), most))
        self._tenants: dict[str, _TenantMeter] = {}
        self._ddio = self._open(survey.events.ddio, sockets)
        self._memory = self._open(survey.events.memory, sockets)
        self._taken_ns = survey.kernel.now_ns()

    def aim(self, program: Program, socket: int) -> None:
        """Called whenever its group or its CPUs may have changed."""
        if program.tenant not in self._tenants:
            self._tenants[program.tenant] = _TenantMeter(self._survey, program)
        self._tenants[program.tenant].aim(socket)

    def drop(self, tenant: str) -> None:
        if meter := self._tenants.pop(tenant, None):
            meter.close()

    def start(self, programs: Mapping[str, Program]) -> None:
        """Forgets what was counted so far. A quick command's reports still count."""
        for meter in (*(self._tenants[name] for name in programs), *self._ddio, *self._memory):
            meter.take()
        self._taken_ns = self._survey.kernel.now_ns()

    def take(self, programs: Mapping[str, Program]) -> Sample:
        """Rates are over the time that really passed."""
        with self._survey.resctrl.locked(exclusive=False):
            before_ns, self._taken_ns = self._taken_ns, self._survey.kernel.now_ns()
            counts = {name: self._tenants[name].take() for name in programs}
        elapsed_ns = self._taken_ns - before_ns
        sockets = tuple(
            SocketCounters(
                elapsed_ns=elapsed_ns,
                ddio=DdioCounters(elapsed_ns=elapsed_ns, **ddio.take()),
                memory_bytes=memory.take().get("memory_bytes", nan),
            )
            for ddio, memory in zip(self._ddio, self._memory, strict=True)
        )
        tenants, work = {}, {}
        for name, program in programs.items():
            report = program.reports.take() if program.reports else None
            tenants[name] = TenantCounters(
                elapsed_ns=elapsed_ns,
                latencies=report.latencies if report else Latencies(),
                **(counts[name] | (report.counts if report else {})),
            )
            work[name] = program.work(report, elapsed_ns)
        return Sample(elapsed_ns=elapsed_ns, tenants=tenants, sockets=sockets, work=work)

    def close(self) -> None:
        for meter in (*self._tenants.values(), *self._ddio, *self._memory):
            meter.close()

    def _open(self, uncore: Uncore, sockets: int) -> list[Counters]:
        kernel, works = self._survey.kernel, self._survey.uncore_obstacle(uncore) is None
        return [
            Counters(kernel, on_uncore(kernel, uncore, domain.cpus) if works else [])
            for domain in self._survey.topology.domains[:sockets]
        ]
