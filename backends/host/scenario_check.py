"""Whether a scenario can run on this machine, settled before anything is changed."""

from collections.abc import Collection
from dataclasses import replace

from ...models import Allocation, InputError, Limits, Need, Tenant
from ...models.parsing.cpu_list import format_cpus
from ...models.validator import IllegalAllocation, validate
from ..plan.preflight import check_declared
from ..plan.timeline import Leave, SetDdio, Timeline
from .capabilities import Survey
from .ddio import DdioRegister
from .io_alloc import IoAlloc

_DESCRIBE_IT = "Run `waylab doctor --save machine.yaml`, and then use `--set platform=machine.yaml`"


def limits_of(timeline: Timeline, survey: Survey) -> Limits:
    """The machine's, where resctrl tells them. The scenario's masks were laid out for its own."""
    planned, features, topology = timeline.limits, survey.features, survey.topology
    name = timeline.platform.name
    if planned.sockets > len(topology.domains):
        has = f"{planned.sockets} sockets, and this machine {len(topology.domains)}"
        raise InputError(f"platform {name} has {has}. {_DESCRIBE_IT}")
    limits = replace(
        planned,
        cores=tuple(domain.cores for domain in topology.domains[: planned.sockets]),
        joined=(),
        ddio_takes_class=features.has_io_alloc and not features.io_alloc,
        least_ddio_ways=min(planned.least_ddio_ways, 1 if survey.untried_ddio else 2),
        adjustable_ddio=not survey.obstacles[Need.DDIO_MASK],
        absolute_bandwidth=features.bandwidth_unit == "1/8 GB/s" and not survey.resctrl_obstacle,
        classes_with_mba=0 if survey.obstacles[Need.BANDWIDTH] else survey.free_classes,
    ).joining(planned.joined)
    if survey.resctrl_obstacle or not features.classes:
        return limits
    if survey.class_obstacle:
        raise InputError(survey.class_obstacle)
    if features.all_ways and survey.ways != planned.ways:
        has = f"{planned.ways} ways, and this machine {survey.ways}"
        raise InputError(f"platform {name} has {has}. {_DESCRIBE_IT}")
    classes = survey.free_classes - timeline.has_secure_tenants  # the sanitizer takes one
    return replace(
        limits,
        classes=classes,
        classes_with_mba=min(limits.classes_with_mba, classes),
        least_ways=features.least_ways,
        way_bytes=topology.caches[max(topology.caches)].size_bytes
        // planned.ways
        // topology.nodes,
    )


def check_fit(
    timeline: Timeline, survey: Survey, limits: Limits, ddio: DdioRegister | IoAlloc
) -> None:
    check_declared(timeline, survey.obstacles)
    _check_monitors(timeline, survey)
    running: dict[str, Tenant] = {}
    ddio_mask = limits.default_ddio
    for event in timeline.events:
        if isinstance(event, SetDdio):
            ddio_mask = event.mask
            for socket in range(limits.sockets):
                if problem := ddio.refusal(socket, event.mask):
                    raise InputError(problem)
        elif isinstance(event, Leave):
            del running[event.plan.tenant.name]
        else:
            _check_cpus(event.plan.tenant, timeline, limits)
            running[event.plan.tenant.name] = event.plan.tenant
            try:
                declared = Allocation.declared(limits, running.values())
                validate(declared.with_ddio(ddio_mask), limits, running)
            except IllegalAllocation as error:
                held = f". Others hold {', '.join(survey.others)}" if survey.others else ""
                raise InputError(f"on this machine, {error}{held}") from None


def counters_obstacle(timeline: Timeline, survey: Survey) -> str | None:
    """Where a group counts traffic only while it has one of a few counters."""
    needed, free = _monitors_needed(timeline, survey), survey.free_counters
    if free is None or needed <= free:
        return None
    return (
        f"the tenants and their classes need {needed} traffic counters, and resctrl has {free} "
        "free, so some tenants' traffic is missing; free others in mbm_L3_assignments"
    )


def _check_monitors(timeline: Timeline, survey: Survey) -> None:
    if survey.resctrl_obstacle or not survey.features.monitors:
        return
    if (needed := _monitors_needed(timeline, survey)) > survey.free_monitors:
        raise InputError(
            f"the tenants and their classes need {needed} monitoring ids, and resctrl has "
            f"{survey.free_monitors} free"
        )


def _monitors_needed(timeline: Timeline, survey: Survey) -> int:
    """Each tenant takes one, and so does each class."""

    def needed(tenants: Collection[Tenant]) -> int:
        groups = Allocation.declared(timeline.limits, tenants).sockets
        classes = max(sum(bool(group.tenants) for group in each.groups) for each in groups)
        return len(tenants) + classes * bool(survey.free_classes)

    return max(map(needed, timeline.running_sets()), default=0)


def _check_cpus(tenant: Tenant, timeline: Timeline, limits: Limits) -> None:
    used = {cpu for each in timeline.plans for cpu in each.tenant.cpus}

    def siblings(machine: Limits) -> set[frozenset[int]]:
        cores = machine.cores[tenant.socket]
        return {frozenset(used & {*core}) for core in cores if {*core} & {*tenant.cpus}}

    if siblings(limits) != siblings(timeline.limits):
        raise InputError(
            f"tenant {tenant.name} has CPUs {format_cpus(tenant.cpus)} of platform "
            f"{timeline.platform.name}, but this machine's socket {tenant.socket} has CPUs "
            f"{format_cpus(limits.cpus(tenant.socket))}, on {len(limits.cores[tenant.socket])} "
            f"cores. {_DESCRIBE_IT}"
        )
