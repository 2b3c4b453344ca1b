"""Whether a real machine could run a scenario, as far as that can be told without the machine."""

from collections.abc import Mapping

from ...models import InputError, Need
from ...models.tenant import MemoryPlacement
from ...policies import Policy
from ...traces.workload import StreamWorkload
from .timeline import Arrive, Leave, SetDdio, Timeline

Obstacles = Mapping[Need, str | None]
"""Why a machine lacks something, and the remedy."""
_TO_PIN = "; `cpus` or `cores` pins a running tenant"


def check_scenario(timeline: Timeline) -> None:
    """What no machine could run."""
    for plan in timeline.plans:
        if plan.placement != MemoryPlacement():
            raise InputError(
                f"tenant {plan.tenant.name}: only the simulator has `slices` and `colours`"
            )
        if getattr(plan.workload, "demand_per_second", None) and not plan.launch.names_a_program:
            raise InputError(
                f"tenant {plan.tenant.name}: the load generator cannot keep to a `demand`"
            )
        if plan.threads and not plan.launch.names_a_program:
            raise InputError(
                f"tenant {plan.tenant.name}: the load generator runs on every CPU; give it as many "
                "`cores` in place of `threads`"
            )
    if timeline.what_ifs:
        named = ", ".join(timeline.what_ifs)
        raise InputError(f"what_if {named} is hardware that only the simulator has")
    for plan in timeline.plans_with_jobs:
        replayable = plan.launch.names_a_program or isinstance(plan.workload, StreamWorkload)
        if plan.workload and not replayable:
            raise InputError(
                f"tenant {plan.tenant.name}: a {plan.workload.kind} workload cannot be replayed "
                "with loads and stores alone; give the tenant the `command` that does it for real"
            )
    _check_floating(timeline)
    _check_everything_else(timeline)


def check_declared(timeline: Timeline, obstacles: Obstacles) -> None:
    """What the scenario itself asks of the machine."""
    asks = [("host.confine_system", Need.MASKS, bool(timeline.host.confine_system))]
    for tenant in (plan.tenant for plan in timeline.plans):
        who = f"tenant {tenant.name}"
        asks.append((who, Need.MASKS, tenant.initial_mask not in (None, timeline.limits.all_ways)))
        asks.append((who, Need.BANDWIDTH, tenant.initial_bandwidth_percent != 100))
    for who, need, asked in asks:
        if asked and (problem := obstacles.get(need)):
            raise InputError(f"{who} needs {need}, but {problem}")


def check_policy(policy: Policy, obstacles: Obstacles) -> None:
    name = type(policy).__name__
    for need in policy.needs:
        if problem := obstacles.get(need):
            raise InputError(f"{name} needs {need}, but {problem}")


def check_against_platform(timeline: Timeline, policy: Policy) -> None:
    """For a machine that is not at hand, by what its platform file says that it lacks."""
    saved = (timeline.platform.lacks or {}).items()
    obstacles = {need: f"{why} (as the platform file says)" for need, why in saved}
    obstacles |= tenants_obstacles(timeline)
    check_scenario(timeline)
    check_declared(timeline, obstacles)
    check_policy(policy, obstacles)
    masks = {event.mask for event in timeline.events if isinstance(event, SetDdio)}
    if masks - {timeline.limits.default_ddio} and (problem := obstacles.get(Need.DDIO_MASK)):
        raise InputError(f"DDIO's mask cannot be set: {problem}")


def tenants_obstacles(timeline: Timeline) -> dict[Need, str]:
    """What these tenants rule out on any machine."""
    obstacles = {Need.RING_SIZES: "on a real machine each program sizes its own"}
    if not any(plan.launch.names_a_program for plan in timeline.plans_with_jobs):
        obstacles[Need.LATENCY_REPORTS] = "only a tenant's own program can report"
    if floating := floating_tenant(timeline):
        unpinned = f"tenant {floating} is not pinned, so the CPUs are not waylab's to give{_TO_PIN}"
        obstacles |= dict.fromkeys((Need.CPUS, Need.STRESSORS, Need.ADMISSION), unpinned)
    return obstacles


def floating_tenant(timeline: Timeline) -> str | None:
    """One that runs on whichever CPUs its owner gives it."""
    return next((plan.tenant.name for plan in timeline.plans if not plan.launch.is_pinned), None)


def adopts(timeline: Timeline) -> bool:
    return any(plan.launch.is_adopted for plan in timeline.plans)


def _check_floating(timeline: Timeline) -> None:
    """Groups on different sockets share a class, so a thread that strays gets another's ways."""
    is_secure = timeline.has_secure_tenants
    remedy = "pin it" if is_secure else "give it the `cpus` that it stays on"
    for plan in timeline.plans:
        if (
            plan.launch.is_pinned
            or plan.launch.everything_else
            or (plan.names_l3 and not is_secure)
        ):
            continue
        for other in (each.tenant for each in timeline.plans_with_jobs):
            if other.socket != plan.tenant.socket:
                raise InputError(
                    f"tenant {plan.tenant.name} is not pinned, and could get the ways of "
                    f"{other.name} on socket {other.socket}; {remedy}, or leave it to a tenant "
                    "with `everything_else`"
                )


def _check_everything_else(timeline: Timeline) -> None:
    events = [
        event
        for event in timeline.events
        if isinstance(event, Arrive | Leave) and event.plan.launch.everything_else
    ]
    if events[1:] or any(event.at_ns for event in events):
        raise InputError("only one tenant can be `everything_else`, and it has no start or stop")
    if events and timeline.host.confine_system:
        raise InputError("give `everything_else` or host.confine_system, not both")
