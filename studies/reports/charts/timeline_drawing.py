"""Panels that share one time axis: ways, the policy's state, then a figure each."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import altair as alt
import polars as pl

from .chart import DDIO_BOX, WIDTH, drawn_from

DECISION, EVENT = "change by the policy", "event of the scenario"
_PANEL_HEIGHT = 80
_WAY_HEIGHT = 14
_WIDE_RANGE = 30
_STRIP_HEIGHT = 24
_SINCE = alt.Tooltip("start_seconds:Q", title="since, s")
_TIME = alt.Tooltip("time_seconds:Q", title="time, s", format=".4~r")


class Panel(NamedTuple):
    column: str
    title: str
    axis_format: str  # as d3-format writes it
    pooling: pl.Expr  # of intervals


class TimelineDrawing:
    def __init__(
        self,
        tables: Mapping[str, pl.DataFrame],
        tenants: alt.Scale,
        end_seconds: float,
        warmup_seconds: float,
    ) -> None:
        self._tables, self._tenants = tables, tenants
        self._end_seconds, self._warmup_seconds = end_seconds, warmup_seconds

    def of(self, panels: Mapping[str, Sequence[Panel]]) -> alt.VConcatChart:
        """`panels` are by their table. Those that it has no column for are left out."""
        sockets = sorted({*self._tables["ways"]["socket"]}) if "ways" in self._tables else []
        drawers = [partial(self._ways, socket, len(sockets)) for socket in sockets]
        if self._tables.keys() & {"states", "changes"}:
            drawers.append(partial(self._policy))
        for table, own in panels.items():
            shown = [panel for panel in own if panel.column in self._tables.get(table, ())]
            drawers += [partial(self._lines, table, panel) for panel in shown]
        drawn = []
        for index, draw in enumerate(drawers):
            self._is_first, self._is_last = index == 0, index == len(drawers) - 1
            drawn.append(draw().properties(width=WIDTH))
        legends = dict.fromkeys(("color", "shape", "strokeDash"), "independent")
        return alt.VConcatChart(vconcat=drawn, spacing=14, resolve={"scale": legends})

    def _time(self, column: str) -> alt.X:
        axis = alt.Axis(
            title="time, s" if self._is_last else None,
            labels=self._is_first or self._is_last,
            format="~r",
            tickCount=10,
            grid=False,
        )
        scale = alt.Scale(domain=[0, self._end_seconds], nice=False)
        return alt.X(f"{column}:Q", scale=scale, axis=axis)

    def _colour(self, column: str = "tenant") -> alt.Color:
        legend = alt.Legend(title=None, symbolOpacity=1) if self._is_first else None
        return alt.Color(f"{column}:N", scale=self._tenants, legend=legend)

    def _ways(self, socket: int, sockets: int) -> Any:
        drawn = [key for key in ("ways", "ddio") if key in self._tables]
        ways = round(max(high for key in drawn for high in self._tables[key]["high"]))
        axis = alt.Axis(
            title=f"way of socket {socket}" if sockets > 1 else "way",
            values=[way + 0.5 for way in range(ways)],
            labelExpr="floor(datum.value)",
            ticks=False,
            grid=False,
            labelPadding=6,
        )
        y = partial(alt.Y, scale=alt.Scale(domain=[0, ways], nice=False), axis=axis)
        place = {
            "x": self._time("start_seconds"),
            "x2": "end_seconds:Q",
            "y": y("low:Q"),
            "y2": "high:Q",
            "tooltip": ["tenant:N", "mask:N", _SINCE, "reason:N"],
        }
        own = {key: drawn_from(key).transform_filter(alt.datum.socket == socket) for key in drawn}
        borders = alt.Chart(alt.sequence(1, ways, as_="way")).mark_rule(color="white", opacity=0.6)
        layers = [
            own["ways"].mark_rect().encode(color=self._colour("legend"), **place),
            borders.encode(y=y("way:Q")),
            *([own["ddio"].mark_rect(**DDIO_BOX).encode(**place)] if "ddio" in own else []),
        ]
        return alt.layer(*layers, height=max(ways, 8) * _WAY_HEIGHT)

    def _policy(self) -> Any:
        layers = []
        if "states" in self._tables:
            colour = alt.Color("state:N", sort=None, scale=alt.Scale(scheme="set3"), title=None)
            states = drawn_from("states").mark_rect()
            layers.append(
                states.encode(
                    x=self._time("start_seconds"),
                    x2="end_seconds:Q",
                    color=colour,
                    tooltip=["state:N", _SINCE, "reason:N"],
                )
            )
        if "changes" in self._tables:
            kinds = {DECISION: "triangle-up", EVENT: "diamond"}
            kinds = {k: each for k, each in kinds.items() if k in self._tables["changes"]["kind"]}
            shapes = alt.Scale(domain=list(kinds), range=list(kinds.values()))
            changes = drawn_from("changes").mark_point(filled=True, color="black", size=70)
            layers.append(
                changes.encode(
                    x=self._time("time_seconds"),
                    y={"value": {"expr": f"datum.kind == '{DECISION}' ? 17 : 7"}},
                    shape=alt.Shape("kind:N", scale=shapes, title=None),
                    tooltip=[_TIME, "reason:N", "changes:Q"],
                )
            )
        return alt.layer(*layers, height=_STRIP_HEIGHT)

    def _lines(self, table: str, panel: Panel) -> Any:
        value = f"{panel.column}:Q"
        axis = alt.Axis(title=panel.title, format=panel.axis_format, tickCount=3, minExtent=38)
        base = drawn_from(table).encode(
            x=self._time("time_seconds"),
            y=alt.Y(value, axis=axis, scale=self._scale(table, panel)),
            color=self._colour() if table == "tenants" else alt.value("#444"),
        )
        # A figure holds for a whole interval; a slope would show a change before its cause.
        edges = base.transform_fold(["start_seconds", "end_seconds"], as_=["edge", "edge_seconds"])
        lines = edges.mark_line(strokeWidth=1.6, interpolate="step-after").encode(
            x=self._time("edge_seconds"), detail="stretch:N"
        )
        if table == "sockets" and self._tables[table]["socket"].n_unique() > 1:
            lines = lines.encode(strokeDash=alt.StrokeDash("socket:N").legend(titleOrient="left"))
        points = base.mark_circle(opacity=0, size=150, aria=False).encode(
            tooltip=[
                "tenant:N" if table == "tenants" else "socket:N",
                _TIME,
                alt.Tooltip(value, title=panel.title, format=panel.axis_format),
            ]
        )
        return alt.layer(self._warmup(), lines, points, height=_PANEL_HEIGHT)

    def _scale(self, table: str, panel: Panel) -> alt.Scale:
        """Logarithmic where one tenant's figure would flatten another's."""
        values = self._tables[table][panel.column].drop_nulls().to_numpy()
        is_ratio = panel.axis_format.endswith("p")
        is_wide = len(values) and 0 < _WIDE_RANGE * values.min() < values.max()
        return alt.Scale(type="log") if is_wide and not is_ratio else alt.Scale()

    def _warmup(self) -> alt.Chart:
        stretch = alt.InlineData([{"start": 0, "end": self._warmup_seconds}])
        shade: alt.Chart = alt.Chart(stretch).mark_rect(color="black", opacity=0.05)
        return shade.encode(x=self._time("start"), x2="end:Q")
