"""What a policy is told about a tenant. It never learns the workload."""

from dataclasses import dataclass
from math import isnan, nan
from typing import Literal

from .counters import TenantCounters
from .mask import WayMask

Priority = Literal["critical", "best-effort", "switch"]
PageSize = Literal["4K", "thp", "2M", "1G"]


@dataclass(frozen=True)
class MemoryPlacement:
    """Where in the LLC a tenant's memory may lie, by the choice of its addresses."""

    nearest_slices: int | None = None  # so many, to each of its cores
    colours: tuple[int, ...] = ()  # of its small pages


@dataclass(frozen=True, kw_only=True)
class Tenant:
    """A tenant as its operator declared it. The allocation says what it holds now."""

    name: str
    socket: int = 0
    cores: int = 1
    cpus: tuple[int, ...] = ()  # empty for a job that is still queued
    priority: Priority = "best-effort"
    does_io: bool = False
    secure: bool = False
    is_movable: bool = True  # a job that plays a trace once must stay on its socket
    group: str | None = None  # tenants that name the same group share a class
    initial_mask: WayMask | None = None
    initial_bandwidth_percent: int = 100
    initial_most_bytes_per_second: float | None = None
    target_ipce: float | None = None
    target_latency_seconds: float | None = None
    target_percentile: float = 99
    peak_per_second: float | None = None  # the most that it can serve with a socket to itself

    @property
    def critical(self) -> bool:
        return self.priority != "best-effort"

    def slack_of(self, counted: TenantCounters) -> float:
        """The share of its latency target that was left over: negative if it was missed."""
        tail_seconds = counted.tail_seconds(self.target_percentile)
        if isnan(tail_seconds) and counted.offered == 0:  # idle, and not unmeasured
            tail_seconds = 0
        return 1 - tail_seconds / (self.target_latency_seconds or nan)

    def load_of(self, counted: TenantCounters) -> float:
        """What it was offered, as a share of its peak."""
        return counted.per_second(counted.offered) / (self.peak_per_second or nan)
