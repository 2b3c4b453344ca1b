"""From a scenario's settings to a timeline, playing its events once to check them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ..backends.timeline import Arrive, Change, Event, Leave, SetDdio, TenantPlan, Timeline
from ..models import Allocation, Duration, InputError, Tenant
from ..models.platform import Platform
from ..models.validator import IllegalAllocation, validate
from ..traces.trace import Trace
from ..traces.workload import StreamWorkload
from .document import Document
from .overrides import set_key
from .placement import ddio_mask, declare_tenants, seat_tenants
from .schema import DdioSettings, ScenarioSettings, TenantSettings

_CHANGEABLE = "workload", "ways", "mask", "bandwidth", "priority"


def compile_timeline(
    document: Document, settings: ScenarioSettings, platform: Platform
) -> Timeline:
    compiler = _Compiler(document, settings, platform)
    timeline = Timeline(
        platform=platform,
        limits=compiler.limits,
        seed=settings.seed,
        duration_ns=settings.duration and int(settings.duration),
        warmup_ns=int(settings.warmup),
        sample_ns=settings.sample and int(settings.sample),
        tenants=tuple(settings.tenants),
        events=tuple(compiler.events()),
    )
    if not settings.duration and not any(map(ends_by_itself, timeline.plans)):
        raise document.error(("duration",), "is required, unless a trace has `at_end: stop`")
    return timeline


def ends_by_itself(plan: TenantPlan) -> bool:
    return isinstance(plan.workload, StreamWorkload) and plan.workload.ends


class _Compiler:
    def __init__(self, document: Document, settings: ScenarioSettings, platform: Platform) -> None:
        self._written = document
        self._document = replace(document, places=_without_events(document))  # as events change it
        self._settings = settings
        self.limits = platform.limits()
        if "one-way-ddio" in settings.what_if:
            self.limits = replace(self.limits, least_ddio_ways=1)
        self._tenants = dict(settings.tenants)
        self._seats = seat_tenants(document, self._tenants, self.limits)
        self._declared = declare_tenants(document, self._tenants, self._seats, self.limits)
        self._running: dict[str, TenantPlan] = {}
        self._checked_traces: set[Trace] = set()
        for name in self._tenants:
            self._check_workload(name)

    def events(self) -> Iterator[Event]:
        settings = self._settings
        yield SetDdio(0, ddio_mask(self._document, settings.ddio, self.limits))
        by_time: dict[int, list[int]] = {}
        for tenant in self._tenants.values():
            by_time |= {int(time): [] for time in (tenant.start, tenant.stop) if time is not None}
        for index, event in enumerate(settings.events):
            by_time.setdefault(int(event.at), []).append(index)
        for at_ns, indices in sorted(by_time.items()):
            changes = [
                (index, key, value)
                for index in indices
                for key, value in settings.events[index].set.items()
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
                ddio = document.parse(DdioSettings, document.tree["ddio"] or {}, ("ddio",))
                yield SetDdio(at_ns, ddio_mask(document, ddio, self.limits))
                continue
            tree, timed = document.tree["tenants"][name], bool(self._settings.duration)
            self._tenants[name] = document.parse(
                TenantSettings, tree, ("tenants", name), timed=timed
            )
            self._check_workload(name)
        if any(_declaration(before[n]) != _declaration(self._tenants[n]) for n in touched if n):
            self._declared = declare_tenants(document, self._tenants, self._seats, self.limits)

    def _comings_and_goings(self, at_ns: int) -> Iterator[Event]:
        before = {name: plan.tenant for name, plan in self._running.items()}
        for name in [name for name in self._running if self._tenants[name].stop == at_ns]:
            yield Leave(at_ns, self._running.pop(name))
        for name, settings in self._tenants.items():
            old, tenant = self._running.get(name), self._declared[name]
            unchanged = old and old.workload is settings.workload and old.tenant is tenant
            if (old and not unchanged) or settings.start == at_ns:
                plan = self._running[name] = _plan(tenant, settings)
                if plan != old:
                    yield (Change if old else Arrive)(at_ns, plan)
        running = {name: plan.tenant for name, plan in self._running.items()}
        if running != before:
            try:
                validate(Allocation.declared(self.limits, running.values()), self.limits, running)
            except IllegalAllocation as error:
                when = f"at {Duration.from_ns(at_ns)}, " if at_ns else ""
                raise self._document.error(("tenants",), f"{when}{error}") from None

    def _check_workload(self, name: str) -> None:
        workload, path = self._tenants[name].workload, ("tenants", name, "workload")
        nic_socket = getattr(workload, "nic_socket", None)
        if nic_socket is not None and not 0 <= nic_socket < self.limits.sockets:
            allowed = f"allowed: 0 to {self.limits.sockets - 1}"
            raise self._document.error((*path, "nic_socket"), allowed, nic_socket)
        if isinstance(workload, Trace) and workload not in self._checked_traces:
            self._checked_traces.add(workload)
            try:
                workload.check_start()
            except InputError as error:
                raise self._document.error((*path, "file"), str(error)) from None


def _without_events(document: Document) -> dict[Any, str]:
    return {path: place for path, place in document.places.items() if path[0] != "events"}


def _declaration(settings: TenantSettings) -> tuple[object, ...]:
    does_io = settings.workload and settings.workload.does_io
    return settings.ways, settings.mask, settings.bandwidth_percent, settings.priority, does_io


def _plan(tenant: Tenant, settings: TenantSettings) -> TenantPlan:
    launch = settings.launch_only()
    return TenantPlan(
        tenant=tenant, workload=settings.workload, pages=settings.pages, launch=launch
    )
