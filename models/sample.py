"""What a backend reports for a stretch of time: counters, and results that policies never see."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from math import nan
from operator import add

from .counters import DdioCounters, DeviceCounters, SocketCounters, TenantCounters


@dataclass(frozen=True, kw_only=True)
class Work:
    """What a tenant got done. No hardware counter gives these."""

    accesses: float = nan
    operations: float = nan
    operation_seconds: float = nan  # summed over the operations
    busy_seconds: float = nan  # of its cores, on operations: no idle polling and no waiting
    active_seconds: float = nan  # less than the stretch if its trace ended
    evicted_by: Mapping[str, float] = field(default_factory=dict)  # its LLC lines, by evictor

    def __add__(self, later: "Work") -> "Work":
        evicted_by = Counter(self.evicted_by)
        evicted_by.update(later.evicted_by)
        return Work(
            accesses=self.accesses + later.accesses,
            operations=self.operations + later.operations,
            operation_seconds=self.operation_seconds + later.operation_seconds,
            busy_seconds=self.busy_seconds + later.busy_seconds,
            active_seconds=self.active_seconds + later.active_seconds,
            evicted_by=evicted_by,
        )


@dataclass(frozen=True, kw_only=True)
class Sample:
    elapsed_ns: int
    tenants: Mapping[str, TenantCounters]
    sockets: tuple[SocketCounters, ...]
    devices: Mapping[str, DeviceCounters] = field(default_factory=dict)  # by their tenants
    work: Mapping[str, Work] = field(default_factory=dict)
    ddio_by_one_slice: tuple[DdioCounters, ...] = ()  # by socket, scaled up to all slices
    simulated_shares: tuple[float, ...] = ()  # by socket: how much of the time was not skipped

    def __add__(self, later: "Sample") -> "Sample":
        """This stretch and the next together, if they have the same tenants."""
        elapsed_ns = self.elapsed_ns + later.elapsed_ns
        return Sample(
            elapsed_ns=elapsed_ns,
            tenants={name: each + later.tenants[name] for name, each in self.tenants.items()},
            sockets=tuple(map(add, self.sockets, later.sockets)),
            devices={name: each + later.devices[name] for name, each in self.devices.items()},
            work={name: each + later.work[name] for name, each in self.work.items()},
            ddio_by_one_slice=tuple(map(add, self.ddio_by_one_slice, later.ddio_by_one_slice)),
            simulated_shares=tuple(
                (first * self.elapsed_ns + second * later.elapsed_ns) / elapsed_ns
                for first, second in zip(self.simulated_shares, later.simulated_shares, strict=True)
            ),
        )
