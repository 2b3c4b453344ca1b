"""A run's plan in typed terms: who arrives, changes and leaves, and when."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import Self

from ...models import Limits, Tenant, WayMask
from ...models.period import Stretch
from ...models.platform import Platform
from ...models.sanitizing import SanitizerOptions
from ...models.slice_hash import masks_beside
from ...models.tenant import MemoryPlacement, PageSize
from ...traces.workload import Workload
from ...traces.workloads.trace import Trace
from .faults import CounterFaults
from .launch import HostOptions, Launch


@dataclass(frozen=True, kw_only=True)
class TenantPlan:
    tenant: Tenant
    workload: Workload | None
    pages: PageSize
    launch: Launch
    placement: MemoryPlacement = field(default_factory=MemoryPlacement)
    threads: int | None = None  # None: one for each of its CPUs
    lists_cpus: bool = False  # otherwise waylab chose them
    names_l3: bool = False  # by its `cpus`, or by a `socket` that has only one

    @property
    def switch(self) -> str | None:
        """The tenant that its packets pass through."""
        return self.workload.switch if self.workload else None


@dataclass(frozen=True)
class Arrive:
    at_ns: int
    plan: TenantPlan


@dataclass(frozen=True)
class Change:
    at_ns: int
    plan: TenantPlan


@dataclass(frozen=True)
class Leave:
    at_ns: int
    plan: TenantPlan


@dataclass(frozen=True)
class SetDdio:
    at_ns: int
    mask: WayMask


Event = Arrive | Change | Leave | SetDdio


@dataclass(frozen=True)
class JobKind:
    plan: TenantPlan  # with no socket or CPUs
    cores: tuple[int, ...]  # each job draws one of these counts

    @property
    def name(self) -> str:
        return self.plan.tenant.name


@dataclass(frozen=True)
class ListedJob:
    kind: JobKind
    at_ns: int
    length_ns: int


@dataclass(frozen=True)
class Spread:
    """A normal distribution with a floor."""

    mean_ns: int
    deviation_ns: int
    least_ns: int


@dataclass(frozen=True, kw_only=True)
class JobStream:
    kinds: tuple[JobKind, ...]
    chances: tuple[float, ...]
    gaps: Spread
    lengths: Spread
    count: int


@dataclass(frozen=True, kw_only=True)
class Timeline:
    platform: Platform
    limits: Limits  # the platform's, widened by any what-if
    seed: int
    what_ifs: tuple[str, ...] = ()  # hardware that only the simulator has
    skips_time: bool = True
    one_set_in: int = 16  # at the coarsest
    judges_targets: bool = True  # False where nobody reads the time on target, which saves work
    finds_peaks: bool = True  # False where nobody reads EMU, which takes further runs
    faults: CounterFaults = field(default_factory=CounterFaults)
    host: HostOptions = field(default_factory=HostOptions)
    sanitizer: SanitizerOptions = field(default_factory=SanitizerOptions)
    duration_ns: int | None  # None: until every trace has stopped, or else until it is stopped
    warmup_ns: int
    sample_ns: int | None  # None: chosen from the duration
    more_samples_ns: tuple[int, ...] = ()  # further times at which to take one
    tenants: tuple[str, ...]
    events: tuple[Event, ...]  # in order of time
    listed_jobs: tuple[ListedJob, ...] = ()
    job_stream: JobStream | None = None
    later_ddio_modes: tuple[tuple[int, str | None], ...] = ()  # of jobs' devices, each from when
    periods: tuple[Stretch, ...] = ()  # in order of time; the summary then has figures for each
    warnings: tuple[str, ...] = ()  # of the scenario as it was written

    @property
    def plans(self) -> list[TenantPlan]:
        """Every form that any tenant ever takes."""
        return [event.plan for event in self.events if isinstance(event, Arrive | Change)]

    @property
    def job_kinds(self) -> list[JobKind]:
        drawn = self.job_stream.kinds if self.job_stream else ()
        return [*(job.kind for job in self.listed_jobs), *drawn]

    @property
    def plans_with_jobs(self) -> list[TenantPlan]:
        return [*self.plans, *(kind.plan for kind in self.job_kinds)]

    @property
    def files(self) -> list[Path]:
        """Every file that decides a result, other than the scenario's own and the policy's."""
        workloads = (plan.workload for plan in self.plans_with_jobs if plan.workload)
        files = self.platform.files().union(*(each.files() for each in workloads))
        hash_file = self.platform.llc.hash_file
        return sorted(files | ({masks_beside(hash_file)} if hash_file else set()))

    @property
    def is_endless(self) -> bool:
        """It goes on until it is stopped, as a controller of running tenants does."""
        if self.duration_ns is not None:
            return False
        return not any(plan.workload and plan.workload.ends for plan in self.plans)

    @property
    def has_secure_tenants(self) -> bool:
        return any(plan.tenant.secure for plan in self.plans)

    @property
    def measured_tenants(self) -> dict[str, Tenant]:
        """As each is declared when the warm-up ends, or else when it arrives."""
        found: dict[str, Tenant] = {}
        for event in (each for each in self.events if isinstance(each, Arrive | Change)):
            if event.at_ns <= self.warmup_ns or event.plan.tenant.name not in found:
                found[event.plan.tenant.name] = event.plan.tenant
        return {name: found[name] for name in self.tenants}

    @property
    def measured_ddio(self) -> WayMask:
        """When the warm-up ends."""
        masks = (
            e.mask for e in self.events if isinstance(e, SetDdio) and e.at_ns <= self.warmup_ns
        )
        return [*masks][-1]

    @property
    def recordings(self) -> dict[str, list[int]]:
        """The tenants that only play traces, as fast as they can, with the start of each play."""
        events = [each for each in self.events if isinstance(each, Arrive | Change)]
        starts_ns = {}
        for name in self.tenants:
            own = (each for each in events if each.plan.tenant.name == name)
            plays = [(w, next(e).at_ns) for w, e in groupby(own, lambda e: e.plan.workload)]
            if plays and all(isinstance(w, Trace) and not w.demand_per_second for w, _ in plays):
                starts_ns[name] = [at_ns for _, at_ns in plays]
        return starts_ns

    def running_sets(self) -> Iterator[Collection[Tenant]]:
        """Who is running, after each instant with events."""
        running: dict[str, Tenant] = {}
        for _, events in groupby(self.events, key=lambda event: event.at_ns):
            for event in events:
                if isinstance(event, Arrive | Change):
                    running[event.plan.tenant.name] = event.plan.tenant
                elif isinstance(event, Leave):
                    del running[event.plan.tenant.name]
            yield running.values()

    def alone(self, name: str) -> Self:
        """The same run with only this tenant and what it cannot run without: its switch, or a
        switch's clients."""
        links = [{plan.tenant.name, plan.switch} for plan in self.plans if plan.switch]
        kept = {name}.union(*(link for link in links if name in link))
        kept |= {plan.switch for plan in self.plans if plan.switch and plan.tenant.name in kept}
        events = (
            event
            for event in self.events
            if isinstance(event, SetDdio) or event.plan.tenant.name in kept
        )
        tenants = tuple(each for each in self.tenants if each in kept)
        solo = replace(self, tenants=tenants, events=tuple(events), judges_targets=False)
        solo = solo._with_plans(lambda plan: replace(plan, placement=MemoryPlacement()))
        return replace(solo, listed_jobs=(), job_stream=None)

    def with_workloads(self, changed: Callable[[TenantPlan], Workload | None]) -> Self:
        return self._with_plans(lambda plan: replace(plan, workload=changed(plan)))

    def _with_plans(self, changed: Callable[[TenantPlan], TenantPlan]) -> Self:
        events = (
            event if isinstance(event, SetDdio) else replace(event, plan=changed(event.plan))
            for event in self.events
        )
        return replace(self, events=tuple(events))
