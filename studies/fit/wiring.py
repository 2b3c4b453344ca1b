"""Which tenants have a device, where it is attached, and how much it writes."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from ...models.known import Known
from ...traces.workloads.device import lines_in
from .observed import Counted, Point

LEAST_WRITES = 10_000  # lines a second; any machine has a trickle
DESCRIPTOR_LINES = 0.25  # for each packet

_LEAST_SERVICE_SHARE = 0.1  # of a socket's writes; less may be the error in the others'


class Wiring(NamedTuple):
    socket: int
    writes: float  # lines a second; NaN if they are neither counted nor known
    switch: str | None  # that is on its socket


def wirings_of(
    point: Point, known: Mapping[str, Known], with_io: Collection[str], switches: Collection[str]
) -> dict[str, Wiring]:
    """`known` has each tenant that is to be fitted. A switch gets the device only if no other
    tenant of its socket has one."""
    sockets = {
        name: socket
        for name, each in known.items()
        if (socket := _device_socket(name, each, name in with_io, point)) is not None
    }
    forwarders = [name for name in sockets if not known[name].requests_per_second]
    via = {n: _switch_beside(n, switches, point) for n in forwarders if n not in switches}
    owners = {name: socket for name, socket in sockets.items() if name not in via.values()}
    return {
        name: Wiring(socket, writes, via.get(name))
        for socket in dict.fromkeys(owners.values())
        for name, writes in _shared_out(
            {name: known[name] for name in owners if owners[name] == socket}, socket, point
        ).items()
    }


def known_writes(known: Known, own: Counted) -> float:
    """The lines a second that its device writes, or 0 if its rate or packet size is not known."""
    if not known.packet_bytes:
        return 0
    if known.requests_per_second:
        return lines_in(known.packet_bytes) * known.requests_per_second
    handled = own.packets * (1 - own.drop_share) if known.packets_per_second else 0
    return written_lines(known.packet_bytes) * handled


def written_lines(packet_bytes: int) -> float:
    """By a NIC, for each packet."""
    return lines_in(packet_bytes) + DESCRIPTOR_LINES


def _device_socket(name: str, known: Known, does_io: bool, point: Point) -> int | None:
    """Packets that were not written on the tenant's socket came in on another."""
    own = point.tenants[name].socket
    writes = {socket: traffic.writes for socket, traffic in point.sockets.items()}
    if not (known.packets_per_second or known_writes(known, point.tenants[name])):
        return own if (does_io or known.has_packets) and writes[own] > LEAST_WRITES else None
    busiest = max(writes, key=writes.__getitem__)
    return busiest if writes[own] <= LEAST_WRITES < writes[busiest] else own


def _switch_beside(name: str, switches: Collection[str], point: Point) -> str | None:
    beside = [each for each in switches if point.tenants[each].socket == point.tenants[name].socket]
    return beside[0] if len(beside) == 1 else None


def _shared_out(known: Mapping[str, Known], socket: int, point: Point) -> dict[str, float]:
    """Those of known rate and size come first. The others share the rest by their packets, but a
    service gets it only if no forwarder or disk can."""
    total = point.sockets[socket].writes
    lines = {n: known_writes(each, point.tenants[n]) for n, each in known.items()}
    given = {name: each for name, each in lines.items() if each}
    rest = max(total - sum(given.values()), LEAST_WRITES)
    others = [name for name in known if name not in given]
    takers = [name for name in others if not known[name].requests_per_second]
    takers = takers or others * (rest > _LEAST_SERVICE_SHARE * total)
    packets = sum(point.tenants[name].packets for name in takers)
    return given | {
        name: rest * (point.tenants[name].packets / packets if packets > 0 else 1 / len(takers))
        for name in takers
    }
