"""What a machine allows, as every policy and the validator see it."""

from dataclasses import dataclass

from .mask import WayMask

BANDWIDTH_STEP_PERCENT = 10


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Counts are per socket. Classes include the default group's."""

    ways: int
    way_bytes: int
    classes: int
    classes_with_mba: int  # once any group is throttled; 0 if the CPU has no MBA
    default_ddio: WayMask
    least_ways: int = 1
    least_ddio_ways: int = 2
    sockets: int = 1
    cores: tuple[tuple[tuple[int, ...], ...], ...]  # by socket and core: its hyperthreads' CPUs

    @property
    def all_ways(self) -> WayMask:
        return WayMask.span(0, self.ways)

    def cpus(self, socket: int) -> frozenset[int]:
        return frozenset(cpu for core in self.cores[socket] for cpu in core)
