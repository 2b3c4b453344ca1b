"""What a batch tenant gets done with a socket to itself, which EMU measures it against."""

from collections.abc import Callable
from dataclasses import replace
from hashlib import sha256

from ..backends.plan.timeline import SetDdio, Timeline
from ..models import Tenant
from ..models.parsing.units import LINE_BYTES, NS_PER_SECOND
from ..runs.summary_types import Summary
from ..traces.workload import StreamWorkload
from .compile.timeline import ends_by_itself
from .scenario import Scenario

Simulate = Callable[[Scenario], Summary]

_LONGEST_RUN_NS, _FIRST_RUN_NS = NS_PER_SECOND, 200_000
_TURNOVERS = 8  # of the lines that it can hold, in a run of which half is warm-up
_MOST_REMEMBERED = 256
_peaks: dict[str, float] = {}  # since each run of a study asks for the same ones


def with_peaks(scenario: Scenario, simulate: Simulate | None) -> dict[str, Tenant]:
    """The tenants as declared. If one has a peak rate, the others' are found by simulation."""
    plans = {plan.tenant.name: plan for plan in scenario.timeline.plans}
    tenants = {name: plan.tenant for name, plan in plans.items()}
    unknown = {p.tenant.name for p in scenario.timeline.plans if not p.tenant.peak_per_second}
    mixed = unknown & {p.tenant.name for p in scenario.timeline.plans if p.tenant.peak_per_second}
    for name in mixed:  # its requests and its accesses have no peak in common
        tenants[name] = replace(tenants[name], peak_per_second=None)
    if simulate and any(tenant.peak_per_second for tenant in tenants.values()):
        for name, plan in plans.items():
            if name in unknown - mixed and isinstance(plan.workload, StreamWorkload):
                wide = _on_every_core(scenario, plan.tenant)
                if (peak := _peaks.get(key := _identity(wide.timeline))) is None:
                    if len(_peaks) >= _MOST_REMEMBERED:
                        _peaks.clear()
                    solo = simulate(_shortened(wide, simulate))["tenants"][name]
                    peak = _peaks[key] = solo["operations_per_second"]
                tenants[name] = replace(plan.tenant, peak_per_second=peak)
    return tenants


def _identity(timeline: Timeline) -> str:
    files = timeline.platform.files().union(
        *(p.workload.files() for p in timeline.plans if p.workload)
    )
    versions = [(file, file.stat().st_mtime_ns, file.stat().st_size) for file in sorted(files)]
    return sha256(repr((timeline, versions)).encode()).hexdigest()


def _on_every_core(scenario: Scenario, tenant: Tenant) -> Scenario:
    solo = scenario.alone(tenant.name, scenario.timeline.duration_ns)
    cpus = tuple(core[0] for core in solo.timeline.limits.cores[tenant.socket])
    wide = Tenant(name=tenant.name, socket=tenant.socket, cores=len(cpus), cpus=cpus)
    events = [
        replace(event, plan=replace(event.plan, tenant=wide, threads=None))
        for event in solo.timeline.events
        if not isinstance(event, SetDdio)
    ]
    timeline = replace(solo.timeline, events=tuple(events), skips_time=True, sample_ns=None)
    return replace(solo, timeline=timeline)


def _shortened(wide: Scenario, simulate: Simulate) -> Scenario:
    """A steady workload that no event changes runs only until it has filled the caches."""
    timeline, (plan, *changes) = wide.timeline, wide.timeline.plans
    if changes or not plan.workload:
        return wide
    if ends_by_itself(plan):  # which on every core it may do within the warm-up
        return replace(wide, timeline=replace(timeline, warmup_ns=0))
    if not plan.workload.is_steady:
        return wide

    def lasting(duration_ns: int, warmup_ns: int) -> Scenario:
        start = (replace(timeline.events[0], at_ns=0),)
        times = replace(timeline, events=start, duration_ns=duration_ns, warmup_ns=warmup_ns)
        return replace(wide, timeline=times)

    duration_ns = min(timeline.duration_ns or _LONGEST_RUN_NS, _LONGEST_RUN_NS)
    if plan.workload.is_uniform and duration_ns > _FIRST_RUN_NS:
        limits, cores = timeline.limits, plan.tenant.cores
        llc_bytes = timeline.platform.llc.nodes * limits.ways * limits.way_bytes
        own_bytes = plan.workload.mappings(1)[0].size_bytes
        l3s = len(limits.l3s_of(plan.tenant.socket))
        held_bytes = min(
            own_bytes * cores, l3s * llc_bytes + cores * timeline.platform.l2.size_bytes
        )
        cold = simulate(lasting(_FIRST_RUN_NS, 0))["tenants"][plan.tenant.name]
        fill_ns = _FIRST_RUN_NS * held_bytes / LINE_BYTES / max(cold["llc_references"], 1)
        duration_ns = min(duration_ns, round(_TURNOVERS * max(fill_ns, _FIRST_RUN_NS)))
    return lasting(duration_ns, duration_ns // 2)
