"""Letting a policy size the NICs' rings, which it has to do before a run starts."""

from collections import Counter

from ...models import Need
from ...policies import Policy
from ...traces.workload import Workload
from ..plan.timeline import SetDdio, TenantPlan, Timeline


def with_rings_sized(timeline: Timeline, policy: Policy) -> Timeline:
    """For each tenant's largest packets and rings, and for DDIO's narrowest mask."""
    if Need.RING_SIZES not in policy.needs:
        return timeline
    by_tenant: Counter[tuple[int, str]] = Counter()
    for plan in timeline.plans:
        if plan.workload:
            size_bytes = plan.workload.ring_buffer_bytes(len(plan.tenant.cpus))
            by_tenant |= {(_device_socket(plan), plan.tenant.name): size_bytes}
    ways = min(event.mask.ways for event in timeline.events if isinstance(event, SetDdio))

    def sized(plan: TenantPlan) -> Workload | None:
        here = sum(n for (socket, _), n in by_tenant.items() if socket == _device_socket(plan))
        share = policy.ring_share(here, ways * timeline.limits.way_bytes)
        return plan.workload and plan.workload.with_ring_share(share)

    return timeline.with_workloads(sized)


def ring_sizes(timeline: Timeline) -> dict[str, dict[str, int]]:
    """The summary's `rings`, if there are any: descriptors in each forwarder's last ones."""
    last = {p.tenant.name: p.workload and p.workload.ring_descriptors for p in timeline.plans}
    rings = {name: descriptors for name, descriptors in last.items() if descriptors}
    return {"rings": rings} if rings else {}


def _device_socket(plan: TenantPlan) -> int:
    device = plan.workload and plan.workload.device
    return device.socket if device and device.socket is not None else plan.tenant.socket
