"""Which figures of a fitted scenario a counter vouches for."""

from collections.abc import Iterator
from math import isnan

from .observed import Point
from .run_input import Source


def uncounted_figures(source: Source) -> Iterator[str]:
    """By the names that limits have. Latencies are listed with their tenants."""
    for name, own in source.main.tenants.items():
        if name in source.kept:
            continue
        # A stand-in for a program has operations of its own, and one for a queue its own IPC.
        if name not in source.programs:
            yield f"{name}.ipc"
        if name in source.programs or (name in source.devices and not own.packets > 0):
            yield f"{name}.rate"
        if isnan(own.references):
            yield f"{name}.misses"
    if isnan(_traffic(source.main)):
        yield "memory"
    if all(isnan(each.writes) for each in source.main.sockets.values()):
        yield "ddio-misses"


def traffic_scale(counted: Point, simulated: Point) -> float:
    """1 unless both have memory traffic."""
    counted_bytes, simulated_bytes = _traffic(counted), _traffic(simulated)
    has_both = counted_bytes > 0 and simulated_bytes > 0
    return float(f"{counted_bytes / simulated_bytes:.3g}") if has_both else 1


def _traffic(point: Point) -> float:
    """Bytes a second, or NaN. Tenants' own counts stand in for a socket's."""

    def of_tenants(socket: int) -> float:
        return sum(each.memory_bytes for each in point.tenants.values() if each.socket == socket)

    totals = {socket: each.memory_bytes for socket, each in point.sockets.items()}
    return sum(of_tenants(socket) if isnan(total) else total for socket, total in totals.items())
