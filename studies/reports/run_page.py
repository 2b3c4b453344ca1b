"""The report of one run."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from ...models.parsing.units import MIB
from ...runs import figures
from ...runs.summary_types import Record, Summary
from ..results import metrics
from ..results.records import read_summary
from .charts.evictions import BY_ANOTHER, eviction_chart, evictions_in
from .charts.slices import slice_chart
from .charts.timeline import timeline
from .findings import Table
from .page import Page
from .run_data import read_reasons

_MOST_ROWS = 50
_OF_TENANTS = (
    *(metrics.IPC, metrics.MISSES, metrics.RATE),
    *(metrics.TAIL, metrics.ON_TARGET, metrics.DROPS),
)
_OF_MACHINE = (
    *(metrics.JOBS_IPCE, metrics.PRIORITY_IPCE, metrics.BATCH_IPCE),
    *(metrics.MEMORY, metrics.DDIO_MISSES, metrics.LEAKS),
)


def run_page(folder: Path) -> Page:
    summary, changes = read_summary(folder / "summary.json"), read_reasons(folder).filter("changed")
    policy = summary["policy"].rpartition(":")[2]
    parts = [
        _tenants(summary),
        _jobs(summary),
        timeline(folder, "timeline", "Who held each way, and what came of it"),
        eviction_chart({policy: summary}),
        slice_chart(summary),
        _changes(changes),
    ]
    cut_short = (
        f"This run did not finish: it covers {figures.seconds(summary['simulated_seconds'])}."
    )
    return Page(
        figures.heading(summary),
        list(_conclusion(summary, policy, changes)),
        [cut_short] * (not summary["complete"]) + summary["warnings"],
        [part for part in parts if part],
        [f"Policy {summary['policy']}, seed {summary['seed']}. {figures.method(summary)}"],
    )


def _conclusion(summary: Summary, policy: str, changes: pl.DataFrame) -> Iterator[str]:
    def worst(metric: metrics.Metric) -> tuple[float, str]:
        values = [(metric.of(summary, name), name) for name in summary["tenants"]]
        values += ((job.get(metric.key), job["name"]) for job in _job_rows(summary))
        known = [(value, name) for value, name in values if value is not None]
        return max(known, key=lambda each: metric.cost(each[0]), default=(0, ""))

    outcomes = {
        metrics.ON_TARGET: "{name} was on target {value} of the time",
        metrics.DROPS: "{name} dropped {value}",
        metrics.MISSES: "{name} missed the LLC most, on {value} of its references",
    }
    told = [
        text.format(name=name, value=metric.form(value))
        for metric, text in outcomes.items()
        for value, name in [worst(metric)]
        if name and (value or metric is not metrics.DROPS)
    ]
    if told:
        yield f"Under {policy}, {'; '.join(told)}."
    machine = [
        f"{metric.label} {metric.form(value)}"
        for metric in _OF_MACHINE
        if (value := metric.of(summary)) is not None
    ]
    if machine:
        yield f"In all: {'; '.join(machine)}."
    if (later := changes.filter(pl.col("time_seconds") > 0)).height:
        time_seconds, reason = later.select("time_seconds", "reason").row(-1)
        times = "once" if later.height == 1 else f"{later.height:,} times, last"
        yield f"The policy changed the allocation {times} at {time_seconds:.12g} s: {reason}."
    else:
        yield "The policy changed nothing once the run had begun."
    evictions = evictions_in({policy: summary})
    if evictions.height and _job_rows(summary):
        yield "The lines that jobs lose are not counted among the evictions."
    elif evictions.height and evictions.filter(BY_ANOTHER).is_empty():
        yield "Nobody evicted another's lines."
    for row in evictions.filter(BY_ANOTHER).head(1).to_dicts():
        yield (
            f"The largest interference: {row['evictor']} evicted {figures.percent(row['share'])} "
            f"of the lines that {row['victim']} lost."
        )


def _tenants(summary: Summary) -> Table | None:
    tenants = dict(list(summary["tenants"].items())[:_MOST_ROWS])
    shown = [m for m in _OF_TENANTS if any(m.of(summary, name) is not None for name in tenants)]
    rows = [
        [
            name,
            tenant["mask"] or "-",
            figures.shown(tenant["llc_occupancy_bytes"], lambda held: f"{held / MIB:.1f} MiB"),
            *(figures.shown(metric.of(summary, name), metric.form) for metric in shown),
        ]
        for name, tenant in tenants.items()
    ]
    headings = ["tenant", "last mask", "LLC held", *(metric.label for metric in shown)]
    note = "A mask limits fills, not hits, so a tenant can hold more than its ways for a while."
    if len(tenants) < len(summary["tenants"]):
        note += f" The first {_MOST_ROWS} are shown; summary.json has all."
    return Table("Tenants", headings, rows, note) if rows else None


def _job_rows(summary: Summary) -> list[Record]:
    return list(summary.get("jobs", {}).get("rows", ()))


def _jobs(summary: Summary) -> Table | None:
    jobs = _job_rows(summary)
    rows = [
        [
            job["name"],
            *(figures.shown(job[key], form) for key, form in figures.JOB_COLUMNS.values()),
        ]
        for job in jobs[:_MOST_ROWS]
    ]
    note = f"The first {_MOST_ROWS} are shown; summary.json has all." * (len(rows) < len(jobs))
    return Table("Jobs", ["job", *figures.JOB_COLUMNS], rows, note) if rows else None


def _changes(changes: pl.DataFrame) -> Table | None:
    if changes.is_empty():
        return None
    texts = ["state", "reason"] if changes["state"].count() else ["reason"]
    rows = [
        [f"{row['time_seconds']:.12g} s", *(row[column] or "" for column in texts)]
        for row in changes.head(_MOST_ROWS).to_dicts()
    ]
    some = f"The first {_MOST_ROWS} of {changes.height:,}. " if changes.height > _MOST_ROWS else ""
    note = f"{some}waylab explain shows what the policy saw."
    return Table("The policy's changes", ["time", *texts], rows, note, text_columns=3)
