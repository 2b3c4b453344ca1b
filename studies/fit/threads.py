"""How many of its CPUs each tenant works on."""

from collections.abc import Mapping

import polars as pl

from ...scenarios.from_logs.core_counts import BUSY_QUANTILE, MOST_CYCLES_ERROR
from .declared import Declared


def with_counted_cpus(intervals: pl.DataFrame, declared: Declared, clock_hz: float) -> pl.DataFrame:
    """A run gives one CPU to a running tenant that declares none, though it may use many."""
    open_ones = [
        n for n in filter(declared.has_unknown_cpus, declared) if not declared.resources(n).cores
    ]
    busy = (pl.col("cycles") / pl.col("elapsed_seconds")).fill_nan(None) / clock_hz
    needed = (busy.quantile(BUSY_QUANTILE).over("tenant") / MOST_CYCLES_ERROR).ceil().cast(pl.Int64)
    is_open = pl.col("tenant").is_in(open_ones) & (pl.col("cpus") > 0)
    cpus = pl.when(is_open).then(pl.max_horizontal("cpus", needed)).otherwise("cpus")
    return intervals.with_columns(cpus=cpus)


def on_threads(rows: pl.DataFrame, threads: Mapping[str, int]) -> pl.DataFrame:
    """The other CPUs of those tenants are idle, and so do not count."""
    most = pl.col("tenant").replace_strict(threads, default=None, return_dtype=pl.Int64)
    return rows.with_columns(cpus=pl.min_horizontal("cpus", most))
