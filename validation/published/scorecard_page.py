"""A scorecard as a page, with a chart of measured and simulated for each experiment."""

import altair as alt
import polars as pl

from ...studies.reports.charts.chart import WIDTH, Chart, colours, drawn_from
from ...studies.reports.findings import Table
from ...studies.reports.page import Page
from .scorecard import Scorecard
from .scorecard_findings import Row, scorecard_findings

_SCHEMA = {
    **dict.fromkeys(("figure", "unit", "origin"), pl.String),
    **dict.fromkeys(("value", "allowed_from", "allowed_to"), pl.Float64),
}
_LABEL_WIDTH = 330


def scorecard_page(card: Scorecard) -> Page:
    findings = scorecard_findings(card)
    parts: list[Table | Chart] = []
    for table, experiment in zip(findings.tables, card["experiments"], strict=True):
        parts += [table, experiment_chart(experiment)]
    return Page(findings.title, findings.conclusion, parts=parts, method=findings.method)


def experiment_chart(experiment: Row) -> Chart:
    points = [
        (row["name"], row["unit"], origin, value, *(row["allowed_range"] or (None, None)))
        for row in experiment["figures"]
        for origin, values in (
            ("measured", row["measured_range"]),
            ("simulated", [row["simulated"]]),
        )
        for value in dict.fromkeys(values)
        if value is not None
    ]
    table = pl.DataFrame(points, schema=_SCHEMA, orient="row")
    return Chart(
        name=experiment["name"],
        title=f"{experiment['name']}: measured and simulated",
        drawing=alt.vconcat(*map(_panel, table["unit"].unique(maintain_order=True))),
        tables={"figures": table},
        note="A grey band is a tolerance. Two measured points are the ends of a range.",
    )


def _panel(unit: str) -> alt.LayerChart:
    figure = alt.Y("figure:N", sort=None, title=None, axis=alt.Axis(labelLimit=_LABEL_WIDTH))
    base = drawn_from("figures").transform_filter(alt.datum.unit == unit).encode(y=figure)
    band = base.mark_bar(color="#e4e4e4", size=12).encode(
        x=alt.X("allowed_from:Q", title=unit), x2="allowed_to:Q"
    )
    points = base.mark_point(size=60, strokeWidth=2).encode(
        x=alt.X("value:Q", title=unit),
        color=alt.Color("origin:N", scale=colours(["measured", "simulated"]), title=None),
        shape=alt.Shape("origin:N", scale=alt.Scale(domain=["measured", "simulated"]), title=None),
        tooltip=["figure:N", "origin:N", alt.Tooltip("value:Q", format=".4~g")],
    )
    return alt.LayerChart(layer=[band, points], width=WIDTH - _LABEL_WIDTH)
