"""What a machine allows, as every policy and the validator see it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from .mask import WayMask

BANDWIDTH_STEP_PERCENT = 10
BANDWIDTH_STEP_BYTES_PER_SECOND = 1e9 / 8  # on AMD
_NO_WAYS = WayMask(0)


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Counts are per socket, which is an L3 domain. Classes include the default group's."""

    ways: int
    way_bytes: int
    classes: int
    classes_with_mba: int  # once any group is throttled; 0 if the CPU has no MBA
    default_ddio: WayMask
    least_ways: int = 1
    least_ddio_ways: int = 2
    adjustable_ddio: bool = True
    sparse_masks: bool = False  # they may have holes
    absolute_bandwidth: bool = False  # limits are in bytes a second, as on AMD
    inclusive: bool = False  # a line that hits stays in its way, whatever the mask
    # Of sub-NUMA clustering. They take a socket's cores in order, and share no cache.
    nodes: int = 1
    node_starts: tuple[int, ...] = ()  # each one's first CPU, where they differ in size
    sockets: int = 1
    domains_per_socket: int = 1  # so many of `sockets` are one package, and share its memory
    cores: tuple[tuple[tuple[int, ...], ...], ...]  # by socket and core: its hyperthreads' CPUs
    # L3s that a tenant spans are allocated as one socket. The first has all their cores.
    joined: tuple[tuple[int, ...], ...] = ()
    ddio_takes_class: bool = False  # while its mask is not empty, as AMD's io_alloc does
    consumed_mask: WayMask = _NO_WAYS  # where a device's lines go once a core has read them

    @property
    def all_ways(self) -> WayMask:
        return WayMask.span(0, self.ways)

    def cpus(self, socket: int) -> frozenset[int]:
        return frozenset(cpu for core in self.cores[socket] for cpu in core)

    def node_of(self, cpus: Sequence[int]) -> int:
        """Within its socket, that of the first of them. With no CPUs it is 0."""
        if not cpus or self.nodes == 1:
            return 0
        places = ((own, n) for own in self.cores for n, core in enumerate(own) if cpus[0] in core)
        cores, index = next(places, (self.cores[0], 0))
        starts = sum(core[0] in self.node_starts for core in cores[: index + 1])
        return starts - 1 if starts else index * self.nodes // len(cores)

    def cores_sharing_llc(self, socket: int, cpus: Sequence[int]) -> list[tuple[int, ...]]:
        """Those of the first CPU's node, on any of the joined L3s that the CPUs are on."""
        cores, l3s = self.cores[socket], len(self.l3s_of(socket))
        l3_of = {core: index * l3s // len(cores) for index, core in enumerate(cores)}
        own = {l3 for core, l3 in l3_of.items() if {*core} & {*cpus}} or {0}
        node = self.node_of(cpus)
        return [core for core in cores if l3_of[core] in own and self.node_of(core) == node]

    def l3s_of(self, socket: int) -> tuple[int, ...]:
        """Those that hold its masks: none if it has been joined to an earlier one."""
        l3s = next((each for each in self.joined if socket in each), (socket,))
        return l3s if l3s[0] == socket else ()

    def socket_of(self, l3: int) -> int:
        return next((each[0] for each in self.joined if l3 in each), l3)

    def package_of(self, socket: int) -> range:
        """The sockets that share its memory."""
        first = socket - socket % self.domains_per_socket
        return range(first, min(first + self.domains_per_socket, self.sockets))

    def joining(self, spans: Iterable[Iterable[int]]) -> Self:
        """With the L3s of each span as one socket. Spans that overlap become one."""
        joined = [set(each) for each in self.joined]
        for span in map(set, spans):
            whole = span.union(*(each for each in joined if each & span))
            joined = [each for each in joined if not each & span] + [whole]
        wider = replace(self, joined=tuple(sorted(tuple(sorted(e)) for e in joined if len(e) > 1)))
        cores = (
            tuple(core for l3 in wider.l3s_of(socket) for core in self.cores[l3])
            for socket in range(self.sockets)
        )
        return replace(wider, cores=tuple(cores))
