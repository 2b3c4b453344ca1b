"""Moving tenants between a socket's CPUs, and pausing them."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from ...models import Allocation, _native
from ...traces.workloads.forwarder import Forwarder
from ...traces.workloads.switch import Switch
from .spec import Program
from .tenant import Resident


def on_cpus(program: Program, cpus: tuple[int, ...]) -> Program:
    return replace(program, tenant=replace(program.tenant, cpus=cpus))


def switch_of(program: Program) -> str | None:
    return program.workload.via if isinstance(program.workload, Forwarder) else None


def reseat(
    residents: Mapping[str, Resident],
    allocation: Allocation,
    ports_for: Callable[[Program], list[_native.Port]],
) -> bool:
    """Returns whether anyone moved. A switch's clients are wired to its cores, so they are
    seated anew when it moves, and wait while it is paused."""
    wanted = {
        name: ()
        if name in allocation.paused or switch_of(resident.program) in allocation.paused
        else allocation.cpus[name]
        for name, resident in residents.items()
    }
    moved = {name for name, resident in residents.items() if resident.cpus != wanted[name]}
    movers = [
        resident
        for name, resident in residents.items()
        if name in moved or switch_of(resident.program) in moved
    ]
    movers.sort(key=lambda resident: isinstance(resident.program.workload, Switch))
    for resident in movers:
        resident.vacate()
    for resident in reversed(movers):
        if cpus := wanted[resident.program.tenant.name]:
            program = on_cpus(resident.program, cpus)
            resident.seat(program, ports_for(program))
    return bool(movers)
