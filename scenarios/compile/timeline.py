"""From a scenario's settings to a timeline, playing its events once to check them."""

import operator
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ...backends.plan.timeline import Arrive, Change, Event, Leave, SetDdio, TenantPlan, Timeline
from ...models import Allocation, Duration
from ...models.platform import Platform
from ...models.tenant import MemoryPlacement
from ...models.validator import IllegalAllocation, validate
from ...traces.workload import Workload
from ..schema.document import Document
from ..schema.keys import DdioSettings, ScenarioSettings, TenantSettings
from ..schema.overrides import parents_first, set_key
from .declarations import ddio_mask, declaration_of, declare_tenants
from .jobs import with_jobs
from .placement import place_tenants
from .unused_keys import unused_keys
from .workload_checks import WorkloadChecker

_CHANGEABLE = "workload", "ways", "mask", "bandwidth", "priority"


def compile_timeline(
    document: Document, settings: ScenarioSettings, platform: Platform
) -> Timeline:
    compiler = _Compiler(document, settings, platform)
    timeline = Timeline(
        platform=platform,
        limits=compiler.limits,
        seed=settings.seed,
        what_ifs=settings.what_if,
        skips_time=settings.skip,
        one_set_in=settings.one_set_in,
        faults=settings.counters,
        host=settings.host,
        sanitizer=settings.sanitizer,
        duration_ns=settings.duration and int(settings.duration),
        warmup_ns=int(settings.warmup),
        sample_ns=settings.sample and int(settings.sample),
        tenants=tuple(settings.tenants),
        events=tuple(compiler.events()),
    )
    warnings = tuple(unused_keys(settings, compiler.workloads, timeline))
    timeline = replace(timeline, warnings=warnings)
    if settings.jobs:
        return with_jobs(document, settings.jobs, timeline, compiler.ddio_modes)
    if timeline.is_endless and not all(plan.launch.is_adopted for plan in timeline.plans):
        problem = (
            "is required, unless a trace has `at_end: stop` or every tenant is running already"
        )
        raise document.error(("duration",), problem)
    return timeline


def ends_by_itself(plan: TenantPlan) -> bool:
    return bool(plan.workload and plan.workload.ends)


class _Compiler:
    def __init__(self, document: Document, settings: ScenarioSettings, platform: Platform) -> None:
        self._written = document
        self._document = replace(document, places=_without_events(document))  # as events change it
        self._settings = settings
        self._platform = platform
        self.limits = platform.limits()
        if "one-way-ddio" in settings.what_if:
            self.limits = replace(self.limits, least_ddio_ways=1)
        self._tenants = dict(settings.tenants)
        self._placements, self.limits = place_tenants(document, self._tenants, self.limits)
        self._declared = declare_tenants(document, self._tenants, self._placements, self.limits)
        self._running: dict[str, TenantPlan] = {}
        self._sources: dict[str, tuple[object, ...]] = {}  # what each running plan was made from
        self._switches_first = sorted(
            self._tenants, key=lambda name: not self._tenants[name].is_switch
        )
        self._ddio = settings.ddio
        self.ddio_modes: dict[int, str | None] = {0: self._ddio.mode}  # by the time that it is set
        self._checker = WorkloadChecker(self._document, settings, self._placements, self.limits)
        self._checker.check_ddio(self._ddio.mode, ("ddio",))
        self.workloads: dict[str, list[Workload]] = {name: [] for name in self._tenants}
        for name in self._tenants:
            self._check(name)

    def _check(self, name: str) -> None:
        self._checker.check(name, self._tenants)
        if workload := self._tenants[name].workload:
            self.workloads[name].append(workload)

    def events(self) -> Iterator[Event]:
        settings = self._settings
        yield self._set_ddio(0)
        by_time: dict[int, list[int]] = {}
        for tenant in self._tenants.values():
            by_time |= {int(time): [] for time in (tenant.start, tenant.stop) if time is not None}
        for index, event in enumerate(settings.events):
            by_time.setdefault(int(event.at), []).append(index)
        for at_ns, indices in sorted(by_time.items()):
            changes = [
                (index, key, value)
                for index in indices
                for key, value in parents_first(settings.events[index].set).items()
            ]
            yield from self._make(at_ns, changes)
            yield from self._comings_and_goings(at_ns)

    def _make(self, at_ns: int, changes: list[tuple[int, str, Any]]) -> Iterator[Event]:
        """All of an instant's keys are set before any is checked, since they may go together."""
        document, touched = self._document, []
        for index, key, value in changes:
            where = "events", index, "set", key
            path = key.split(".")
            if path[0] != "ddio" and not (path[0] == "tenants" and set(path[2:3]) & {*_CHANGEABLE}):
                allowed = f"ddio, and tenants.NAME.KEY with a KEY of {', '.join(_CHANGEABLE)}"
                raise self._written.error(where, f"an event cannot set this; allowed: {allowed}")
            set_key(document, key, value, self._written.place(where))
            touched.append(path[1] if path[0] == "tenants" else None)
        before = dict(self._tenants)
        for name in dict.fromkeys(touched):
            if name is None:
                self._ddio = document.parse(DdioSettings, document.tree["ddio"] or {}, ("ddio",))
                self.ddio_modes[at_ns] = self._ddio.mode
                if {key for _, key, _ in changes} & {"ddio", "ddio.ways", "ddio.mask"}:
                    yield self._set_ddio(at_ns)
                self._checker.check_ddio(self._ddio.mode, ("ddio",))
                continue
            tree, timed = document.tree["tenants"][name], bool(self._settings.duration)
            self._tenants[name] = document.parse(
                TenantSettings, tree, ("tenants", name), timed=timed
            )
            self._check(name)
        if any(declaration_of(before[n]) != declaration_of(self._tenants[n]) for n in touched if n):
            self._declare_again()

    def _declare_again(self) -> None:
        """A tenant keeps its peak, so that a higher `rate` is a higher load."""
        peaks = {name: tenant.peak_per_second for name, tenant in self._declared.items()}
        tenants = declare_tenants(self._document, self._tenants, self._placements, self.limits)
        self._declared = {
            name: replace(tenant, peak_per_second=peaks[name])
            if peaks[name] and tenant.peak_per_second
            else tenant
            for name, tenant in tenants.items()
        }

    def _comings_and_goings(self, at_ns: int) -> Iterator[Event]:
        before = {name: plan.tenant for name, plan in self._running.items()}
        for name in [name for name in self._running if self._tenants[name].stop == at_ns]:
            yield Leave(at_ns, self._running.pop(name))
        for name in self._switches_first:
            old, settings = self._running.get(name), self._tenants[name]
            sources = settings, self._declared[name], self._ddio
            fresh = old and all(map(operator.is_, sources, self._sources[name]))
            if (old and not fresh) or settings.start == at_ns:
                plan = self._running[name] = self._plan(name)
                self._sources[name] = sources
                if plan != old:
                    yield (Change if old else Arrive)(at_ns, plan)
        running = {name: plan.tenant for name, plan in self._running.items()}
        if running != before:
            try:
                declared = Allocation.declared(self.limits, running.values())
                validate(declared.with_ddio(self._set_ddio(at_ns).mask), self.limits, running)
            except IllegalAllocation as error:
                when = f"at {Duration.from_ns(at_ns)}, " if at_ns else ""
                raise self._document.error(("tenants",), f"{when}{error}") from None

    def _set_ddio(self, at_ns: int) -> SetDdio:
        if self._platform.ddio.kind == "none" and (self._ddio.ways or self._ddio.mask):
            problem = f"devices cannot write into the L3 of {self._platform.name}"
            raise self._document.error(("ddio",), problem)
        return SetDdio(at_ns, ddio_mask(self._document, self._ddio, self.limits))

    def _plan(self, name: str) -> TenantPlan:
        settings, workload = self._tenants[name], self._tenants[name].workload
        if workload and workload.device and not workload.device.ddio_mode:
            workload = workload.with_ddio_mode(self._ddio.mode)
        is_one_l3 = settings.socket is not None and self._platform.limits().domains_per_socket == 1
        return TenantPlan(
            tenant=self._declared[name],
            workload=workload and workload.fitted_to(self._platform),
            pages=settings.pages,
            launch=settings.launch_only(),
            placement=self._placement(name),
            threads=settings.threads,
            lists_cpus=bool(settings.cpus),
            names_l3=bool(settings.cpus) or is_one_l3,
        )

    def _placement(self, name: str) -> MemoryPlacement:
        settings, platform = self._tenants[name], self._platform
        if (settings.slices or 0) > platform.llc.node_slices:
            allowed = f"allowed: 1 to {platform.llc.node_slices}"
            raise self._document.error(("tenants", name, "slices"), allowed, settings.slices)
        if max(settings.colours, default=0) >= platform.page_colours:
            allowed = f"allowed: 0 to {platform.page_colours - 1}"
            raise self._document.error(("tenants", name, "colours"), allowed)
        return MemoryPlacement(settings.slices, settings.colours)


def _without_events(document: Document) -> dict[Any, str]:
    return {path: place for path, place in document.places.items() if path[0] != "events"}
