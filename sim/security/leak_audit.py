"""Counting what secure tenants have left in a way or a core at the moment another gets it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import product

from ...models import Allocation, WayMask, _native
from ..socket_group import SocketGroup
from ..tenants.spec import Program


@dataclass(frozen=True)
class _Holding:
    ways: WayMask
    cores: frozenset[int]


_NOTHING = _Holding(WayMask(0), frozenset())


class LeakAudit:
    def __init__(self, programs: Iterable[Program], group_of: Callable[[int], SocketGroup]) -> None:
        self._group_of = group_of
        self._secure: dict[str, str] = {}  # the tenant of each owner: itself, or its device
        for program in programs:
            if program.tenant.secure:
                for owner in program.tenant.name, *(program.device or ())[:1]:
                    self._secure[str(owner)] = program.tenant.name
        self._held: dict[tuple[int, str], _Holding] = {}
        self.lines_in_ways = self.lines_in_cores = 0
        self.exposed: set[tuple[str, str]] = set()  # secure tenants, and what they have shared

    @property
    def applies(self) -> bool:
        return bool(self._secure)

    def inspect(self, allocation: Allocation) -> None:
        """Just before the allocation takes effect. A paused tenant holds nothing."""
        before, self._held = self._held, {}
        for name in allocation.cpus.keys() - set(allocation.paused):
            socket = allocation.socket_of(name)
            cores = (
                self._group_of(socket).context.core_by_cpu[cpu] for cpu in allocation.cpus[name]
            )
            self._held[socket, name] = _Holding(allocation.mask(name), frozenset(cores))
        for socket in range(len(allocation.sockets)):
            for owner, tenant in self._secure.items():
                ways, gained_cores = WayMask(0), set[int]()
                for key, now in self._held.items():
                    if key[0] == socket and key[1] != tenant:
                        ways |= now.ways - before.get(key, _NOTHING).ways
                        gained_cores |= now.cores - before.get(key, _NOTHING).cores
                self._count(socket, owner, ways, gained_cores)
        self._note_sharing(allocation)

    def _note_sharing(self, allocation: Allocation) -> None:
        holdings = [*self._held.items(), *self._devices(allocation)]
        secure = (each for each in holdings if each[0][1] in self._secure)
        for ((socket, tenant), own), ((other_socket, other), theirs) in product(secure, holdings):
            if socket == other_socket and tenant != other:
                if own.ways & theirs.ways:
                    self.exposed.add((tenant, "ways"))
                if own.cores & theirs.cores:
                    self.exposed.add((tenant, "a core"))

    def _devices(self, allocation: Allocation) -> Iterator[tuple[tuple[int, str], _Holding]]:
        """The ways that each tenant's device fills."""
        for socket, name in self._held:
            program = self._group_of(socket).context.sim_tenants[name].program
            wiring = program.workload.device
            if program.device and wiring and wiring.ddio_mode != "off":
                ways = wiring.ddio_mask or allocation.sockets[program.device[1]].ddio
                yield (program.device[1], name), _Holding(ways, frozenset())

    def _count(self, socket: int, owner: str, ways: WayMask, cores: Iterable[int]) -> None:
        group = self._group_of(socket)
        if (owner_id := group.owner_id(owner)) is None:
            return
        place = group.context.engine.world, group.sockets.index(socket)
        in_cores = sum(_native.lines_in_core(*place, core, owner_id) for core in cores)
        self.lines_in_cores += in_cores * group.one_set_in
        self.lines_in_ways += _native.lines_in_ways(*place, ways.bits, owner_id) * group.one_set_in
