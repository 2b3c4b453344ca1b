"""What a run's counters say, as mean rates under each allocation that it held."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import inf, isnan, nan
from typing import Any, Self

import polars as pl
from numpy import fmax

from ...models import WayMask
from ...models.counters import PERCENTILES, ratio
from ...models.known import Known
from ...models.parsing.units import LINE_BYTES
from ...runs.summary_types import Summary

MOST_POINTS = 6
_TELLING_IPC_CHANGE = 1.08
_MOST_HELD = 1.25  # of the room in a mask, with the counter's error
_PHASE_SPREAD = 0.25
_FEW_REFERENCES = 1e5  # a second
_IDLE_TRAFFIC = 0.02  # of a tenant's usual references or misses
_OVERLOADED_DROP_SHARE = 0.01
_COUNTS = {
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
_SETTING = "tenant", "mask", "bandwidth_percent", "cpus", "ddio_mask"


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
    # Only a simulation has these two.
    busy_share: float = nan
    latencies_seconds: Mapping[str, float] = field(default_factory=dict)
    # Where the log gives only IPC, `instructions` are those of cores that are never idle.
    keeps_its_rate: bool | None = None  # as its IPC changes; None if that was not seen
    is_settled: bool = True  # unless it still holds lines in ways that it had before
    leftover_bytes: float = 0  # in those ways
    share_of_rate_limit: float = 0  # that its group's memory traffic takes, if it has one in GB/s

    @property
    def is_silent(self) -> bool:
        """It makes too few references to wait for, or to load a stand-in's lines in a warm-up."""
        return self.references < _FEW_REFERENCES * self.cores

    @property
    def drop_share(self) -> float:
        """0 if it is not known."""
        return self.drops / self.packets if self.drops > 0 and self.packets > 0 else 0

    @property
    def is_overloaded(self) -> bool:
        """Pauses and bursts seldom lose as many packets."""
        return self.drop_share >= _OVERLOADED_DROP_SHARE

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

    def turnover_seconds(self, name: str, way_bytes: int) -> float:
        """In which everyone's misses would refill a tenant's ways."""
        own = self.tenants[name]
        traffic = self.sockets[own.socket]
        fillers = [(c.mask, c.misses) for c in self.tenants.values() if c.socket == own.socket]
        fillers += [(traffic.ddio_mask, traffic.write_misses)]
        fills = sum(n * (mask & own.mask).ways / mask.ways for mask, n in fillers if mask and n > 0)
        return own.mask.ways * way_bytes / LINE_BYTES / max(fills, 1)

    def overfull(self, way_bytes: int) -> dict[str, float]:
        """The tenants that, with those inside their masks, hold more than there is room for. Each
        has its share of the bytes that must be elsewhere."""
        found = {}
        for name, own in self.tenants.items():
            within = (
                c for c in self.tenants.values() if c.socket == own.socket and not c.mask - own.mask
            )
            held_bytes = sum(each.occupancy_bytes for each in within)
            room_bytes = own.mask.ways * way_bytes
            if held_bytes > _MOST_HELD * room_bytes:
                found[name] = own.occupancy_bytes * (1 - room_bytes / held_bytes)
        return found

    def with_counts_of(self, summary: Summary) -> Self:
        """The same allocation, with what a simulation of it counted."""

        def rate(counts: Any, name: str) -> Any:
            return _number(counts.get(name)) / float(summary["measured_seconds"])

        tenants = {
            name: replace(
                self.tenants[name],
                **{key: rate(each, _COUNTS[key]) for key in _SIMULATED_COUNTS},
                occupancy_bytes=_number(each["llc_occupancy_bytes"]),
                ipc=_number(each["ipc"]),
                busy_share=rate(each, "busy_seconds") / self.tenants[name].cores,
                latencies_seconds={
                    key: _number(each.get(f"{key}_latency_seconds")) for key in PERCENTILES
                },
            )
            for name, each in summary["tenants"].items()
        }
        sockets = {
            index: Traffic(
                traffic.ddio_mask,
                rate(summary["sockets"][index]["ddio"], "write_hits"),
                rate(summary["sockets"][index]["ddio"], "write_misses"),
                _number(summary["sockets"][index]["memory_bytes_per_second"]),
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


def by_allocation(intervals: pl.DataFrame, is_trial: bool) -> list[pl.DataFrame]:
    """The rows after the warm-up, with those of the usual allocation first. That is the one which
    was held longest, or which a trial began with."""
    rows = intervals.filter(~pl.col("warmup") & (pl.col("cpus") > 0))
    setting = pl.concat_str(_SETTING, separator="\0").sort().str.join("\1").over("time_seconds")
    rows = rows.with_columns(setting=setting).with_columns(stretch=pl.col("setting").rle_id())
    # Lines drain slowly, so the first half of a stretch that follows a change is left out.
    ends = pl.col("time_seconds")
    middle = (pl.col("start_seconds").min() + ends.max()).over("stretch") / 2
    rows = rows.with_columns(settled=(pl.col("stretch") == 0) | (ends > middle))
    parts = rows.partition_by("setting")
    return parts if is_trial else sorted(parts, key=lambda each: -_seconds_in(each))


def points_of(allocations: Sequence[pl.DataFrame], clock_hz: float) -> tuple[list[Point], float]:
    """The first, and the others in which the same tenants had as many CPUs. With the seconds of
    them all."""
    found = [_held(each, clock_hz) for each in allocations if each["settled"].any()]
    alike = [point for point in found if _places(point) == _places(found[0])][:MOST_POINTS]
    return _with_rates_judged(alike), sum(map(_seconds_in, allocations))


def _with_rates_judged(points: list[Point]) -> list[Point]:
    """A tenant that is never idle makes more references as its IPC rises. One that serves a given
    load makes as many as before, and so also runs as many instructions."""
    judged = [dict(point.tenants) for point in points]
    for name, main in judged[0].items() if points else ():
        own = sorted((point.tenants[name] for point in points), key=lambda each: each.ipc)
        faster, busier = (
            ratio(own[-1].ipc, own[0].ipc),
            ratio(own[-1].references, own[0].references),
        )
        if faster > _TELLING_IPC_CHANGE and busier > 0 and isnan(main.cycles):
            keeps = busier < faster**0.5
            for tenants in judged:
                instructions = (main if keeps else tenants[name]).instructions
                tenants[name] = replace(
                    tenants[name], keeps_its_rate=keeps, instructions=instructions
                )
    return [replace(point, tenants=each) for point, each in zip(points, judged, strict=True)]


def without_leftovers(point: Point, way_bytes: int) -> Point:
    """A new mask evicts nothing, so tenants can hold more than their ways have room for. Their
    counters then say little about that mask, and nobody's occupancy does."""
    if not (unsettled := point.overfull(way_bytes)):
        return point
    tenants = {
        name: replace(
            each,
            occupancy_bytes=nan,
            is_settled=name not in unsettled,
            leftover_bytes=unsettled.get(name, 0),
        )
        for name, each in point.tenants.items()
    }
    return replace(point, tenants=tenants)


def at_one_load(points: Sequence[Point], services: Collection[str]) -> list[Point]:
    """A service runs as many instructions under every allocation, whatever its IPC."""
    steady: dict[str, dict[str, Any]] = {
        name: {"instructions": main.instructions, "keeps_its_rate": True}
        for name, main in points[0].tenants.items()
        if name in services and isnan(main.cycles)
    }
    return [
        replace(p, tenants={n: replace(c, **steady.get(n, {})) for n, c in p.tenants.items()})
        for p in points
    ]


def with_known_packets(point: Point, known: Mapping[str, Known]) -> Point:
    """What the operator gives takes the place of what was counted."""
    tenants = dict(point.tenants)
    for name, each in known.items():
        given: dict[str, Any] = {"packets": each.packets_per_second, "drops": each.drops_per_second}
        tenants[name] = replace(tenants[name], **{k: n for k, n in given.items() if n is not None})
    return replace(point, tenants=tenants)


def with_packets_passed(point: Point, forwarders: Collection[str], switch: str) -> Point:
    """A switch has the packets and drops of all its forwarders."""
    own = [point.tenants[name] for name in forwarders]
    packets, drops = sum(each.packets for each in own), sum(each.drops for each in own)
    passed = replace(point.tenants[switch], packets=packets, drops=drops)
    return replace(point, tenants={**point.tenants, switch: passed})


def under_rate_limits(point: Point, limits: Mapping[tuple[str, ...], float]) -> Point:
    """`limits` are bytes a second, by the tenants that share one."""
    tenants = dict(point.tenants)
    for names, most_bytes_per_second in limits.items():
        own = {name: tenants[name] for name in names}
        traffic = sum(fmax(c.memory_bytes, LINE_BYTES * c.misses) for c in own.values())
        share = float(traffic / most_bytes_per_second)
        tenants |= {name: replace(each, share_of_rate_limit=share) for name, each in own.items()}
    return replace(point, tenants=tenants)


def _places(point: Point) -> dict[str, tuple[int, int]]:
    return {name: (each.socket, each.cores) for name, each in point.tenants.items()}


def _held(rows: pl.DataFrame, clock_hz: float) -> Point:
    """From all the stretches of one allocation."""
    longest = max(rows.partition_by("stretch"), key=_seconds_in)
    return replace(
        point_of(rows.filter("settled"), clock_hz),
        seconds=_seconds_in(rows),
        began_seconds=longest["start_seconds"][0],
        held_seconds=_seconds_in(longest),
    )


def point_of(rows: pl.DataFrame, clock_hz: float) -> Point:
    tenants, phased = {}, []
    by_socket: defaultdict[int, list[pl.DataFrame]] = defaultdict(list)
    for own in rows.partition_by("tenant"):
        first = own.row(0, named=True)
        available = first["cpus"] * clock_hz
        rates: dict[str, Any] = {key: _rate(own, column) for key, column in _COUNTS.items()}
        awake = _awake(own)
        if isnan(ipc := ratio(rates["instructions"], rates["cycles"])):
            ipc = _number(awake["ipc"].mean())
        if isnan(rates["instructions"]):  # pqos gives only IPC
            rates["instructions"] = ipc * available * _seconds_in(awake) / _seconds_in(own)
        by_socket[first["socket"]].append(own)
        tenants[first["tenant"]] = Counted(
            first["socket"],
            first["cpus"],
            WayMask.parse(first["mask"]),
            first["bandwidth_percent"],
            available,
            **rates,
            occupancy_bytes=_number(own["llc_occupancy_bytes"].mean()),
            ipc=ratio(rates["instructions"], available) if isnan(ipc) else ipc,
        )
        if _number(awake["ipc"].std()) > _PHASE_SPREAD * _number(awake["ipc"].mean()):
            phased.append(first["tenant"])
    columns = "ddio_write_hits", "ddio_write_misses", "socket_memory_bytes"
    sockets = {
        socket: Traffic(WayMask.parse(own["ddio_mask"][0]), *(_rate(own, each) for each in columns))
        for socket, (own, *_) in by_socket.items()
    }
    return Point(_seconds_in(rows), tenants, sockets, phased)


def _awake(own: pl.DataFrame) -> pl.DataFrame:
    """An idle core's IPC is that of a few interrupts. A phase that only computes has as little
    traffic, but runs faster than the others."""
    traffic = pl.coalesce("llc_references", "llc_misses") / pl.col("elapsed_seconds")
    is_quiet = traffic < _IDLE_TRAFFIC * traffic.quantile(0.99)
    is_slow = pl.col("ipc").fill_null(0) < pl.col("ipc").filter(~is_quiet).mean()
    return own.filter(~(is_quiet & is_slow).fill_null(value=False))


def _seconds_in(rows: pl.DataFrame) -> float:
    return float(rows.unique("time_seconds")["elapsed_seconds"].sum())


def _rate(rows: pl.DataFrame, column: str) -> float:
    counted = rows.drop_nulls(column)
    return ratio(float(counted[column].sum()), float(counted["elapsed_seconds"].sum()))


def _number(value: Any) -> float:
    return nan if value is None else float(value)
