"""What a CPU tells the kernel about its cache allocation and monitoring."""

from dataclasses import dataclass
from typing import Literal

OCCUPANCY, TOTAL_BYTES, LOCAL_BYTES = EVENTS = "llc_occupancy", "mbm_total_bytes", "mbm_local_bytes"


@dataclass(frozen=True, kw_only=True)
class RdtHardware:
    domains: tuple[int, ...]  # the L3 caches' ids
    cpus: int
    ways: int
    way_bytes: int
    shareable_bits: int
    caches: tuple[str, ...] = ("L3",)  # L3CODE and L3DATA under CDP; none without CAT
    mba: Literal["%", "MiB/s"] | None = "%"
    cache_closids: int = 16
    mba_closids: int = 8
    rmids: int = 128  # 0 without monitoring

    @property
    def full_mask(self) -> int:
        return (1 << self.ways) - 1

    @property
    def cache_bytes(self) -> int:
        return self.ways * self.way_bytes

    @property
    def closids_by_resource(self) -> dict[str, int]:
        """In the order of the lines of `schemata`."""
        bandwidth = {"MB": self.mba_closids} if self.mba else {}
        return bandwidth | {name: self.cache_closids // len(self.caches) for name in self.caches}

    @property
    def closids(self) -> int:
        return min(self.closids_by_resource.values(), default=0)

    def in_whole_units(self, count_bytes: float) -> int:
        """Xeons count occupancy and traffic in units of a 32nd of a way."""
        return int(count_bytes) - int(count_bytes) % (self.way_bytes // 32)
