"""Reading the machine's counters into a sample."""

import resource
from collections.abc import Mapping
from math import nan

from ...models import DdioCounters, Latencies, Limits, SocketCounters, TenantCounters
from ...models.sample import Sample
from .capabilities import TRAFFIC, Survey
from .linux.perf import Counters, on_uncore
from .linux.perf_events import Uncore
from .linux.resctrl import ROOT
from .tenant_meter import TenantMeter
from .tenants.lifecycle import HostProgram

_ENOUGH_FILES = 2**16


class Meters:
    def __init__(self, survey: Survey, limits: Limits) -> None:
        self._survey, self._cache_ids, sockets = survey, survey.cache_ids(limits), limits.sockets
        usual, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(usual, min(most, _ENOUGH_FILES)), most))
        self._tenants: dict[str, TenantMeter] = {}
        self._ddio = self._open(survey.events.ddio, sockets)
        self._memory = self._open(survey.events.memory, sockets)
        self._taken_ns = survey.kernel.now_ns()
        # Without the memory controllers' counters, a socket's traffic is that of all its groups.
        by_groups = (
            survey.uncore_obstacle(survey.events.memory) and TRAFFIC in survey.features.events
        )
        self._summed_ids = self._cache_ids if by_groups else []
        self._summed_bytes = self._sum_groups()

    def note_regrouping(self) -> None:
        """A group takes its count with it when it goes."""
        self._summed_bytes = self._sum_groups()

    def aim(self, program: HostProgram, socket: int) -> None:
        """Called whenever its group or its CPUs may have changed."""
        if program.tenant not in self._tenants:
            self._tenants[program.tenant] = TenantMeter(self._survey, program)
        self._tenants[program.tenant].aim(self._cache_ids[socket])

    def drop(self, tenant: str) -> None:
        if meter := self._tenants.pop(tenant, None):
            meter.close()

    def start(self, programs: Mapping[str, HostProgram]) -> None:
        """Forgets what was counted so far. A quick command's reports still count."""
        for name in programs:
            self._tenants[name].take()
        for counters in *self._ddio, *self._memory:
            counters.take()
        self.note_regrouping()
        self._taken_ns = self._survey.kernel.now_ns()

    def take(self, programs: Mapping[str, HostProgram]) -> Sample:
        """Rates are over the time that really passed."""
        with self._survey.resctrl.locked(exclusive=False):
            before_ns, self._taken_ns = self._taken_ns, self._survey.kernel.now_ns()
            counts = {name: self._tenants[name].take() for name in programs}
            before_bytes, self._summed_bytes = self._summed_bytes, self._sum_groups()
        moved = (new - old for old, new in zip(before_bytes, self._summed_bytes, strict=True))
        summed_bytes = [each if each >= 0 else nan for each in moved] or [nan] * len(self._memory)
        self._leave_the_rest(counts, programs)
        elapsed_ns = self._taken_ns - before_ns
        sockets = tuple(
            SocketCounters(
                elapsed_ns=elapsed_ns,
                ddio=DdioCounters(elapsed_ns=elapsed_ns, **ddio.take()),
                memory_bytes=memory.take().get("memory_bytes", summed),
            )
            for ddio, memory, summed in zip(self._ddio, self._memory, summed_bytes, strict=True)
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
        for meter in self._tenants.values():
            meter.close()
        for counters in *self._ddio, *self._memory:
            counters.close()

    def _sum_groups(self) -> list[float]:
        resctrl = self._survey.resctrl
        groups = [ROOT, *resctrl.control_groups()] if self._summed_ids else []
        return [
            sum(resctrl.count(group, each, TRAFFIC) for group in groups for each in cache_ids)
            for cache_ids in self._summed_ids
        ]

    def _leave_the_rest(
        self, counts: Mapping[str, dict[str, float]], programs: Mapping[str, HostProgram]
    ) -> None:
        """Everything else is counted as the whole machine, less the other tenants."""
        for rest in (name for name, each in programs.items() if each.launch.everything_else):
            for other in programs.keys() - {rest}:
                in_root = (programs[other].group or "").startswith("mon_groups/")
                for name, count in counts[other].items():
                    if in_root or name in self._survey.events.core_names:
                        left = counts[rest][name] - count
                        counts[rest][name] = left if left >= 0 else nan

    def _open(self, uncore: Uncore, sockets: int) -> list[Counters]:
        kernel, works = self._survey.kernel, self._survey.uncore_obstacle(uncore) is None
        return [
            Counters(kernel, on_uncore(kernel, uncore, domain.cpus) if works else [])
            for domain in self._survey.topology.domains[:sockets]
        ]
