"""What the scenario's events do to an allocation, which a policy may have changed meanwhile."""

from dataclasses import replace

from ...models import Allocation, Group, Tenant


def with_arrived(allocation: Allocation, tenant: Tenant) -> Allocation:
    """One that joins a group gets what the group holds now."""
    groups = (each for each in allocation.sockets[tenant.socket].groups if each.tenants)
    if joined := next((each for each in groups if each.name == tenant.group), None):
        tenant = replace(_with_bandwidth_of(joined, tenant), initial_mask=joined.mask)
    return allocation.admit(tenant)


def with_redeclared(allocation: Allocation, old: Tenant, new: Tenant) -> Allocation:
    """Only a mask or a bandwidth that is declared anew takes the place of the one in force."""
    keeps_mask = new.initial_mask == old.initial_mask
    keeps_bandwidth = _bandwidth(new) == _bandwidth(old)
    if keeps_mask and keeps_bandwidth:
        return allocation
    held, socket = allocation.group_of(new.name), allocation.socket_of(new.name)
    if keeps_mask and held.mask != (old.initial_mask or allocation.sockets[socket].all_ways):
        new = replace(new, initial_mask=held.mask)
    if keeps_bandwidth:
        new = _with_bandwidth_of(held, new)
    return allocation.admit(replace(new, socket=socket, cpus=allocation.cpus.get(new.name, ())))


def _bandwidth(tenant: Tenant) -> tuple[int, float | None]:
    return tenant.initial_bandwidth_percent, tenant.initial_most_bytes_per_second


def _with_bandwidth_of(group: Group, tenant: Tenant) -> Tenant:
    return replace(
        tenant,
        initial_bandwidth_percent=group.bandwidth_percent,
        initial_most_bytes_per_second=group.most_bytes_per_second,
    )
