"""What was counted over a stretch of time. A missing count is NaN, so comparing it is false."""

from collections import Counter
from dataclasses import dataclass, field, replace
from math import inf, nan
from typing import ClassVar, Literal, Self

from .parsing.units import NS_PER_SECOND

PercentileName = Literal["p50", "p95", "p99", "p999"]
PERCENTILES: dict[PercentileName, float] = {"p50": 50, "p95": 95, "p99": 99, "p999": 99.9}
"""Of latency, by the names that summaries and keys give them."""


def percentile_name(percentile: float) -> PercentileName:
    """Of that one, or else of the next higher that has a name."""
    return next((name for name, each in PERCENTILES.items() if each >= percentile), "p999")


def ratio(part: float, whole: float) -> float:
    return part / whole if whole else nan


@dataclass(frozen=True)
class Latencies:
    """A histogram: (seconds, operations that took about that long), ascending."""

    buckets: tuple[tuple[float, float], ...] = ()

    def percentile(self, percent: float) -> float:
        """In seconds; NaN if nothing was reported."""
        remaining = sum(count for _, count in self.buckets) * percent / 100
        for seconds, count in self.buckets:
            remaining -= count
            if remaining <= 0:
                return seconds
        return self.buckets[-1][0] if self.buckets else nan

    def __add__(self, other: "Latencies") -> "Latencies":
        if not (self.buckets and other.buckets):
            return self if self.buckets else other
        counts = Counter(dict(self.buckets)) + Counter(dict(other.buckets))
        return Latencies(tuple(sorted(counts.items())))


@dataclass(frozen=True, kw_only=True)
class Counts:
    LEVELS: ClassVar[tuple[str, ...]] = ()  # fields that hold the latest reading, not a sum

    elapsed_ns: int = 0

    def per_second(self, count: float) -> float:
        return ratio(count * NS_PER_SECOND, self.elapsed_ns)

    def __add__(self, later: Self) -> Self:
        """The counts of this stretch and the next together."""
        sums = {
            name: count + getattr(later, name)
            for name, count in vars(self).items()
            if name not in self.LEVELS
        }
        return replace(later, **sums)


@dataclass(frozen=True, kw_only=True)
class TenantCounters(Counts):
    """Summed over the tenant's cores."""

    LEVELS = ("llc_occupancy_bytes",)

    instructions: float = nan
    cycles: float = nan
    stall_cycles: float = nan
    miss_stall_cycles: float = nan  # those spent waiting for an LLC miss
    tlb_misses: float = nan  # of both TLBs, so page walks
    llc_references: float = nan
    llc_misses: float = nan
    llc_occupancy_bytes: float = nan
    memory_bytes: float = nan
    # What a service or a packet application reports about itself.
    offered: float = nan
    completed: float = nan
    drops: float = nan
    latencies: Latencies = field(default_factory=Latencies)

    @property
    def ipc(self) -> float:
        return ratio(self.instructions, self.cycles)

    @property
    def ipce(self) -> float:
        """IPC efficiency: the share of cycles that were not stalled."""
        return 1 - ratio(self.stall_cycles, self.cycles)

    @property
    def memory_ipce(self) -> float:
        """IPC efficiency that counts only the stalls on LLC misses."""
        return 1 - ratio(self.miss_stall_cycles, self.cycles)

    @property
    def miss_ratio(self) -> float:
        return ratio(self.llc_misses, self.llc_references)

    def tail_seconds(self, percent: float) -> float:
        """A percentile of its latency, in which whatever was dropped is infinitely late."""
        dropped = Latencies(((inf, self.drops),) if self.drops > 0 else ())
        return (self.latencies + dropped).percentile(percent)

    @property
    def mpki(self) -> float:
        return ratio(self.llc_misses * 1000, self.instructions)


@dataclass(frozen=True, kw_only=True)
class DdioCounters(Counts):
    """Lines that devices wrote and read."""

    write_hits: float = nan
    write_misses: float = nan
    read_hits: float = nan
    read_misses: float = nan

    @property
    def write_miss_ratio(self) -> float:
        return ratio(self.write_misses, self.write_hits + self.write_misses)

    @property
    def read_miss_ratio(self) -> float:
        return ratio(self.read_misses, self.read_hits + self.read_misses)


@dataclass(frozen=True, kw_only=True)
class DeviceCounters(DdioCounters):
    """One NIC port's or disk's share of DDIO, and what its driver reports."""

    offered: float = nan
    drops: float = nan
    summed_ring_fill: float = nan

    @property
    def ring_fill(self) -> float:
        """How full arriving packets found their ring, on average: 0 to 1."""
        return ratio(self.summed_ring_fill, self.offered)


@dataclass(frozen=True, kw_only=True)
class SocketCounters(Counts):
    """What was counted for a whole L3 domain."""

    ddio: DdioCounters = field(default_factory=DdioCounters)
    memory_bytes: float = nan  # reads and writes

    @property
    def memory_bytes_per_second(self) -> float:
        return self.per_second(self.memory_bytes)
