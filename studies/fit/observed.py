"""What a run's counters say, as mean rates under each allocation that it held."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from math import isnan, nan
from typing import Any, Self

import polars as pl

from ...models import WayMask
from ...models.counters import ratio
from ...runs.summary import Summary

MOST_POINTS = 6
_SLOWEST_CPI = 50
_PHASE_SPREAD = 0.25
_COUNTS = {
    "instructions": "instructions",
    "cycles": "cycles",
    "miss_stall_cycles": "miss_stall_cycles",
    "references": "llc_references",
    "misses": "llc_misses",
    "memory_bytes": "memory_bytes",
    "packets": "offered",
}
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
    occupancy_bytes: float = nan

    @property
    def paced_instructions(self) -> float:
        """A stand-in cannot sleep, so that of an idle tenant runs filler instructions."""
        return max(self.instructions, self.available_cycles / _SLOWEST_CPI)

    @property
    def cycles_per_instruction(self) -> float:
        """With its idle time counted as cycles."""
        return self.available_cycles / self.paced_instructions

    def per_thousand(self, count: float) -> float:
        return 1000 * count / self.paced_instructions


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

    def as_simulated(self, summary: Summary) -> Self:
        def rate(counts: Summary, name: str) -> Any:
            return _number(counts[name]) / float(summary["measured_seconds"])

        tenants = {
            name: replace(
                self.tenants[name],
                **{
                    key: rate(each, _COUNTS[key])
                    for key in ("instructions", "references", "misses")
                },
                occupancy_bytes=_number(each["llc_occupancy_bytes"]),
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


def points_of(intervals: pl.DataFrame, clock_hz: float) -> tuple[list[Point], float]:
    """The longest-held first, and the share of the time that they cover.

    The others are only those in which the same tenants had as many CPUs.
    """
    rows = intervals.filter(~pl.col("warmup") & (pl.col("cpus") > 0))
    setting = pl.concat_str(_SETTING, separator="\0").sort().str.join("\1").over("time_seconds")
    rows = rows.with_columns(setting=setting).with_columns(stretch=pl.col("setting").rle_id())
    # Lines drain slowly, so the first half of a stretch that follows a change is left out.
    ends = pl.col("time_seconds")
    middle = (pl.col("start_seconds").min() + ends.max()).over("stretch") / 2
    rows = rows.with_columns(settled=(pl.col("stretch") == 0) | (ends > middle))
    found = [_point(each, clock_hz) for each in rows.partition_by("setting")]
    found.sort(key=lambda point: -point.seconds)
    alike = [point for point in found if _seats(point) == _seats(found[0])][:MOST_POINTS]
    return alike, ratio(sum(each.seconds for each in alike), sum(each.seconds for each in found))


def _seats(point: Point) -> dict[str, tuple[int, int]]:
    return {name: (each.socket, each.cores) for name, each in point.tenants.items()}


def _point(rows: pl.DataFrame, clock_hz: float) -> Point:
    tenants, phased, settled = {}, [], rows.filter("settled")
    by_socket: defaultdict[int, list[pl.DataFrame]] = defaultdict(list)
    for own in settled.partition_by("tenant"):
        first = own.row(0, named=True)
        available = first["cpus"] * clock_hz
        rates = {key: _rate(own, column) for key, column in _COUNTS.items()}
        if isnan(rates["instructions"]):  # pqos gives only IPC
            rates["instructions"] = _number(own["ipc"].mean()) * available
        by_socket[first["socket"]].append(own)
        tenants[first["tenant"]] = Counted(
            first["socket"],
            first["cpus"],
            WayMask.parse(first["mask"]),
            first["bandwidth_percent"],
            available,
            **rates,
            occupancy_bytes=_number(own["llc_occupancy_bytes"].mean()),
        )
        if _number(own["ipc"].std()) > _PHASE_SPREAD * _number(own["ipc"].mean()):
            phased.append(first["tenant"])
    columns = "ddio_write_hits", "ddio_write_misses", "socket_memory_bytes"
    sockets = {
        socket: Traffic(WayMask.parse(own["ddio_mask"][0]), *(_rate(own, each) for each in columns))
        for socket, (own, *_) in by_socket.items()
    }
    seconds = float(rows.unique("time_seconds")["elapsed_seconds"].sum())
    return Point(seconds, tenants, sockets, phased)


def _rate(rows: pl.DataFrame, column: str) -> float:
    counted = rows.drop_nulls(column)
    return ratio(float(counted[column].sum()), float(counted["elapsed_seconds"].sum()))


def _number(value: Any) -> float:
    return nan if value is None else float(value)
