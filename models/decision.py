"""What a policy may answer, and what it may ask of a backend."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from .allocation import Allocation
from .limits import Limits
from .mask import WayMask
from .parsing.units import Duration

Call = Literal["arrange", "step"]


class Need(StrEnum):
    """Something to observe or to control that not every backend offers."""

    CORE_COUNTERS = "core counters"
    STALL_COUNTERS = "stall counters"
    OCCUPANCY = "LLC occupancy"
    MEMORY_COUNTERS = "memory counters"
    DDIO_COUNTERS = "DDIO counters"
    LATENCY_REPORTS = "latency reports"
    MASKS = "way masks"
    BANDWIDTH = "bandwidth limits"
    DDIO_MASK = "a DDIO mask"
    CPUS = "moving CPUs"
    PAUSES = "pausing tenants"
    ADMISSION = "admitting jobs"
    STRESSORS = "stressors"
    SANITIZING = "sanitizing"
    RING_SIZES = "sizing rings"


@dataclass(frozen=True, kw_only=True)
class Sanitize:
    """Ways and CPUs to clear after their holder has lost them and before the next gets them."""

    socket: int = 0
    ways: WayMask | None = None
    cpus: tuple[int, ...] = ()

    def is_within(self, limits: Limits) -> bool:
        if self.socket not in range(limits.sockets) or (self.ways and self.ways - limits.all_ways):
            return False
        return {*self.cpus} <= {*limits.cpus(self.socket)}


@dataclass(frozen=True)
class Decision:
    """The long form of a policy's answer."""

    allocation: Allocation | None = None  # None keeps the one in force
    state: str | None = None
    why: str = ""
    wake_after: Duration | None = None  # None: after the policy's interval
    sanitize: tuple[Sanitize, ...] = ()
    transitions: tuple[str, ...] = ()  # the labels of those taken, if the policy has a table

    @property
    def reason(self) -> str:
        """Its own `why`, or else its allocation's."""
        return self.why or (self.allocation.why if self.allocation else "")

    def needs(self, before: Allocation) -> set[Need]:
        """The controls that it takes to carry this out."""
        after = self.allocation or before

        def each_tenant(allocation: Allocation, setting: str) -> list[object]:
            return [getattr(allocation.group_of(name), setting) for name in before.cpus]

        def differs(setting: str) -> bool:
            return each_tenant(before, setting) != each_tenant(after, setting)

        used = {
            Need.MASKS: differs("mask"),
            Need.BANDWIDTH: differs("bandwidth_percent"),  # any backend can lift a limit in GB/s
            Need.DDIO_MASK: [s.ddio for s in before.sockets] != [s.ddio for s in after.sockets],
            Need.CPUS: any(after.cpus.get(name) != cpus for name, cpus in before.cpus.items()),
            Need.PAUSES: after.paused != before.paused,
            Need.ADMISSION: after.cpus.keys() != before.cpus.keys(),
            Need.STRESSORS: after.stressors != before.stressors,
            Need.SANITIZING: bool(self.sanitize),
        }
        return {need for need, is_used in used.items() if is_used}
