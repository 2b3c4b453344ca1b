"""The reports of a comparison, of mixes and of advice."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import altair as alt
import polars as pl

from ...runs.summary_types import Summary
from ..comparison import LEFT_OUT_FILE
from ..results.metrics import SLOWDOWN, THROUGHPUT, UNFAIRNESS
from ..results.records import read_record
from ..results.tables import read_study
from .advice_findings import advice_findings, columns_of
from .charts.chart import WIDTH, Chart, colours, drawn_from
from .charts.evictions import eviction_chart
from .charts.latency import latency_chart
from .charts.masks import masks_chart
from .charts.timeline import timeline
from .comparison_findings import MOST_TENANTS, comparison_findings
from .estimates import estimates, measured_in
from .findings import short_labels
from .mix_findings import mix_findings, per_mix
from .page import Page
from .run_data import read_reasons

_NARROW = WIDTH // 2 - 20
_MOST_TIMELINES = 12
_MOST_ALLOCATIONS = 2000


def comparison_page(folder: Path) -> Page:
    comparison, table = read_study(folder / "comparison.json")
    names, _ = short_labels(comparison)
    table = table.with_columns(pl.col("policy").replace(names))
    measured = measured_in(table)
    first_runs = {names[label]: each["runs"][0] for label, each in comparison.items()}
    charts = [
        _slowdowns(table) if SLOWDOWN in measured else None,
        _trade_off(table) if UNFAIRNESS in measured and len(names) > 1 else None,
        latency_chart({names[label]: each for label, each in comparison.items()}),
        masks_chart(first_runs, "Each tenant's last ways, with the first seed"),
        eviction_chart(first_runs),
        *_timelines(folder, first_runs),
    ]
    file = folder / LEFT_OUT_FILE
    findings = comparison_findings(comparison, read_record(file) if file.exists() else None)
    return Page.of(findings, [chart for chart in charts if chart])


def _by_policy(table: pl.DataFrame) -> alt.Color:
    return alt.Color(
        "policy:N", scale=colours(table["policy"].unique(maintain_order=True)), title=None
    )


def _slowdowns(table: pl.DataFrame) -> Chart:
    shown = table["tenant"].unique(maintain_order=True).head(MOST_TENANTS).to_list()
    values = estimates(table.filter(pl.col("tenant").is_in(shown)), ["policy"], SLOWDOWN)
    values = values.drop("by_seed")
    base = drawn_from("slowdown").encode(
        x=alt.X(
            "tenant:N",
            sort=None,
            title=None,
            axis=alt.Axis(labelAngle=0 if len(shown) < 9 else -30),
        ),
        xOffset=alt.XOffset("policy:N", sort=None),
    )
    bars = base.mark_bar().encode(
        y=alt.Y("mean:Q", title="slowdown"),
        color=_by_policy(table),
        tooltip=["tenant:N", "policy:N", alt.Tooltip("mean:Q", format=".3f", title="slowdown")],
    )
    whiskers = base.mark_rule().encode(y="low:Q", y2="high:Q")
    is_narrow = values.height <= 24
    drawing = alt.layer(bars, whiskers, width=_NARROW if is_narrow else WIDTH, height=240)
    note = "1 is as fast as alone. Whiskers are the intervals or ranges of the table."
    return Chart("slowdown", "Who pays", drawing, {"slowdown": values}, note, is_narrow)


def _trade_off(table: pl.DataFrame) -> Chart:
    values = pl.concat(
        [
            estimates(table, ["policy"], THROUGHPUT).select("policy", throughput="mean"),
            estimates(table, ["policy"], UNFAIRNESS).select(unfairness="mean"),
        ],
        how="horizontal",
    )
    drawing = _against_fairness("policies").mark_point(filled=True, size=130, opacity=0.85)
    shapes = alt.Scale(domain=values["policy"].to_list())
    drawing = drawing.encode(
        color=_by_policy(table), shape=alt.Shape("policy:N", scale=shapes, title=None)
    )
    title, note = "Throughput against unfairness", "The top left is best."
    return Chart("trade-off", title, drawing, {"policies": values}, note, is_narrow=True)


def _against_fairness(table: str) -> alt.Chart:
    loose = alt.Scale(zero=False, padding=20)
    return (
        drawn_from(table)
        .properties(width=_NARROW, height=240)
        .encode(
            x=alt.X("unfairness:Q", scale=loose, axis=alt.Axis(tickCount=6)),
            y=alt.Y(
                "throughput:Q", scale=loose, title="system throughput", axis=alt.Axis(tickCount=6)
            ),
            tooltip=[
                "policy:N",
                *(alt.Tooltip(f"{k}:Q", format=".3f") for k in ("throughput", "unfairness")),
            ],
        )
    )


def _timelines(folder: Path, first_runs: Mapping[str, Summary]) -> Iterator[Chart | None]:
    """Of the policies that change anything as they run."""
    for number, (policy, run) in enumerate(list(first_runs.items())[:_MOST_TIMELINES], 1):
        own = folder / run["run"]
        if read_reasons(own).filter("changed", pl.col("time_seconds") > 0).height:
            yield timeline(own, f"timeline-{number}", f"Under {policy}, with seed {run['seed']}")


def mixes_page(folder: Path) -> Page:
    record, table = read_study(folder / "mixes.json")
    findings = mix_findings(record, table)
    if not findings.tables:
        return Page.of(findings, [])
    runs = per_mix(record, table)
    baseline, is_alone = runs["policy"][0], runs["policy"].n_unique() == 1
    column = THROUGHPUT.column if is_alone else "ratio"
    values = runs.with_columns(rank=pl.col(column).rank("ordinal").over("policy"))
    title = "system throughput" if is_alone else f"throughput over {baseline}'s"
    drawing = (
        drawn_from("mixes")
        .mark_line(point=len(record["mixes"]) <= 200)
        .properties(width=WIDTH, height=280)
        .encode(
            x=alt.X(
                "rank:Q",
                title="mixes, sorted for each policy",
                scale=alt.Scale(zero=False, nice=False),
                axis=alt.Axis(tickMinStep=1),
            ),
            y=alt.Y(f"{column}:Q", title=title, scale=alt.Scale(zero=False)),
            color=_by_policy(runs),
            tooltip=["policy:N", "mix:Q", "members:N", alt.Tooltip(f"{column}:Q", format=".3f")],
        )
    )
    note = "Hover for a mix's members."
    return Page.of(findings, [Chart("mixes", "Every mix", drawing, {"mixes": values}, note)])


def advice_page(folder: Path) -> Page:
    advice, table = read_study(folder / "advice.json")
    values = table.unique("rank", keep="first", maintain_order=True).head(_MOST_ALLOCATIONS)
    allowed = "within the limits" if advice["limits"] else "others"
    is_first = pl.col("policy") == advice["finalists"][0]["policy"]
    values = values.select(
        *("rank", "policy", "unfairness"),
        throughput=THROUGHPUT.column,
        kind=pl.when(is_first)
        .then(pl.lit("#1"))
        .when("meets_limits")
        .then(pl.lit(allowed))
        .otherwise(pl.lit("breaks a limit")),
    ).sort(is_first, maintain_order=True)
    broken = ["breaks a limit"] if advice["limits"] else []
    kinds = colours([allowed, "#1"], greys=broken)
    drawing = _against_fairness("tried").properties(width=WIDTH).mark_circle(size=60, opacity=0.8)
    size = alt.when(alt.datum.kind == "#1").then(alt.value(220)).otherwise(alt.value(60))
    drawing = drawing.encode(color=alt.Color("kind:N", scale=kinds, title=None), size=size)
    chart = Chart("tried", "What was tried", drawing, {"tried": values}, "Hover for an allocation.")
    runs = {name: each["summary"] for name, each in columns_of(advice).items()}
    masks = masks_chart(runs, "The finalists' ways")
    return Page.of(advice_findings(advice), [masks, chart] if masks else [chart])
