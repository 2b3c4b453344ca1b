"""Which L3 of its package each tenant may run in, and on which CPUs there."""

from collections.abc import Sequence

from ...backends.plan.timeline import Timeline
from ...models import Limits, Tenant

Units = Sequence[Sequence[Tenant]]


def socket_choices(timeline: Timeline, unit: Sequence[Tenant]) -> tuple[int, ...]:
    """Its own first. A unit stays if it spans L3s, is not pinned, or is wired to a place."""
    limits, own = timeline.limits, unit[0].socket
    plans = [plan for plan in timeline.plans if any(plan.tenant.name == t.name for t in unit)]
    is_wired = any(
        work.switch or work.is_switch or (work.device and work.device.socket is not None)
        for work in (plan.workload for plan in plans)
        if work
    )
    single = [each for each in limits.package_of(own) if limits.l3s_of(each) == (each,)]
    is_free = all(plan.launch.is_pinned and not plan.tenant.secure for plan in plans)
    if is_wired or not is_free or own not in single or timeline.job_kinds:
        return (own,)
    return own, *(each for each in single if each != own)


def moved_cpus(
    units: Units, sockets: Sequence[int], limits: Limits
) -> dict[str, tuple[int, ...]] | None:
    """For the tenants that leave their L3, or None if they do not fit.

    A unit gets the lowest free cores, and uses their hyperthreads as it did those of its own.
    """
    placed = list(zip(units, sockets, strict=True))
    taken = {cpu for unit, to in placed if to == unit[0].socket for t in unit for cpu in t.cpus}
    moved: dict[str, tuple[int, ...]] = {}
    for unit, socket in (each for each in placed if each[1] != each[0][0].socket):
        cpus = {cpu for tenant in unit for cpu in tenant.cpus}
        old = [core for core in limits.cores[unit[0].socket] if not cpus.isdisjoint(core)]
        free = [core for core in limits.cores[socket] if taken.isdisjoint(core)]
        new = {a: b for pair in zip(old, free, strict=False) for a, b in zip(*pair, strict=False)}
        if not cpus <= new.keys():
            return None
        moved |= {tenant.name: tuple(new[cpu] for cpu in tenant.cpus) for tenant in unit}
        taken |= {*new.values()}
    return moved
