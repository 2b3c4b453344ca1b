"""What a run's counters say, as mean rates under each allocation that it held."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from math import inf, nan
from typing import Any, Self

from ...models import WayMask
from ...models.counters import PERCENTILES, ratio
from ...models.parsing.units import LINE_BYTES
from ...runs.summary_types import Summary
from ..search.l2_shares import WHOLE_L2, L2Share

_MOST_HELD = 1.25  # of the room in a mask, with the counter's error
_FEW_REFERENCES = 1e5  # a second
_TRAFFIC_ERROR, _FEW_UNCACHED_LINES = 0.1, 1e6  # of its traffic, and a second
OVERLOADED_DROP_SHARE = 0.01
COLUMNS = {
    "instructions": "instructions",
    "cycles": "cycles",
    "miss_stall_cycles": "miss_stall_cycles",
    "references": "llc_references",
    "misses": "llc_misses",
    "memory_bytes": "memory_bytes",
    "packets": "offered",
    "drops": "drops",
}
_SIMULATED_COUNTS = "instructions", "cycles", "references", "misses", "packets", "drops"


@dataclass(frozen=True)
class Counted:
    """One tenant's setting, and its counts for each second. What was not measured is NaN."""

    socket: int
    cores: int
    mask: WayMask
    bandwidth_percent: int
    available_cycles: float
    instructions: float = nan
    cycles: float = nan
    miss_stall_cycles: float = nan
    references: float = nan
    misses: float = nan
    memory_bytes: float = nan
    packets: float = nan
    drops: float = nan
    occupancy_bytes: float = nan
    ipc: float = nan
    # Only a simulation has these three.
    busy_share: float = nan
    stalled_share: float = nan
    latencies_seconds: Mapping[str, float] = field(default_factory=dict)
    # Where the log gives only IPC, `instructions` are those of cores that are never idle.
    keeps_its_rate: bool | None = None  # as its IPC changes; None if that was not seen
    is_settled: bool = True  # unless it still holds lines in ways that it had before
    leftover_bytes: float = 0  # in those ways
    l2_share: L2Share = WHOLE_L2
    node: int = 0  # of sub-NUMA clustering
    share_of_rate_limit: float = 0  # that its group's memory traffic takes, if it has one in GB/s

    @property
    def llc(self) -> tuple[int, int]:
        """The same for tenants that can evict each other."""
        return self.socket, self.node

    @property
    def is_silent(self) -> bool:
        """It makes too few references to wait for, or to load a stand-in's lines in a warm-up."""
        return self.references < _FEW_REFERENCES * self.cores

    @property
    def uncached_lines(self) -> float:
        return _unexplained_lines(self.memory_bytes, self.misses)

    @property
    def drop_share(self) -> float:
        """0 if it is not known."""
        return self.drops / self.packets if self.drops > 0 and self.packets > 0 else 0

    @property
    def handled_packets(self) -> float:
        return self.packets * (1 - self.drop_share)

    @property
    def is_overloaded(self) -> bool:
        """All the time, or in bursts. Pauses seldom lose as many packets."""
        return self.drop_share >= OVERLOADED_DROP_SHARE

    def per_thousand(self, count: float) -> float:
        return 1000 * count / max(self.instructions, 1)


@dataclass(frozen=True)
class Traffic:
    """One socket's, for each second."""

    ddio_mask: WayMask
    write_hits: float
    write_misses: float
    memory_bytes: float

    @property
    def writes(self) -> float:
        return self.write_hits + self.write_misses

    @property
    def write_miss_ratio(self) -> float:
        return ratio(self.write_misses, self.writes)


@dataclass(frozen=True)
class Point:
    """One allocation, and what happened under it."""

    seconds: float
    tenants: Mapping[str, Counted]
    sockets: Mapping[int, Traffic]
    phased: Collection[str] = ()  # tenants whose means hide large swings
    began_seconds: float = 0  # of its longest stretch
    held_seconds: float = inf

    @property
    def ddio_mask(self) -> WayMask:
        return next(iter(self.sockets.values())).ddio_mask

    def misses_explain_traffic(self, socket: int) -> bool:
        """False if the socket's was not counted."""
        traffic = self.sockets[socket]
        counts = (each.misses for each in self.tenants.values() if each.socket == socket)
        misses = sum(each for each in (*counts, traffic.write_misses) if each > 0)
        return traffic.memory_bytes >= 0 and not _unexplained_lines(traffic.memory_bytes, misses)

    def turnover_seconds(self, name: str, way_bytes: int) -> float:
        """In which everyone's misses would refill a tenant's ways."""
        own = self.tenants[name]
        return self._refill_seconds(own.llc, own.mask, way_bytes)

    def slowest_turnover_seconds(self, way_bytes: int) -> float:
        """Of any way that a tenant has. A stream in one way does nothing to fill the others."""
        ways = {(c.llc, WayMask.span(way, 1)) for c in self.tenants.values() for way in c.mask}
        return max(self._refill_seconds(llc, way, way_bytes) for llc, way in ways)

    def _refill_seconds(self, llc: tuple[int, int], ways: WayMask, way_bytes: int) -> float:
        traffic = self.sockets[llc[0]]
        fillers = [(c.mask, c.misses) for c in self.tenants.values() if c.llc == llc]
        fillers += [(traffic.ddio_mask, traffic.write_misses)]
        fills = sum(n * (mask & ways).ways / mask.ways for mask, n in fillers if mask and n > 0)
        return ways.ways * way_bytes / LINE_BYTES / max(fills, 1)

    def overfull(self, way_bytes: int) -> dict[str, float]:
        """The tenants that, with those inside their masks, hold more than there is room for. Each
        has its share of the bytes that must be elsewhere."""
        found = {}
        for name, own in self.tenants.items():
            within = (
                c for c in self.tenants.values() if c.llc == own.llc and not c.mask - own.mask
            )
            held_bytes = sum(each.occupancy_bytes for each in within)
            room_bytes = own.mask.ways * way_bytes
            if held_bytes > _MOST_HELD * room_bytes:
                found[name] = own.occupancy_bytes * (1 - room_bytes / held_bytes)
        return found

    def with_counts_of(self, summary: Summary) -> Self:
        """The same allocation, with what a simulation of it counted."""

        def rate(counts: Any, name: str) -> Any:
            return number(counts.get(name)) / float(summary["measured_seconds"])

        tenants = {
            name: replace(
                self.tenants[name],
                **{key: rate(each, COLUMNS[key]) for key in _SIMULATED_COUNTS},
                occupancy_bytes=number(each["llc_occupancy_bytes"]),
                memory_bytes=number(each["memory_bytes_per_second"]),
                ipc=number(each["ipc"]),
                busy_share=rate(each, "busy_seconds") / self.tenants[name].cores,
                stalled_share=1 - number(each.get("ipce")),
                latencies_seconds={
                    key: number(each.get(f"{key}_latency_seconds")) for key in PERCENTILES
                },
            )
            for name, each in summary["tenants"].items()
        }
        sockets = {
            index: Traffic(
                traffic.ddio_mask,
                rate(summary["sockets"][index]["ddio"], "write_hits"),
                rate(summary["sockets"][index]["ddio"], "write_misses"),
                number(summary["sockets"][index]["memory_bytes_per_second"]),
            )
            for index, traffic in self.sockets.items()
        }
        return replace(self, tenants=tenants, sockets=sockets)

    def with_instructions_as_in(self, real: Self, busy_shares: Mapping[str, float]) -> Self:
        """`busy_shares` are what was assumed of programs whose instructions were not counted. The
        others' stand-ins match rates and not instructions, so they keep those that were seen."""
        tenants = {
            name: replace(
                each,
                instructions=each.instructions / busy_shares[name]
                if name in busy_shares
                else real.tenants[name].instructions,
            )
            for name, each in self.tenants.items()
        }
        return replace(self, tenants=tenants)


def _unexplained_lines(memory_bytes: float, misses: float) -> float:
    """Of memory traffic, even if each miss brought a write-back."""
    lines = memory_bytes / LINE_BYTES
    beyond = lines - 2 * misses
    return beyond if beyond > max(_TRAFFIC_ERROR * lines, _FEW_UNCACHED_LINES) else 0


def number(value: Any) -> float:
    return nan if value is None else float(value)
