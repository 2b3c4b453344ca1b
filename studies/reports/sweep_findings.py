"""A sweep in words: what moved most and with which key, then a row for each point."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from ...runs.summary_types import Record
from ..results import metrics
from ..results.metrics import Metric
from ..results.records import problems_in
from .estimates import estimates, measured_in
from .findings import Findings, Table, over_seeds, seeds_note, sentence_case

MOST_TENANTS = 6
_MOST_SENTENCES = 4
# These mostly repeat other figures, and so are told only if none of those moves.
_RESERVE = metrics.RATE, metrics.IPC, metrics.MISSES, *metrics.LATENCIES.values(), metrics.OCCUPANCY


@dataclass(frozen=True)
class _Column:
    metric: Metric
    label: str
    values: pl.DataFrame  # a row for each point

    @property
    def spread(self) -> float:
        """From 0, if it is the same everywhere, to 1. A range within the noise does not count."""
        means = self.values["mean"].drop_nulls().to_list()
        noise = (self.values["high"] - self.values["low"]).drop_nulls()
        low, high = min(means, default=0), max(means, default=0)
        if self.metric.form(low) == self.metric.form(high):
            return 0
        return float(max(high - low - max(noise, default=0), 0) / high)

    def effect(self, key: str) -> float:
        """How far the key moves it on average, as a share of its largest mean."""
        means = self.values.group_by(key).agg(pl.col("mean").mean())["mean"].drop_nulls().to_list()
        return float(1 - min(means) / max(means)) if any(means) else 0


def dimensions(record: Record) -> list[str]:
    """The columns that tell points apart."""
    keys = [key for key, values in record["vary"].items() if len(values) > 1]
    return [*keys, "policy"] if len(record["policies"]) > 1 or not keys else keys


def short_keys(keys: Sequence[str]) -> dict[str, str]:
    """`tenants.web.workload.size` is `web.size`, unless another key is too."""
    short = [re.sub(r"^tenants\.(\*\.)?|(?<=\.)workload\.", "", key) for key in keys]
    return {
        key: own if short.count(own) == 1 else key for key, own in zip(keys, short, strict=True)
    }


def by_effect(table: pl.DataFrame, keys: Sequence[str]) -> tuple[list[Metric], list[str]]:
    """The figures that move most first, and the keys that move them most first."""
    columns = sorted(_columns(table, keys, measured_in(table)), key=_importance)
    ordered = sorted(keys, key=lambda key: -sum(c.spread * c.effect(key) for c in columns))
    return list(dict.fromkeys(column.metric for column in columns)), ordered


def leading_tenants(table: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
    """Those whose figures move most, beyond their range over the seeds."""
    if table["tenant"].n_unique() <= MOST_TENANTS:
        return table
    told, reserve = (
        {metric.column for metric in each if metric.per_tenant}
        for each in (_told(table), measured_in(table, _RESERVE))
    )
    values = pl.col(*told | reserve).cast(pl.Float64)
    by_point = table.group_by("tenant", *keys, maintain_order=True).agg(
        values.mean(), (values.max() - values.min()).name.suffix("_noise")
    )

    def spread(columns: set[str]) -> pl.Expr:
        shares = ((pl.max(c) - pl.min(c) - pl.max(f"{c}_noise")) / pl.max(c) for c in columns)
        return pl.max_horizontal(*(each.fill_nan(0) for each in shares), 0.0).round(2)

    ranked = by_point.group_by("tenant", maintain_order=True).agg(
        told=spread(told), reserve=spread(reserve)
    )
    kept = ranked.sort("told", "reserve", descending=True, maintain_order=True).head(MOST_TENANTS)
    return table.filter(pl.col("tenant").is_in(kept["tenant"].to_list()))


def _told(table: pl.DataFrame) -> list[Metric]:
    measured = measured_in(table)
    left_out = metrics.MISSES, metrics.IPC if metrics.SLOWDOWN in measured else None
    return [each for each in measured if each not in left_out]


def sweep_findings(record: Record, table: pl.DataFrame, brief: bool = False) -> Findings:
    """A `brief` table fits a terminal: it has only the figures that the conclusion names."""
    warnings = problems_in(record)
    finished = record["cells"] - len(record["failures"])
    title = f"Sweep of {record['scenario']}: {finished} of {record['cells']} cells finished"
    if table.is_empty():
        return Findings(title, ["No cell finished."], [], warnings)
    keys, seeds = dimensions(record), len(record["seeds"])
    leading = leading_tenants(table, keys)
    columns = list(_columns(leading, keys, _told(leading)))
    if not any(column.spread for column in columns):
        columns += (c for c in _columns(leading, keys, measured_in(leading, _RESERVE)) if c.spread)
    moving = sorted((c for c in columns if c.spread), key=_importance)[:_MOST_SENTENCES]
    tabled = (moving or columns[:_MOST_SENTENCES]) if brief else columns
    return Findings(
        title,
        [_sentence(column, keys, seeds) for column in moving]
        or ["No figure differs between the points by more than its noise."],
        [_table(table, tabled, keys, seeds, 40 if brief else 500)],
        warnings,
        record["method"],
    )


def _importance(column: _Column) -> tuple[bool, float]:
    return column.metric is not metrics.THROUGHPUT, -column.spread


def _columns(
    table: pl.DataFrame, keys: Sequence[str], shown: Sequence[Metric]
) -> Iterator[_Column]:
    for metric in shown:
        values = estimates(table, keys, metric)
        for (tenant,), own in values.group_by("tenant", maintain_order=True):
            yield _Column(metric, metric.label_for(tenant), own)


def _sentence(column: _Column, keys: Sequence[str], seeds: int) -> str:
    def at(row: dict[str, Any]) -> str:
        point = ", ".join(
            row[key] if key == "policy" else f"{short[key]}={row[key]}" for key in keys
        )
        few = f", with {row['seeds']} of {seeds} seeds" * (row["seeds"] < seeds)
        return f"{column.metric.form(row['mean'])} ({point}{few})"

    short = short_keys(keys)
    ordered = column.values.drop_nulls("mean").sort("mean", maintain_order=True)
    low, high = ordered.row(0, named=True), ordered.row(-1, named=True)
    cause = f"; {short[max(keys, key=column.effect)]} matters most" if len(keys) > 1 else ""
    return f"{sentence_case(column.label)}: from {at(low)} to {at(high)}{cause}."


def _table(
    table: pl.DataFrame, columns: Sequence[_Column], keys: Sequence[str], seeds: int, most: int
) -> Table:
    finished = table.group_by(keys, maintain_order=True).agg(pl.col("seed").n_unique())
    seeds_by_point = {tuple(point): count for *point, count in finished.rows()}
    points, is_uneven = list(seeds_by_point), min(seeds_by_point.values()) < seeds
    texts = [
        {
            tuple(point): over_seeds(by_seed, column.metric) if by_seed else "-"
            for *point, by_seed in column.values.select(*keys, "by_seed").rows()
        }
        for column in columns
    ]
    rows = [
        [
            *map(str, point),
            *[f"{seeds_by_point[point]} of {seeds}"] * is_uneven,
            *(each.get(point, "-") for each in texts),
        ]
        for point in points[:most]
    ]
    note = seeds_note(seeds)
    if is_uneven:
        note += " Where some seeds failed, the mean of the others may flatter a point."
    if len(points) > most or table["tenant"].n_unique() > MOST_TENANTS:
        note += f" Up to {most} points are shown, and the {MOST_TENANTS} tenants that move most."
        note += " results.csv has all."
    return Table(
        "Points",
        [*short_keys(keys).values(), *["seeds"] * is_uneven, *(column.label for column in columns)],
        rows,
        note,
        text_columns=len(keys),
    )
