"""A run over time: who held each way, above what came of it and the policy's state."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import altair as alt
import polars as pl

from ...models.units import MIB
from .chart import WIDTH, Chart, colours, drawn_from
from .ownership import CROWD, OTHERS, ownership
from .run_data import MOST_POINTS, bucket_of, read_intervals, read_reasons, stretches

MOST_TENANTS = 10
_PANEL_HEIGHT = 85
_WAY_HEIGHT = 15


def _ratio(part: pl.Expr, whole: pl.Expr) -> pl.Expr:
    both = part.is_not_null() & whole.is_not_null()
    return (part.filter(both).sum() / whole.filter(both).sum()).fill_nan(None)


_ELAPSED, _MISSES = pl.col("elapsed_seconds"), pl.col("ddio_write_misses")
# By column: its title, its format, and how intervals are pooled.
_Panels = dict[str, tuple[str, str, pl.Expr]]
_OF_TENANTS: _Panels = {
    "ipc": ("IPC", ".3~r", _ratio(pl.col("ipc") * _ELAPSED, _ELAPSED)),
    "llc_miss_ratio": (
        "LLC misses",
        ".3~p",
        _ratio(pl.col("llc_misses"), pl.col("llc_references")),
    ),
    "llc_occupancy_mib": ("LLC held, MiB", ".3~r", pl.col("llc_occupancy_bytes").mean() / MIB),
    "p99_latency_seconds": ("p99 latency, s", ".3~s", pl.col("p99_latency_seconds").max()),
    "drops_per_second": ("drops a second", ".3~s", _ratio(pl.col("drops"), _ELAPSED)),
    "cpus": ("CPUs", ".3~r", pl.col("cpus").mean()),
}
_OF_SOCKETS: _Panels = {
    "ddio_write_miss_ratio": (
        *("DDIO misses", ".3~p"),
        _ratio(_MISSES, _MISSES + pl.col("ddio_write_hits")),
    ),
    "memory_bytes_per_second": (
        *("memory, B/s", ".3~s"),
        _ratio(pl.col("socket_memory_bytes"), _ELAPSED),
    ),
}


def timeline(folder: Path, name: str, title: str, ways_only: bool = False) -> Chart | None:
    """None if the run has no interval yet."""
    if (intervals := read_intervals(folder)).is_empty():
        return None
    reasons, end_seconds = read_reasons(folder), intervals["time_seconds"][-1]
    named = _leading(intervals)
    ways, ddio = ownership(intervals, reasons, named)
    tables = {"ways": ways, "ddio": ddio}
    if not ways_only:
        sockets = intervals.unique(["socket", "time_seconds"], keep="first", maintain_order=True)
        tables |= {
            "tenants": _pooled(
                intervals.filter(pl.col("tenant").is_in(named)), "tenant", _OF_TENANTS
            ),
            "sockets": _pooled(sockets, "socket", _OF_SOCKETS),
            "states": _states(reasons, end_seconds),
            "changes": _changes(reasons),
        }
    tables = {key: table for key, table in tables.items() if not table.is_empty()}
    crowds = [each for each in (OTHERS, CROWD) if each in ways["tenant"]]
    if not (panels := list(_Drawer(tables, colours(named, greys=crowds), end_seconds).panels())):
        return None
    drawing = alt.vconcat(*panels, spacing=10).resolve_scale(color="independent")
    return Chart(name, title, drawing, tables, _note(intervals, named, ways_only))


def _leading(intervals: pl.DataFrame) -> list[str]:
    """Those that run longest, in their own order."""
    lives = intervals.group_by("tenant", maintain_order=True).agg(_ELAPSED.sum().round(6))
    longest = _ELAPSED.rank("ordinal", descending=True) <= MOST_TENANTS
    return lives.filter(longest)["tenant"].to_list()


def _pooled(intervals: pl.DataFrame, by: str, panels: _Panels) -> pl.DataFrame:
    time = pl.col("time_seconds")
    pooled = intervals.group_by(
        by, bucket=bucket_of(time, intervals["time_seconds"]), maintain_order=True
    ).agg(
        ((pl.col("start_seconds").min() + time.max()) / 2).alias("time_seconds"),
        *(pooling.round_sig_figs(5).alias(key) for key, (_, _, pooling) in panels.items()),
    )
    dull = [key for key in panels if not (pooled[key] != 0).any()]
    if "cpus" in panels and not pooled.select(pl.col("cpus").diff().over(by).ne(0).any()).item():
        dull.append("cpus")
    return pooled.drop("bucket", *set(dull))


def _states(reasons: pl.DataFrame, end_seconds: float) -> pl.DataFrame:
    entered = reasons.drop_nulls("state").filter(
        pl.col("state").ne_missing(pl.col("state").shift())
    )
    return stretches(entered.select("state", "reason", start_seconds="time_seconds"), end_seconds)


def _changes(reasons: pl.DataFrame) -> pl.DataFrame:
    changes = reasons.filter("changed")
    bucket = bucket_of(pl.col("time_seconds"), changes["time_seconds"])
    pooled = changes.group_by(bucket=bucket, maintain_order=True)
    return pooled.agg(pl.col("time_seconds", "reason").last(), changes=pl.len()).drop("bucket")


def _note(intervals: pl.DataFrame, named: Sequence[str], ways_only: bool) -> str:
    note = "Stripes are shared ways, and the dashed box is DDIO's. Hover for the policy's reasons."
    if ways_only:
        return note
    if warm_up := intervals.filter("warmup")["time_seconds"].to_list():
        note += f" The summary leaves out the first {warm_up[-1]:g} s."
    if (count := intervals["time_seconds"].n_unique()) > MOST_POINTS:
        note += f" {count:,} intervals are pooled into {MOST_POINTS}; p99 is their highest."
    if (tenants := intervals["tenant"].n_unique()) > len(named):
        note += f" Of {tenants:,} tenants, the {len(named)} that ran longest are drawn."
    return note


class _Drawer:
    def __init__(
        self, tables: dict[str, pl.DataFrame], tenants: alt.Scale, end_seconds: float
    ) -> None:
        self._tables, self._tenants, self._end_seconds = tables, tenants, end_seconds

    def panels(self) -> Iterator[Any]:
        """The first has the tenants' legend, and the last the time axis's title."""
        sockets = self._tables["ways"]["socket"].unique().sort() if "ways" in self._tables else []
        drawers: list[tuple[Any, ...]] = [(self._ways, socket, len(sockets)) for socket in sockets]
        if self._tables.keys() & {"states", "changes"}:
            drawers.append((self._policy,))
        for table, panels in ("tenants", _OF_TENANTS), ("sockets", _OF_SOCKETS):
            shown = [key for key in panels if key in self._tables.get(table, ())]
            drawers += [(self._lines, table, key, *panels[key][:2]) for key in shown]
        for index, (draw, *arguments) in enumerate(drawers):
            self._is_first, self._is_last = index == 0, index == len(drawers) - 1
            yield draw(*arguments)

    def _time(self, column: str) -> alt.X:
        scale = alt.Scale(domain=[0, self._end_seconds], nice=False)
        axis = alt.Axis(title="time, s" if self._is_last else None, format="~g", tickCount=10)
        return alt.X(f"{column}:Q", scale=scale, axis=axis)

    def _colour(self) -> alt.Color:
        legend = alt.Legend(title=None, symbolOpacity=1) if self._is_first else None
        return alt.Color("tenant:N", scale=self._tenants, legend=legend)

    def _ways(self, socket: int, sockets: int) -> Any:
        drawn = [key for key in ("ways", "ddio") if key in self._tables]
        ways = round(max(high for key in drawn for high in self._tables[key]["high"]))
        axis = alt.Axis(
            title=f"way of socket {socket}" if sockets > 1 else "way",
            values=[way + 0.5 for way in range(ways)],
            labelExpr="floor(datum.value)",
            ticks=False,
            grid=False,
        )
        place = {
            "x": self._time("start_seconds"),
            "x2": "end_seconds:Q",
            "y": alt.Y("low:Q", scale=alt.Scale(domain=[0, ways], nice=False), axis=axis),
            "y2": "high:Q",
            "tooltip": [
                "tenant:N",
                "mask:N",
                alt.Tooltip("start_seconds:Q", title="since, s"),
                "reason:N",
            ],
        }
        own = {key: drawn_from(key).transform_filter(alt.datum.socket == socket) for key in drawn}
        layers = [own["ways"].mark_rect(opacity=0.85).encode(color=self._colour(), **place)]
        if "ddio" in own:
            box = own["ddio"].mark_rect(
                filled=False, color="black", strokeWidth=2, strokeDash=[5, 3]
            )
            layers.append(box.encode(**place))
        return alt.layer(*layers, width=WIDTH, height=ways * _WAY_HEIGHT)

    def _policy(self) -> Any:
        states = (
            drawn_from("states")
            .mark_rect(opacity=0.9)
            .encode(
                x=self._time("start_seconds"),
                x2="end_seconds:Q",
                color=alt.Color(
                    "state:N", sort=None, scale=alt.Scale(scheme="set3"), title="state"
                ),
                tooltip=["state:N", alt.Tooltip("start_seconds:Q", title="since, s"), "reason:N"],
            )
        )
        changes = drawn_from("changes").mark_point(shape="triangle-up", filled=True, color="black")
        marks = changes.encode(
            x=self._time("time_seconds"),
            y=alt.value(9),
            tooltip=[alt.Tooltip("time_seconds:Q", title="time, s"), "reason:N", "changes:Q"],
        )
        layers = [
            each for key, each in (("states", states), ("changes", marks)) if key in self._tables
        ]
        return alt.layer(*layers, width=WIDTH, height=18)

    def _lines(self, table: str, column: str, title: str, form: str) -> Any:
        whose = "tenant:N" if table == "tenants" else "socket:N"
        base = drawn_from(table).encode(
            x=self._time("time_seconds"),
            y=alt.Y(f"{column}:Q", axis=alt.Axis(title=title, format=form, tickCount=3)),
            color=self._colour() if table == "tenants" else alt.value("#444"),
        )
        lines = base.mark_line(strokeWidth=1.5)
        if table == "sockets" and self._tables[table]["socket"].n_unique() > 1:
            lines = lines.encode(strokeDash="socket:N")
        is_lone = self._tables[table]["time_seconds"].n_unique() == 1
        points = base.mark_circle(opacity=int(is_lone), size=60, aria=False).encode(
            tooltip=[
                whose,
                alt.Tooltip("time_seconds:Q", title="time, s", format=".4~r"),
                alt.Tooltip(f"{column}:Q", title=title, format=form),
            ]
        )
        return alt.layer(lines, points, width=WIDTH, height=_PANEL_HEIGHT)
