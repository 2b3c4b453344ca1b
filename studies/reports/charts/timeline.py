"""A run over time: who held each way, above what came of it and the policy's state."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from ....models.parsing.units import MIB
from ..run_data import (
    MOST_POINTS,
    as_scheduled,
    bucket_of,
    is_before_a_gap,
    read_all_intervals,
    read_events,
    read_reasons,
    stretches,
)
from .chart import Chart, colours
from .ownership import CROWD, OTHERS, ownership
from .timeline_drawing import DECISION, EVENT, Panel, TimelineDrawing

MOST_TENANTS = 10


def _ratio(part: pl.Expr, whole: pl.Expr) -> pl.Expr:
    both = part.is_not_null() & whole.is_not_null()
    return (part.filter(both).sum() / whole.filter(both).sum()).fill_nan(None)


_ELAPSED, _MEMORY = pl.col("elapsed_seconds"), pl.col("socket_memory_bytes")
_HITS, _MISSES = pl.col("ddio_write_hits"), pl.col("ddio_write_misses")
_OF_TENANTS = (
    Panel("ipc", "IPC", ".3~r", _ratio(pl.col("ipc") * _ELAPSED, _ELAPSED)),
    Panel(
        "llc_miss_ratio",
        "LLC misses",
        ".3~p",
        _ratio(pl.col("llc_misses"), pl.col("llc_references")),
    ),
    Panel("llc_occupancy_mib", "LLC held, MiB", ".3~r", pl.col("llc_occupancy_bytes").mean() / MIB),
    Panel("p99_latency_seconds", "p99 latency, s", ".3~s", pl.col("p99_latency_seconds").max()),
    Panel("drops_per_second", "drops a second", ".3~s", _ratio(pl.col("drops"), _ELAPSED)),
    Panel("cpus", "CPUs", ".3~r", pl.col("cpus").mean()),
    Panel("bandwidth_percent", "MBA, %", ".3~r", pl.col("bandwidth_percent").mean()),
)
_OF_SOCKETS = (
    Panel("ddio_write_miss_ratio", "DDIO misses", ".3~p", _ratio(_MISSES, _MISSES + _HITS)),
    Panel("memory_bytes_per_second", "memory, B/s", ".3~s", _ratio(_MEMORY, _ELAPSED)),
)


def timeline(folder: Path, name: str, title: str) -> Chart | None:
    """None if the run has no interval yet."""
    rows = as_scheduled(read_all_intervals(folder))
    if (intervals := rows.drop_nulls("tenant")).is_empty():
        return None
    reasons, end_seconds = read_reasons(folder), rows["time_seconds"][-1]
    events = read_events(folder).filter(pl.col("time_seconds") <= end_seconds)
    named = _leading(intervals)
    ways, ddio = ownership(intervals, reasons, events, named)
    sockets = rows.unique(["socket", "time_seconds"], keep="first", maintain_order=True)
    tables = {
        "ways": ways,
        "ddio": ddio,
        "tenants": _pooled(intervals.filter(pl.col("tenant").is_in(named)), "tenant", _OF_TENANTS),
        "sockets": _pooled(sockets, "socket", _OF_SOCKETS),
        "states": _states(reasons, end_seconds),
        "changes": pl.concat(
            [
                _changes(reasons.filter("changed"), DECISION),
                _changes(events, EVENT),
            ]
        ),
    }
    tables = {key: table for key, table in tables.items() if not table.is_empty()}
    tenants = colours(named, greys=[each for each in (CROWD, OTHERS) if each in ways["legend"]])
    warmup_seconds = max(intervals.filter("warmup")["time_seconds"].tail(1), default=0)
    drawing = TimelineDrawing(tables, tenants, end_seconds, warmup_seconds)
    stack = drawing.of({"tenants": _OF_TENANTS, "sockets": _OF_SOCKETS})
    return Chart(name, title, stack, tables, _note(intervals, named)) if stack.vconcat else None


def _leading(intervals: pl.DataFrame) -> list[str]:
    """Those that run longest, in their own order."""
    lives = intervals.group_by("tenant", maintain_order=True).agg(_ELAPSED.sum().round(6))
    longest = _ELAPSED.rank("ordinal", descending=True) <= MOST_TENANTS
    return lives.filter(longest)["tenant"].to_list()


def _pooled(intervals: pl.DataFrame, by: str, panels: Sequence[Panel]) -> pl.DataFrame:
    time = pl.col("time_seconds")
    pooled = intervals.group_by(
        by, bucket=bucket_of(time, intervals["time_seconds"]), maintain_order=True
    ).agg(
        pl.col("start_seconds").min(),
        time.max().alias("end_seconds"),
        *(panel.pooling.round_sig_figs(5).alias(panel.column) for panel in panels),
    )
    dull = [panel.column for panel in panels if not (pooled[panel.column] != 0).any()]
    if "cpus" in pooled and not pooled.select(pl.col("cpus").diff().over(by).ne(0).any()).item():
        dull.append("cpus")
    if "bandwidth_percent" in pooled and (pooled["bandwidth_percent"] == 100).all():
        dull.append("bandwidth_percent")
    start, end = pl.col("start_seconds"), pl.col("end_seconds")
    gaps_before = is_before_a_gap(end).shift(fill_value=False).cum_sum().over(by)
    pooled = pooled.with_columns(time_seconds=(start + end) / 2, stretch=gaps_before)
    return pooled.drop("bucket", *set(dull))


def _states(reasons: pl.DataFrame, end_seconds: float) -> pl.DataFrame:
    entered = reasons.drop_nulls("state").filter(
        pl.col("state").ne_missing(pl.col("state").shift())
    )
    return stretches(entered.select("state", "reason", start_seconds="time_seconds"), end_seconds)


def _changes(changes: pl.DataFrame, kind: str) -> pl.DataFrame:
    bucket = bucket_of(pl.col("time_seconds"), changes["time_seconds"])
    pooled = changes.group_by(bucket=bucket, maintain_order=True)
    last = pooled.agg(pl.col("time_seconds", "reason").last(), changes=pl.len())
    return last.drop("bucket").with_columns(kind=pl.lit(kind))


def _note(intervals: pl.DataFrame, named: Sequence[str]) -> str:
    note = "Striped and light grey ways are shared, and the dashed box is DDIO's. "
    note += "Hover for the policy's reasons."
    if intervals["warmup"].any():
        note += " A grey background is the warm-up."
    if (count := intervals["time_seconds"].n_unique()) > MOST_POINTS:
        note += (
            f" {count:,} intervals are pooled into {MOST_POINTS}: p99 is their highest, and masks "
            "or states that change more often than that are sampled."
        )
    if (tenants := intervals["tenant"].n_unique()) > len(named):
        note += f" Of {tenants:,} tenants, the {len(named)} that ran longest are drawn."
    return note
