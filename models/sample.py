"""What a backend reports for a stretch of time: counters, and results that policies never see."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import nan

from .counters import DdioCounters, DeviceCounters, SocketCounters, TenantCounters


@dataclass(frozen=True, kw_only=True)
class Work:
    """What a tenant got done. No hardware counter gives these."""

    accesses: float = nan
    operations: float = nan
    operation_seconds: float = nan  # summed over the operations
    active_seconds: float = nan  # less than the stretch if its trace ended
    evicted_by: Mapping[str, float] = field(default_factory=dict)  # its LLC lines, by evictor


@dataclass(frozen=True, kw_only=True)
class Sample:
    elapsed_ns: int
    tenants: Mapping[str, TenantCounters]
    sockets: tuple[SocketCounters, ...]
    devices: Mapping[str, DeviceCounters] = field(default_factory=dict)
    work: Mapping[str, Work] = field(default_factory=dict)
    ddio_by_one_slice: tuple[DdioCounters, ...] = ()  # by socket, scaled up to all slices
    simulated_shares: tuple[float, ...] = ()  # by socket: how much of the time was not skipped
