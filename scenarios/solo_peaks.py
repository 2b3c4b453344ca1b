"""What a batch tenant gets done with a socket to itself, which EMU measures it against."""

from collections.abc import Callable
from dataclasses import replace

from ..backends.plan.timeline import SetDdio
from ..models import Tenant
from ..models.parsing.units import NS_PER_SECOND
from ..runs.summary_types import Summary
from ..traces.workload import StreamWorkload
from .compile.timeline import ends_by_itself
from .scenario import Scenario

_STEADY_RUN_NS = NS_PER_SECOND


def with_peaks(
    scenario: Scenario, simulate: Callable[[Scenario], Summary] | None
) -> dict[str, Tenant]:
    """The tenants as declared. If one has a peak rate, the others' are found by simulation."""
    plans = {plan.tenant.name: plan for plan in scenario.timeline.plans}
    tenants = {name: plan.tenant for name, plan in plans.items()}
    if simulate and any(tenant.peak_per_second for tenant in tenants.values()):
        for name, plan in plans.items():
            if not plan.tenant.peak_per_second and isinstance(plan.workload, StreamWorkload):
                solo = simulate(_on_every_core(scenario, plan.tenant))["tenants"][name]
                tenants[name] = replace(plan.tenant, peak_per_second=solo["operations_per_second"])
    return tenants


def _on_every_core(scenario: Scenario, tenant: Tenant) -> Scenario:
    """A workload that never changes is run only briefly."""
    solo = scenario.alone(tenant.name, scenario.timeline.duration_ns)
    cpus = tuple(core[0] for core in solo.timeline.limits.cores[tenant.socket])
    wide = Tenant(name=tenant.name, socket=tenant.socket, cores=len(cpus), cpus=cpus)
    events = [
        replace(event, plan=replace(event.plan, tenant=wide))
        for event in solo.timeline.events
        if not isinstance(event, SetDdio)
    ]
    timeline = replace(solo.timeline, events=tuple(events), skips_time=True, sample_ns=None)
    if len(timeline.plans) == 1:
        duration_ns = min(timeline.duration_ns or _STEADY_RUN_NS, _STEADY_RUN_NS)
        start = (replace(events[0], at_ns=0),)
        warmup_ns = 0 if ends_by_itself(events[0].plan) else duration_ns // 2
        timeline = replace(timeline, events=start, duration_ns=duration_ns, warmup_ns=warmup_ns)
    return replace(solo, timeline=timeline)
