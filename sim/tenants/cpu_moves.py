"""Moving tenants between a socket's CPUs, and pausing them."""

from collections.abc import Callable, Mapping
from typing import Any

from ...models import Allocation, _native
from .spec import Program
from .tenant import SimTenant


def move_to_cpus(
    sim_tenants: Mapping[str, SimTenant[Any]],
    allocation: Allocation,
    ports_for: Callable[[Program], list[_native.Port]],
) -> bool:
    """Returns whether anyone moved. A switch's clients are wired to its cores, so they are
    wired anew when it moves, and wait while it is paused."""
    wanted = {
        name: ()
        if name in allocation.paused or sim_tenant.workload.switch in allocation.paused
        else allocation.cpus[name][: sim_tenant.program.threads]
        for name, sim_tenant in sim_tenants.items()
    }
    moved = {name for name, sim_tenant in sim_tenants.items() if sim_tenant.cpus != wanted[name]}
    movers = [
        sim_tenant
        for name, sim_tenant in sim_tenants.items()
        if name in moved or sim_tenant.workload.switch in moved
    ]
    movers.sort(key=lambda sim_tenant: sim_tenant.workload.is_switch)
    for sim_tenant in movers:
        sim_tenant.vacate()
    for sim_tenant in reversed(movers):
        if cpus := wanted[sim_tenant.program.tenant.name]:
            program = sim_tenant.program.on_cpus(cpus)
            sim_tenant.occupy(program, ports_for(program))
    return bool(movers)
