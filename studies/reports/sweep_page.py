"""The report of a sweep: a chart for each figure, against the key with the most values."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import altair as alt
import polars as pl

from ..results.metrics import Metric
from ..results.tables import read_study
from .charts.chart import WIDTH, Chart, colours
from .estimates import estimates
from .findings import sentence_case
from .page import Page
from .sweep_findings import by_effect, dimensions, leading_tenants, short_keys, sweep_findings

_MOST_PANELS = 12
_MOST_SERIES = 12
_MOST_POINTS = 5000
_COLUMNS = 3


def sweep_page(folder: Path) -> Page:
    record, table = read_study(folder / "sweep.json")
    findings = sweep_findings(record, table)
    if table.is_empty():
        return Page.of(findings, [])
    shown = leading_tenants(table, dimensions(record))
    figures, keys = by_effect(shown, dimensions(record))
    keys.sort(key=lambda key: (key == "policy", -table[key].n_unique()))
    charts = [_chart(shown, keys, metric) for metric in figures]
    return Page.of(findings, charts, charts_first=True)


def _chart(table: pl.DataFrame, keys: Sequence[str], metric: Metric) -> Chart:
    """The first key is across, the last gives the colours, and any others a panel each."""
    across, *others = keys
    series = others.pop() if others else "tenant" if metric.per_tenant else None
    panels = ["tenant"] * (metric.per_tenant and series != "tenant") + others
    short = short_keys(keys)
    every = estimates(table, keys, metric)
    values = every.select(
        pl.col(across).alias("setting"),
        _named([series] if series else [], short).alias("series"),
        _named(panels, short).alias("panel"),
        *("mean", "low", "high", "seeds"),
    )
    for column, most in ("panel", _MOST_PANELS), ("series", _MOST_SERIES):
        kept = values[column].unique(maintain_order=True).head(most).to_list()
        values = values.filter(pl.col(column).is_in(kept))
    values = values.head(_MOST_POINTS)
    note = (
        "Only the first panels, lines and points are drawn." if values.height < every.height else ""
    )
    title = f"{sentence_case(metric.label)} against {short[across]}"
    drawing, is_narrow = _drawing(values, short[across], metric), values["panel"].n_unique() == 1
    return Chart(metric.name, title, drawing, {"points": values}, note, is_narrow)


def _named(keys: Sequence[str], short: Mapping[str, str]) -> pl.Expr:
    parts = [
        pl.col(key)
        if key in ("policy", "tenant")
        else f"{short[key]}=" + pl.col(key).cast(pl.String)
        for key in keys
    ]
    return pl.concat_str(parts, separator=", ") if parts else pl.lit("")


def _drawing(values: pl.DataFrame, across: str, metric: Metric) -> alt.TopLevelMixin:
    settings, panels, series = (
        values[column].unique(maintain_order=True).to_list()
        for column in ("setting", "panel", "series")
    )
    if values["setting"].dtype.is_numeric() and len(settings) > 12:
        x = alt.X("setting:Q", title=across, scale=alt.Scale(zero=False))
    else:
        axis = alt.Axis(labelAngle=0 if len(settings) < 7 else -40, labelOverlap=True)
        x = alt.X("setting:O", title=across, sort=settings, axis=axis)
    key = alt.Legend(title=None, labelLimit=360, columns=3, symbolType="stroke", symbolSize=400)
    legend = key if len(series) > 1 else None
    base = alt.Chart().encode(
        x=x, color=alt.Color("series:N", scale=colours(series), legend=legend)
    )
    y = alt.Y(
        "mean:Q", title=metric.axis_title, axis=alt.Axis(format=metric.axis_format, tickCount=5)
    )
    value = alt.Tooltip("mean:Q", title=metric.axis_title, format=".3" + metric.axis_format)
    # Dashes keep lines that coincide visible.
    dashes = alt.StrokeDash("series:N", scale=alt.Scale(domain=series), legend=legend)
    lines = base.mark_line(point=True).encode(strokeDash=dashes)
    marks = base.mark_circle(size=70) if across == "policy" else lines
    layers = alt.layer(
        marks.encode(y=y, tooltip=["setting:N", "series:N", value]),
        base.mark_rule().encode(y="low:Q", y2="high:Q"),
        data=alt.NamedData("points"),
    ).properties(width=WIDTH // max(min(len(panels), _COLUMNS), 2) - 30, height=180)
    if panels == [""]:
        return layers
    header = alt.Header(labelLimit=WIDTH // min(len(panels), _COLUMNS))
    return layers.facet(
        alt.Facet("panel:N", title=None, sort=panels, header=header), columns=_COLUMNS
    )
