"""The allocation that held during a dry run, whose intervals have only the masks that it would
have set."""

from collections.abc import Mapping
from math import isclose
from typing import Any

import polars as pl

from ...models import InputError
from ...models.limits import BANDWIDTH_STEP_BYTES_PER_SECOND
from ...runs.summary_types import Record
from .declared import Declared


def as_found(intervals: pl.DataFrame, host: Record, declared: Declared) -> pl.DataFrame:
    """`host` is from the summary. Where that says nothing, the first masks are taken."""
    settings = pl.col("mask", "bandwidth_percent", "ddio_mask", "cpus")
    intervals = intervals.with_columns(settings.first().over("tenant"))
    found = {
        name: held
        for name, results in host.get("tenants", {}).items()
        if (held := _limits_of(name, results.get("found_limits"), declared))
    }
    ddio_masks = dict(enumerate(host.get("found_ddio_masks") or ()))

    def replaced(column: str, key: str, values: Mapping[Any, object]) -> pl.Expr:
        kind = intervals.schema[column]
        return pl.col(key).replace_strict(values, default=pl.col(column), return_dtype=kind)

    of_tenants = {
        column: replaced(column, "tenant", {name: held[column] for name, held in found.items()})
        for column in ("mask", "bandwidth_percent")
    }
    return intervals.with_columns(
        **of_tenants, ddio_mask=replaced("ddio_mask", "socket", ddio_masks)
    )


def _limits_of(name: str, found: list[Record] | None, declared: Declared) -> Record | None:
    if not found:
        return None
    if len(found) > 1:  # and its one busy thread may be among the few
        if declared.is_confined(name):
            return None
        masks = ", ".join(f"{each['mask']} at {each['bandwidth_percent']}%" for each in found[:3])
        raise InputError(
            f"the threads of {name} were under different limits, such as {masks}; give it the "
            "`cpus` that it works on, or the `mask` and `bandwidth` of its busy threads, and "
            "count again"
        )
    rate = found[0]["most_bytes_per_second"]
    written = declared.resources(name).most_bytes_per_second
    if not isclose(rate or 0, written or 0, abs_tol=BANDWIDTH_STEP_BYTES_PER_SECOND / 2):
        limit = f"a limit of {rate / 1e9:g}GB/s" if rate else "no limit on its bandwidth"
        raise InputError(f"{name} had {limit}; make its `bandwidth` say so, and count again")
    return found[0]
