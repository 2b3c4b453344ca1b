"""From a run's intervals to a point for each allocation that it held."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from math import inf, isnan
from typing import Any

import polars as pl

from ...models import WayMask
from ...models.counters import ratio
from .observed import COLUMNS, Counted, Point, Traffic, number

MOST_POINTS = 6
_TELLING_IPC_CHANGE = 1.08
_PHASE_SPREAD = 0.25
_IDLE_TRAFFIC = 0.02  # of a tenant's usual references or misses
_OF_A_MOMENT = "time_seconds", "start_seconds", "elapsed_seconds", "warmup"
_OF_A_TENANT = "mask", "bandwidth_percent", "cpus"
_SETTING = "tenant", *_OF_A_TENANT, "ddio_mask"
_COUNTS = *COLUMNS.values(), "ipc"


def with_idle_rows(intervals: pl.DataFrame, names: Collection[str]) -> pl.DataFrame:
    """A run has no rows for a tenant before it starts or after it stops. These say that it did
    nothing there, in the ways that it had when it ran."""
    moments = intervals.unique("time_seconds").select(_OF_A_MOMENT)
    idle = []
    for own in intervals.filter(pl.col("tenant").is_in(list(names))).partition_by("tenant"):
        absent = moments.join(own, "time_seconds", "anti").sort("time_seconds")
        nearest = own.select("time_seconds", "tenant", "socket", *_OF_A_TENANT)
        zeros = {each: 0.0 for each in _COUNTS if own[each].count()}
        rows = absent.join_asof(nearest, on="time_seconds", strategy="nearest")
        idle.append(rows.with_columns(**zeros))
    of_socket = pl.col("^ddio_.*$", "socket_memory_bytes").forward_fill().backward_fill()
    rows = pl.concat([intervals, *idle], how="diagonal").sort("time_seconds", maintain_order=True)
    rows = rows.with_columns(of_socket.over("time_seconds", "socket"))
    return rows.with_columns(pl.col("ddio_mask").forward_fill().backward_fill().over("socket"))


def with_usual_counted(intervals: pl.DataFrame) -> pl.DataFrame:
    """Of a trial, whose warm-up may take no more than half of the time that it only watches."""
    has_changed = pl.col("mask") != pl.col("mask").first().over("tenant")
    watched_seconds = pl.col("start_seconds").filter(has_changed).min().fill_null(inf)
    is_early = pl.col("time_seconds") <= watched_seconds / 2
    return intervals.with_columns(warmup=pl.col("warmup") & is_early)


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
    return parts if is_trial else sorted(parts, key=lambda each: -seconds_in(each))


def points_of(allocations: Sequence[pl.DataFrame], clock_hz: float) -> tuple[list[Point], float]:
    """The first, and the others in which the same tenants had as many CPUs. With the seconds of
    them all."""
    found = [_held(each, clock_hz) for each in allocations if each["settled"].any()]
    alike = [point for point in found if _places(point) == _places(found[0])][:MOST_POINTS]
    return _with_rates_judged(alike), sum(map(seconds_in, allocations))


def point_of(rows: pl.DataFrame, clock_hz: float) -> Point:
    tenants, phased = {}, []
    by_socket: defaultdict[int, list[pl.DataFrame]] = defaultdict(list)
    for own in rows.partition_by("tenant"):
        first = own.row(0, named=True)
        available = first["cpus"] * clock_hz
        rates: dict[str, Any] = {key: _rate(own, column) for key, column in COLUMNS.items()}
        awake = _awake(own)
        if isnan(ipc := ratio(rates["instructions"], rates["cycles"])):
            ipc = number(awake["ipc"].mean())
        if isnan(rates["instructions"]):  # pqos gives only IPC
            rates["instructions"] = ipc * available * seconds_in(awake) / seconds_in(own)
        ipc = 1 if rates["instructions"] == 0 else ipc  # it has none, but a stand-in needs one
        by_socket[first["socket"]].append(own)
        tenants[first["tenant"]] = Counted(
            first["socket"],
            first["cpus"],
            WayMask.parse(first["mask"]),
            first["bandwidth_percent"],
            available,
            **rates,
            occupancy_bytes=number(own["llc_occupancy_bytes"].mean()),
            ipc=ratio(rates["instructions"], available) if isnan(ipc) else ipc,
        )
        if number(awake["ipc"].std()) > _PHASE_SPREAD * number(awake["ipc"].mean()):
            phased.append(first["tenant"])
    columns = "ddio_write_hits", "ddio_write_misses", "socket_memory_bytes"
    sockets = {
        socket: Traffic(WayMask.parse(own["ddio_mask"][0]), *(_rate(own, each) for each in columns))
        for socket, (own, *_) in by_socket.items()
    }
    return Point(seconds_in(rows), tenants, sockets, phased)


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


def _places(point: Point) -> dict[str, tuple[int, int]]:
    return {name: (each.socket, each.cores) for name, each in point.tenants.items()}


def _held(rows: pl.DataFrame, clock_hz: float) -> Point:
    """From all the stretches of one allocation."""
    longest = max(rows.partition_by("stretch"), key=seconds_in)
    return replace(
        point_of(rows.filter("settled"), clock_hz),
        seconds=seconds_in(rows),
        began_seconds=longest["start_seconds"][0],
        held_seconds=seconds_in(longest),
    )


def _awake(own: pl.DataFrame) -> pl.DataFrame:
    """An idle core's IPC is that of a few interrupts. A phase that only computes has as little
    traffic, but runs faster than the others."""
    traffic = pl.coalesce("llc_references", "llc_misses") / pl.col("elapsed_seconds")
    is_quiet = traffic < _IDLE_TRAFFIC * traffic.quantile(0.99)
    is_slow = pl.col("ipc").fill_null(0) < pl.col("ipc").filter(~is_quiet).mean()
    return own.filter(~(is_quiet & is_slow).fill_null(value=False))


def seconds_in(rows: pl.DataFrame) -> float:
    return float(rows.unique("time_seconds")["elapsed_seconds"].sum())


def _rate(rows: pl.DataFrame, column: str) -> float:
    counted = rows.drop_nulls(column)
    return ratio(float(counted[column].sum()), float(counted["elapsed_seconds"].sum()))
