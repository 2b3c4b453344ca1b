"""Means over seeds, from a study's tidy table."""

from collections.abc import Sequence

import polars as pl

from ..results import metrics
from ..results.metrics import Metric
from ..results.statistics import t_quantile

_SHOWN = (
    *(metrics.THROUGHPUT, metrics.UNFAIRNESS, metrics.JOBS_IPCE, metrics.SLOWDOWN, metrics.IPC),
    *(metrics.MISSES, metrics.TAIL, metrics.ON_TARGET, metrics.DROPS, metrics.DDIO_MISSES),
    *(metrics.MEMORY, metrics.LEAKS),
)


def measured_in(table: pl.DataFrame) -> list[Metric]:
    """Those that the table has, and that are not 0 throughout."""
    return [
        metric
        for metric in _SHOWN
        if metric.column in table and (table[metric.column].cast(pl.Float64) != 0).any()
    ]


def estimates(table: pl.DataFrame, by: Sequence[str], metric: Metric) -> pl.DataFrame:
    """`mean`, `ci95`, `low` and `high` over seeds, for each value of `by` and any tenant."""
    value = pl.col(metric.column).cast(pl.Float64)
    if metric.per_tenant:
        table = table.filter(value.is_not_null().any().over("tenant"))
    else:
        table = table.unique([*by, "seed"], keep="first", maintain_order=True)
        table = table.with_columns(tenant=pl.lit(None, pl.String))
    grouped = table.group_by(*by, "tenant", maintain_order=True).agg(
        mean=value.mean(), ci95=value.std() / value.count().sqrt(), seeds=value.count()
    )
    quantiles = {n: t_quantile(n) for n in grouped["seeds"].unique() if n > 1}
    scale = pl.col("seeds").replace_strict(quantiles, default=None, return_dtype=pl.Float64)
    mean, ci95 = pl.col("mean"), pl.col("ci95") * scale
    return grouped.with_columns(ci95, low=(mean - ci95).clip(0), high=mean + ci95)
