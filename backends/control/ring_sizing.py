"""Letting a policy size the NICs' rings, which it has to do before a run starts."""

from collections import Counter
from typing import Protocol, runtime_checkable

from ...models.parsing.units import LINE_BYTES
from ...policies import Policy
from ...traces.workload import Workload
from ...traces.workloads.forwarder import LEAST_DESCRIPTORS, Forwarder
from ..plan.timeline import SetDdio, TenantPlan, Timeline


@runtime_checkable
class _RingSizer(Protocol):
    sizes_rings: bool

    def ring_share(self, buffer_bytes: int, ddio_bytes: int) -> float: ...


def with_rings_sized(timeline: Timeline, policy: Policy) -> Timeline:
    """For each tenant's largest packets and rings, and for DDIO's narrowest mask."""
    if not (isinstance(policy, _RingSizer) and policy.sizes_rings):
        return timeline
    by_tenant: Counter[tuple[int, str]] = Counter()
    for plan in timeline.plans:
        if isinstance(nic := plan.workload, Forwarder):
            buffers = nic.queue_count(len(plan.tenant.cpus)) * (nic.descriptors + nic.held_buffers)
            by_tenant |= {(_socket(plan, nic), plan.tenant.name): buffers * nic.data_lines}
    ways = min(event.mask.ways for event in timeline.events if isinstance(event, SetDdio))

    def sized(plan: TenantPlan) -> Workload | None:
        if not isinstance(nic := plan.workload, Forwarder):
            return nic
        lines = sum(n for (socket, _), n in by_tenant.items() if socket == _socket(plan, nic))
        share = policy.ring_share(lines * LINE_BYTES, ways * timeline.limits.way_bytes)
        return nic.model_copy(
            update={
                "descriptors": max(int(nic.descriptors * share), LEAST_DESCRIPTORS),
                "spare_buffers": int(nic.held_buffers * share),
            }
        )

    return timeline.with_workloads(sized)


def ring_sizes(timeline: Timeline) -> dict[str, dict[str, int]]:
    """The summary's `rings`, if there are any: descriptors in each forwarder's last ones."""
    workloads = {plan.tenant.name: plan.workload for plan in timeline.plans}
    rings = {name: nic.descriptors for name, nic in workloads.items() if isinstance(nic, Forwarder)}
    return {"rings": rings} if rings else {}


def _socket(plan: TenantPlan, nic: Forwarder) -> int:
    return plan.tenant.socket if nic.device_socket is None else nic.device_socket
