"""A diff's report: both timelines overlaid, and each figure of A against B's."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import altair as alt
import polars as pl

from ...runs.summary_types import Record
from ...studies.reports.charts.chart import WIDTH, Chart, drawn_from
from ...studies.reports.page import Page
from .findings import diff_findings, label_of, severity
from .metrics import BY_NAME

_MOST_PANELS = 18
_COLUMNS = 3
_PANEL_WIDTH = WIDTH // _COLUMNS - 60


def diff_page(record: Record) -> Page:
    figures = record["figures"]
    return Page.of(diff_findings(record), [*_timelines(figures), _scatter(figures)])


def _timelines(figures: Sequence[Record]) -> Iterator[Chart]:
    timed = sorted((each for each in figures if each["timeline"]), key=severity, reverse=True)
    tables, panels = {}, []
    for number, figure in enumerate(timed[:_MOST_PANELS], 1):
        name, metric = f"{number}-{figure['figure']}", BY_NAME[figure["figure"]].metric
        tables[name] = (
            pl.DataFrame(figure["timeline"])
            .rename({"a": "A", "b": "B"})
            .unpivot(index="time_seconds", variable_name="side")
            .with_columns(figure=pl.lit(label_of(figure)))
        )
        lines = drawn_from(name).mark_line(point=len(tables[name]) < 8)
        panels.append(
            lines.encode(
                x=alt.X("time_seconds:Q", title="time, s"),
                y=alt.Y("value:Q", title=metric.unit or None).axis(format=metric.axis_format),
                color=alt.Color("side:N", title=None),
                strokeDash=alt.StrokeDash("side:N", title=None),
                tooltip=["side:N", "time_seconds:Q", alt.Tooltip("value:Q", format=".4~g")],
            ).properties(title=_title(label_of(figure)), width=_PANEL_WIDTH, height=110)
        )
    if panels:
        note = "After both warm-ups, on a common time axis. The furthest apart come first."
        yield Chart("timelines", "Over time", alt.concat(*panels, columns=_COLUMNS), tables, note)


def _scatter(figures: Sequence[Record]) -> Chart:
    tables, panels = {}, []
    ordered = sorted(figures, key=lambda each: list(BY_NAME).index(each["figure"]))
    for name, group in groupby(ordered, lambda each: each["figure"]):
        metric = BY_NAME[name].metric
        tables[name] = pl.DataFrame(
            {"figure": label_of(f), "A": f["a"], "B": f["b"], "within tolerance": f["alike"]}
            for f in group
        )
        top = 1.08 * tables[name].select(pl.max_horizontal("A", "B").max()).item() or 1
        scale, axis = alt.Scale(domain=[0, top], nice=False), alt.Axis(format=metric.axis_format)
        verdicts = alt.Scale(domain=[True, False], range=["#0072b2", "#d55e00"])
        points = drawn_from(name).mark_point(filled=True, size=50)
        equal = alt.Chart(alt.InlineData([{"A": end, "B": end} for end in (0, top)]))
        panels.append(
            alt.layer(
                equal.mark_line(color="#c3c8cd").encode(x="B:Q", y="A:Q"),
                points.encode(
                    x=alt.X("B:Q", scale=scale, axis=axis),
                    y=alt.Y("A:Q", scale=scale, axis=axis),
                    color=alt.Color("within tolerance:N", scale=verdicts),
                    shape=alt.Shape("within tolerance:N", scale=alt.Scale(domain=[True, False])),
                    tooltip=["figure:N", "A:Q", "B:Q"],
                ),
            ).properties(title=_title(metric.axis_title), width=_PANEL_WIDTH, height=_PANEL_WIDTH)
        )
    drawing = alt.concat(*panels, columns=_COLUMNS)
    return Chart("a-against-b", "A against B", drawing, tables, "On the line, they are equal.")


def _title(text: str) -> alt.Title:
    return alt.Title(text, fontSize=12, limit=_PANEL_WIDTH + 40)
