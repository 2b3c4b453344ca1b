"""How many of its CPUs each tenant works on."""

from collections.abc import Mapping

import polars as pl

from ...scenarios.from_logs.core_counts import BUSY_QUANTILE, CoreCounts
from ...scenarios.outline import load_outline
from ...scenarios.schema.document import Document
from .declared import Declared


def with_counted_cpus(
    intervals: pl.DataFrame, document: Document, clock_hz: float
) -> tuple[pl.DataFrame, list[str]]:
    """A run gives one CPU to a running tenant that declares none, though it may use many. With
    warnings of those that the machine has no room for."""
    declared = Declared(document)
    open_ones = [
        n for n in filter(declared.has_unknown_cpus, declared) if not declared.resources(n).cores
    ]
    busy = (pl.col("cycles") / pl.col("elapsed_seconds")).fill_nan(None) / clock_hz
    rows = intervals.filter(pl.col("tenant").is_in(open_ones))
    counted = rows.group_by("tenant", maintain_order=True).agg(busy.quantile(BUSY_QUANTILE))
    if not (busy_cores := dict(counted.drop_nulls().rows())):
        return intervals, []
    outline, _ = load_outline(document, document.name, {"policy": "static", "events": []})
    counts = CoreCounts(busy_cores, outline)
    needed = pl.col("tenant").replace_strict(counts.cores, default=None, return_dtype=pl.Int64)
    cpus = pl.when(pl.col("cpus") > 0).then(pl.max_horizontal("cpus", needed)).otherwise("cpus")
    return intervals.with_columns(cpus=cpus), list(counts.warnings())


def on_threads(rows: pl.DataFrame, threads: Mapping[str, int]) -> pl.DataFrame:
    """The other CPUs of those tenants are idle, and so do not count."""
    most = pl.col("tenant").replace_strict(threads, default=None, return_dtype=pl.Int64)
    return rows.with_columns(cpus=pl.min_horizontal("cpus", most))
