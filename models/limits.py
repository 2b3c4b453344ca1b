"""What a machine allows, as every policy and the validator see it."""

from dataclasses import dataclass

from .mask import WayMask

BANDWIDTH_STEP_PERCENT = 10
BANDWIDTH_STEP_BYTES_PER_SECOND = 1e9 / 8  # on AMD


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
    sockets: int = 1
    domains_per_socket: int = 1  # so many of `sockets` are one package, and share its memory
    cores: tuple[tuple[tuple[int, ...], ...], ...]  # by socket and core: its hyperthreads' CPUs

    @property
    def all_ways(self) -> WayMask:
        return WayMask.span(0, self.ways)

    def cpus(self, socket: int) -> frozenset[int]:
        return frozenset(cpu for core in self.cores[socket] for cpu in core)
