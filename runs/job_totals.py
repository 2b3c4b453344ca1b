"""Adding up the summary's `jobs`: a row for each, and means over them."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import isfinite, nan
from typing import Any

from ..models import DEFAULT_GROUP, Allocation, Tenant, TenantCounters
from ..models.counters import ratio
from ..models.parsing.units import NS_PER_SECOND
from ..models.sample import Sample


@dataclass(slots=True)
class _Mean:
    total: float = 0
    weight: float = 0

    def add(self, total: float, weight: float) -> None:
        """A missing count leaves it as it was."""
        if isfinite(total + weight):
            self.total += total
            self.weight += weight

    @property
    def value(self) -> float | None:
        return self.total / self.weight if self.weight else None


def _pooled(means: Iterable[_Mean]) -> float | None:
    pool = _Mean()
    for each in means:
        pool.add(each.total, each.weight)
    return pool.value


class _Job:
    def __init__(self, tenant: Tenant, kind: str, arrival_ns: int) -> None:
        self.tenant, self.kind, self.arrival_ns = tenant, kind, arrival_ns
        self.start_ns = self.end_ns = nan
        self.socket: int | None = None
        self.ways: int | None = None  # of its last partition
        self.ipc, self.ipce, self.misses, self.on_target, self.away = (_Mean() for _ in range(5))

    def add(self, counters: TenantCounters, elapsed_ns: int, socket: int) -> None:
        self.ipc.add(counters.instructions, counters.cycles)
        self.ipce.add(counters.ipce * elapsed_ns, elapsed_ns)
        self.misses.add(counters.llc_misses, counters.llc_references)
        self.away.add((socket != self.socket) * elapsed_ns, elapsed_ns)
        if self.tenant.target_ipce is not None and isfinite(counters.ipce):
            self.on_target.add((counters.ipce >= self.tenant.target_ipce) * elapsed_ns, elapsed_ns)

    def row(self) -> dict[str, Any]:
        return {
            "name": self.tenant.name,
            "kind": self.kind,
            "priority": self.tenant.priority,
            "cores": self.tenant.cores,
            "socket": self.socket,
            "arrival_seconds": _seconds(self.arrival_ns),
            "queue_seconds": _seconds(self.start_ns - self.arrival_ns),
            "end_seconds": _seconds(self.end_ns),
            "ways": self.ways,
            "ipc": self.ipc.value,
            "ipce": self.ipce.value,
            "llc_miss_ratio": self.misses.value,
            "time_on_target": self.on_target.value,
            "time_away": self.away.value,
        }


def _seconds(time_ns: float) -> float | None:
    return time_ns / NS_PER_SECOND if isfinite(time_ns) else None


class JobTotals:
    """In a mean, each second that a job ran after warm-up counts alike, however many its cores."""

    def __init__(self) -> None:
        self._jobs: dict[str, _Job] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._jobs

    def arrive(self, tenant: Tenant, kind: str, time_ns: int) -> None:
        self._jobs[tenant.name] = _Job(tenant, kind, time_ns)

    def start(self, name: str, socket: int, time_ns: int) -> None:
        self._jobs[name].socket, self._jobs[name].start_ns = socket, time_ns

    def end(self, name: str, time_ns: int) -> None:
        self._jobs[name].end_ns = time_ns

    def add(self, sample: Sample, allocation: Allocation) -> None:
        for socket, held in enumerate(allocation.sockets):
            for group in held.groups:
                for name in filter(self.__contains__, sample.tenants.keys() & group.tenants):
                    self._jobs[name].add(sample.tenants[name], sample.elapsed_ns, socket)
                    is_own = group.name != DEFAULT_GROUP
                    self._jobs[name].ways = group.mask.ways if is_own else None

    def summary(self) -> dict[str, Any]:
        """Empty if no job has arrived."""
        jobs = self._jobs.values()
        waits_ns = [job.start_ns - job.arrival_ns for job in jobs if isfinite(job.start_ns)]
        figures = {
            "arrived": len(jobs),
            "started": len(waits_ns),
            "ended": sum(isfinite(job.end_ns) for job in jobs),
            "ipce": _pooled(job.ipce for job in jobs),
            "priority_ipce": _pooled(job.ipce for job in jobs if job.tenant.critical),
            "batch_ipce": _pooled(job.ipce for job in jobs if not job.tenant.critical),
            "time_on_target": _pooled(job.on_target for job in jobs if job.tenant.critical),
            "mean_queue_seconds": _seconds(ratio(sum(waits_ns), len(waits_ns))),
            "longest_queue_seconds": _seconds(max(waits_ns, default=nan)),
            "rows": [job.row() for job in jobs],
        }
        return {"jobs": figures} if jobs else {}
