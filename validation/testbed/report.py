"""What the procedure found, in words, tables and charts."""

from collections.abc import Iterator
from statistics import median

import altair as alt
import polars as pl

from ...runs.figures import shown
from ...runs.summary_types import Record
from ...studies.reports.charts.chart import WIDTH, Chart, colours, drawn_from
from ...studies.reports.findings import Findings, Table
from ...studies.reports.page import Page
from ..diff.findings import label_of, severity
from ..diff.metrics import BY_NAME

_HEADINGS = "figure", "measured", "spread", "simulated", "error", "tolerance", "verdict"


def passed(record: Record) -> bool:
    """A machine that could do none of it has not passed."""
    figures = [figure for trial in record["trials"] for figure in trial["figures"]]
    failed = any(trial["failed"] for trial in record["trials"])
    return bool(figures) and all(figure["alike"] for figure in figures) and not failed


def findings_of(record: Record) -> Findings:
    return Findings(
        f"waylab against {record['cpu']}",
        list(_conclusion(record)),
        [_table(trial) for trial in record["trials"] if trial["figures"]],
        record["warnings"],
        [
            f"Runs of each point on the machine: {record['repeats']}. Spread is their standard "
            "deviation. An error is simulated less measured, as a share of that or in points."
        ],
    )


def page_of(record: Record) -> Page:
    findings = findings_of(record)
    parts: list[Table | Chart] = []
    for trial in (trial for trial in record["trials"] if trial["figures"]):
        parts += [_table(trial), _chart(trial)]
    layers = [list(finding.values()) for finding in record["doctor"]]
    parts.append(Table("The machine", ["layer", "status", "detail"], layers, text_columns=3))
    return Page(findings.title, findings.conclusion, findings.warnings, parts, findings.method)


def _conclusion(record: Record) -> Iterator[str]:
    trials = record["trials"]
    if not record["complete"]:
        yield "The procedure was cut short."
    if figures := [figure for trial in trials for figure in trial["figures"]]:
        yield f"{sum(f['alike'] for f in figures)} of {len(figures)} figures are within tolerance."
    else:
        yield "Nothing could be measured."
    for trial in trials:
        if own := trial["figures"]:
            gauge, worst = BY_NAME[own[0]["figure"]], max(own, key=severity)
            usual = median(abs(each["error"]) for each in own if each["figure"] == gauge.name)
            yield (
                f"{trial['name']}: the median error in {gauge.metric.label} is "
                f"{gauge.error_text(usual)}. The furthest is {label_of(worst)}, at "
                f"{BY_NAME[worst['figure']].error_text(worst['error'], '+')}."
            )
    yield from filter(None, (trial["finding"] for trial in trials))
    for kind in "failed", "skipped":
        for what, why in (item for trial in trials for item in trial[kind].items()):
            yield f"{kind.capitalize()} {what}: {why}."


def _table(trial: Record) -> Table:
    def cells(figure: Record) -> list[str]:
        gauge = BY_NAME[figure["figure"]]
        return [
            label_of(figure),
            gauge.metric.form(figure["b"]),
            shown(figure["spread"][1], gauge.error_text),
            gauge.metric.form(figure["a"]),
            gauge.error_text(figure["error"], "+"),
            gauge.error_text(figure["tolerance"]),
            "met" if figure["alike"] else "missed",
        ]

    rows = list(map(cells, trial["figures"]))
    return Table(f"{trial['name']}: {trial['title']}", _HEADINGS, rows, trial["set_up"])


def _chart(trial: Record) -> Chart:
    metric = BY_NAME[trial["figures"][0]["figure"]].metric
    table = pl.DataFrame(
        {"point": each["cell"], "tenant": each["tenant"], "origin": origin, "value": each[side]}
        for each in trial["figures"]
        for origin, side in (("measured", "b"), ("simulated", "a"))
        if each["figure"] == metric.name
    )
    lines = drawn_from("points").mark_line(point=True)
    lines = lines.encode(
        x=alt.X("point:N", sort=None, title=None, axis=alt.Axis(labelAngle=0)),
        y=alt.Y("value:Q", title=metric.axis_title, axis=alt.Axis(format=metric.axis_format)),
        color=alt.Color("origin:N", scale=colours(["measured", "simulated"]), title=None),
        tooltip=["point:N", "tenant:N", "origin:N", alt.Tooltip("value:Q", format=".4~g")],
    )
    if table["tenant"].n_unique() > 1:
        lines = lines.encode(strokeDash=alt.StrokeDash("tenant:N", title=None))
    drawing = lines.properties(width=WIDTH, height=220)
    return Chart(trial["name"], f"{trial['name']}: {metric.label}", drawing, {"points": table})
