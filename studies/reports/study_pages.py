"""The reports of a comparison, of mixes and of advice."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import altair as alt
import polars as pl

from ...runs.summary import Summary
from ..metrics import SLOWDOWN, THROUGHPUT, UNFAIRNESS
from ..tables import read_study
from .advice_findings import advice_findings
from .chart import WIDTH, Chart, colours, drawn_from
from .comparison_findings import MOST_TENANTS, comparison_findings
from .estimates import estimates, measured_in
from .findings import short_labels
from .mix_findings import mix_findings, per_mix
from .page import Page
from .run_data import read_reasons
from .timeline import timeline

_MOST_TIMELINES = 12
_MOST_ALLOCATIONS = 2000


def comparison_page(folder: Path) -> Page:
    comparison, table = read_study(folder / "comparison.json")
    names, _ = short_labels(comparison)
    table = table.with_columns(pl.col("policy").replace(names))
    measured = measured_in(table)
    charts = [
        *([_slowdowns(table)] if SLOWDOWN in measured else []),
        *([_trade_off(table)] if UNFAIRNESS in measured and len(names) > 1 else []),
        *_timelines(folder, {names[label]: each["runs"][0] for label, each in comparison.items()}),
    ]
    return Page.of(comparison_findings(comparison), charts)


def _by_policy(table: pl.DataFrame) -> alt.Color:
    return alt.Color(
        "policy:N", scale=colours(table["policy"].unique(maintain_order=True)), title=None
    )


def _slowdowns(table: pl.DataFrame) -> Chart:
    shown = table["tenant"].unique(maintain_order=True).head(MOST_TENANTS).to_list()
    values = estimates(table.filter(pl.col("tenant").is_in(shown)), ["policy"], SLOWDOWN)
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
    drawing = alt.layer(bars, whiskers, width=min(WIDTH, 120 + 36 * values.height), height=220)
    note = "1 is as fast as alone. Whiskers are 95% intervals."
    return Chart("slowdown", "Who pays", drawing, {"slowdown": values}, note)


def _trade_off(table: pl.DataFrame) -> Chart:
    values = pl.concat(
        [
            estimates(table, ["policy"], THROUGHPUT).select("policy", throughput="mean"),
            estimates(table, ["policy"], UNFAIRNESS).select(unfairness="mean"),
        ],
        how="horizontal",
    )
    drawing = _against_fairness("policies").mark_point(filled=True, size=130, opacity=0.85)
    drawing = drawing.encode(
        color=_by_policy(table), shape=alt.Shape("policy:N", sort=None, title=None)
    )
    title = "Throughput against unfairness"
    return Chart("trade-off", title, drawing, {"policies": values}, "The top left is best.")


def _against_fairness(table: str) -> alt.Chart:
    loose = alt.Scale(zero=False, padding=20)
    return (
        drawn_from(table)
        .properties(width=WIDTH * 2 // 3, height=260)
        .encode(
            x=alt.X("unfairness:Q", scale=loose),
            y=alt.Y("throughput:Q", scale=loose, title="system throughput"),
            tooltip=[
                "policy:N",
                *(alt.Tooltip(f"{k}:Q", format=".3f") for k in ("throughput", "unfairness")),
            ],
        )
    )


def _timelines(folder: Path, first_runs: Mapping[str, Summary]) -> Iterator[Chart]:
    for number, (policy, run) in enumerate(list(first_runs.items())[:_MOST_TIMELINES], 1):
        if (own := folder / run["run"]).is_dir():
            title = f"Under {policy}, with seed {run['seed']}"
            if chart := timeline(own, f"timeline-{number}", title, ways_only=_never_changes(own)):
                yield chart


def _never_changes(folder: Path) -> bool:
    return not read_reasons(folder).filter("changed", pl.col("time_seconds") > 0).height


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
    is_first = pl.col("policy") == advice["finalists"][0]["policy"]
    values = values.select(
        *("rank", "policy", "unfairness"),
        throughput=THROUGHPUT.column,
        kind=pl.when(is_first)
        .then(pl.lit("#1"))
        .when("meets_limits")
        .then(pl.lit("within the limits"))
        .otherwise(pl.lit("breaks a limit")),
    ).sort(is_first, maintain_order=True)
    kinds = colours(["within the limits", "#1"], greys=["breaks a limit"])
    drawing = _against_fairness("tried").mark_circle(size=60, opacity=0.8)
    drawing = drawing.encode(color=alt.Color("kind:N", scale=kinds, title=None))
    chart = Chart("tried", "What was tried", drawing, {"tried": values}, "Hover for an allocation.")
    return Page.of(advice_findings(advice), [chart])
