"""From a scenario's `jobs` block to its part of the timeline."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

from ...backends.plan.timeline import (
    Arrive,
    JobKind,
    JobStream,
    Leave,
    ListedJob,
    Spread,
    TenantPlan,
    Timeline,
)
from ...models import InputError, Tenant
from ...traces.workload import Device
from ..schema.document import Document, KeyPath
from ..schema.jobs import MOST_JOBS, JobSettings, JobsSettings, PoolEntry, SpreadSettings

_Label = TypeVar("_Label", bound=str)
_Entries = Mapping[str, PoolEntry]


def with_jobs(
    document: Document, jobs: JobsSettings, timeline: Timeline, ddio_modes: Mapping[int, str | None]
) -> Timeline:
    """`ddio_modes` has the machine's, by the time from which each holds."""
    if timeline.duration_ns is None:
        raise document.error(("duration",), "is required where there are jobs")
    compiler = _JobCompiler(document, jobs, timeline, timeline.duration_ns, ddio_modes[0])
    return replace(
        timeline,
        listed_jobs=compiler.listed(),
        job_stream=compiler.stream(),
        later_ddio_modes=tuple(ddio_modes.items())[1:],
    )


class _JobCompiler:
    def __init__(
        self,
        document: Document,
        jobs: JobsSettings,
        timeline: Timeline,
        duration_ns: int,
        ddio_mode: str | None,
    ) -> None:
        self._document, self._jobs, self._ddio_mode = document, jobs, ddio_mode
        self._timeline, self._duration_ns = timeline, duration_ns
        self._most_cores = _most_free_cores(timeline, duration_ns)

    def listed(self) -> tuple[ListedJob, ...]:
        listed = []
        for name, job in (self._jobs.listed or {}).items():
            path = "jobs", "list", name
            if name in self._timeline.tenants:
                raise self._document.error(path, "is the name of a tenant too")
            length_ns = job.length or (job.stop - job.start if job.stop else self._duration_ns)
            listed.append(ListedJob(self._kind(name, job, path), int(job.start), int(length_ns)))
        return tuple(listed)

    def stream(self) -> JobStream | None:
        jobs = self._jobs
        if not (jobs.pools and jobs.every and jobs.length):
            return None
        expected = self._duration_ns // max(jobs.every.mean, jobs.every.least)
        if expected > MOST_JOBS and not jobs.count:
            problem = f"gives about {expected} jobs; allowed: up to {MOST_JOBS}"
            raise self._document.error(("jobs", "every"), problem)
        entries: dict[str, PoolEntry] = {}
        paths: dict[str, KeyPath] = {}
        others = {name.partition("#")[0] for name in self._other_names if "#" in name}
        for index, pool in enumerate(jobs.pools):
            for name, entry in pool.jobs.items():
                paths[name] = "jobs", "pools", index, "jobs", name
                if name in entries or name in others:
                    raise self._document.error(paths[name], "has a name that is taken")
                entries[name] = entry
        chances = self._chances(entries)
        return JobStream(
            kinds=tuple(self._kind(name, entries[name], paths[name]) for name in chances),
            chances=tuple(chances.values()),
            gaps=_spread(jobs.every),
            lengths=_spread(jobs.length),
            count=jobs.count or 2 * MOST_JOBS,
        )

    @property
    def _other_names(self) -> list[str]:
        return [*self._timeline.tenants, *(self._jobs.listed or ())]

    def _chances(self, entries: _Entries) -> dict[str, float]:
        """A job is drawn by priority, then kind, then sensitivity, and then evenly."""
        jobs, chances = self._jobs, dict[str, float]()
        share = jobs.priority_share
        priorities = None if share is None else {"critical": share, "best-effort": 1 - share}
        self._check_offered(entries, "priority", "priority", priorities)
        self._check_offered(entries, "kinds", "kind", jobs.kinds)
        self._check_offered(entries, "sensitivities", "sensitivity", jobs.sensitivities)
        drawable = {
            name: entry
            for name, entry in entries.items()
            if (jobs.kinds is None or jobs.kinds.get(entry.kind))
            and (jobs.sensitivities is None or jobs.sensitivities.get(entry.sensitivity))
        }
        if not drawable:
            raise self._document.error(("jobs", "pools"), "have no job of these kinds and labels")
        self._check_offered(drawable, "priority", "priority", priorities, " among these kinds")
        for ranked, first in _split(drawable, "priority", priorities):
            for kindred, second in _split(ranked, "kind", jobs.kinds):
                for alike, third in _split(kindred, "sensitivity", jobs.sensitivities):
                    chances |= dict.fromkeys(alike, first * second * third / len(alike))
        return {name: chance for name, chance in chances.items() if chance}

    def _check_offered(
        self,
        entries: _Entries,
        key: str,
        label: str,
        shares: Mapping[_Label, float] | None,
        where: str = "",
    ) -> None:
        offered = {getattr(entry, label) for entry in entries.values()}
        for value, share in (shares or {}).items():
            if share and value not in offered:
                problem = f"the pools have no job with `{label}: {value}`{where}"
                raise self._document.error(("jobs", key), problem)

    def _kind(self, name: str, job: JobSettings, path: KeyPath) -> JobKind:
        cores = tuple(count for count in job.cores if count <= self._most_cores)
        if not cores:
            problem = f"could never fit: no socket ever has more than {self._most_cores} free cores"
            raise self._document.error((*path, "cores"), problem, ",".join(map(str, job.cores)))
        if workload := job.workload:
            device = workload.device
            is_wired = device and device != Device(device.kind)
            if is_wired or workload.switch is not None or workload.is_switch:
                problem = "a job can be no switch, and takes no `via`, `device_socket` or `ddio`"
                raise self._document.error((*path, "workload"), problem)
            try:
                workload.check_files()
            except InputError as error:
                raise self._document.error((*path, "workload", "file"), str(error)) from None
            try:
                workload.check_size(max(cores))
            except InputError as error:
                raise self._document.error((*path, "workload"), str(error)) from None
        tenant = Tenant(
            name=name,
            priority=job.priority,
            does_io=bool(workload and workload.does_io),
            is_movable=not (workload and workload.ends),
            target_ipce=job.target_ipce,
        )
        workload = workload and workload.with_ddio_mode(self._ddio_mode)
        fitted = workload and workload.fitted_to(self._timeline.platform)
        plan = TenantPlan(tenant=tenant, workload=fitted, pages=job.pages, launch=job.launch_only())
        return JobKind(plan, cores)


def _split(
    entries: _Entries, label: str, shares: Mapping[_Label, float] | None
) -> list[tuple[_Entries, float]]:
    """By a label, each part with its chance. Shares of labels that are absent go to the others."""
    if shares is None:
        return [(entries, 1)]
    parts = [
        ({name: each for name, each in entries.items() if getattr(each, label) == value}, share)
        for value, share in shares.items()
    ]
    total = sum(share for part, share in parts if part)
    return [(part, share / total) for part, share in parts if part and share]


def _most_free_cores(timeline: Timeline, duration_ns: int) -> int:
    """A tenant's cores are kept for it from the start, and are free only once it has stopped."""
    held: dict[str, tuple[int, ...]] = {}
    for event in timeline.events:
        if isinstance(event, Arrive) and event.at_ns < duration_ns:
            held[event.plan.tenant.name] = event.plan.tenant.cpus
        elif isinstance(event, Leave) and event.at_ns < duration_ns:
            del held[event.plan.tenant.name]
    taken = {cpu for cpus in held.values() for cpu in cpus}
    return max(sum(map(taken.isdisjoint, cores)) for cores in timeline.limits.cores)


def _spread(written: SpreadSettings) -> Spread:
    return Spread(int(written.mean), int(written.deviation), int(written.least))
