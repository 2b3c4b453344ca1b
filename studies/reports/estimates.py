"""Means over seeds, from a study's tidy table."""

from collections.abc import Sequence

import polars as pl

from ..results import metrics
from ..results.metrics import Metric
from ..results.statistics import stated_ci95

_SHOWN = (
    *(metrics.THROUGHPUT, metrics.UNFAIRNESS, metrics.JOBS_IPCE, metrics.PRIORITY_IPCE),
    *(metrics.JOBS_ON_TARGET, metrics.SLOWDOWN, metrics.IPC, metrics.MISSES, metrics.TAIL),
    *(metrics.ON_TARGET, metrics.DROPS, metrics.DDIO_MISSES, metrics.MEMORY, metrics.LEAKS),
)


def measured_in(table: pl.DataFrame, among: Sequence[Metric] = ()) -> list[Metric]:
    """Those that the table has, and that are not 0 throughout."""
    return [
        metric
        for metric in among or (*_SHOWN, *_targets_percentiles(table))
        if metric.column in table and (table[metric.column].cast(pl.Float64) != 0).any()
    ]


def _targets_percentiles(table: pl.DataFrame) -> list[Metric]:
    """Unusual ones share a column, which has no one name if there are several."""
    given = table["target_percentile"].drop_nulls() if "target_percentile" in table else ()
    tails = [metrics.latency_at(each) for each in sorted({*given} - {99})]
    return [each for each in tails if sum(each.key == other.key for other in tails) == 1]


def estimates(table: pl.DataFrame, by: Sequence[str], metric: Metric) -> pl.DataFrame:
    """`mean`, `by_seed`, `low` and `high`, for each value of `by` and any tenant. The last two
    are the ends of the interval, or the seeds' range where there is none."""
    value = pl.col(metric.column).cast(pl.Float64)
    if metric.per_tenant:
        table = table.filter(value.is_not_null().any().over("tenant"))
    else:
        table = table.unique([*by, "seed"], keep="first", maintain_order=True)
        table = table.with_columns(tenant=pl.lit(None, pl.String))
    grouped = table.group_by(*by, "tenant", maintain_order=True).agg(
        mean=value.mean(), by_seed=value.drop_nulls(), seeds=value.count()
    )
    by_seed = grouped["by_seed"].to_list()
    half_widths = [stated_ci95(values, metric.most) if values else None for values in by_seed]
    mean, ci95, values = pl.col("mean"), pl.col("ci95"), pl.col("by_seed").list
    return grouped.with_columns(ci95=pl.Series(half_widths, dtype=pl.Float64)).with_columns(
        low=pl.coalesce(mean - ci95, values.min()), high=pl.coalesce(mean + ci95, values.max())
    )
