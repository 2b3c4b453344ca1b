"""Reading a run folder, finished or not, and thinning it to what a chart can show."""

import os
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from typing import Any

import polars as pl
import yaml

from ...models import Duration, InputError
from ...runs.intervals import COLUMNS
from ..results.tables import read_table

MOST_POINTS = 300
_LEAST_COVERED_SHARE = 0.2  # of the time since the last interval; with less, rows are missing
_CHUNK_BYTES = 2**24
_DECISION_COLUMNS = {"time_seconds": float, "state": str, "reason": str, "changed": bool}


def read_intervals(folder: Path) -> pl.DataFrame:
    """The rows of tenants."""
    return read_all_intervals(folder).drop_nulls("tenant")


def read_all_intervals(folder: Path) -> pl.DataFrame:
    """With `start_seconds`, and with null for whatever was not measured."""
    if (finished := folder / "intervals.parquet").exists():
        table = pl.concat([pl.DataFrame(schema=COLUMNS), read_table(finished)], how="diagonal")
    else:
        table = _read_lines(folder / "intervals.jsonl", COLUMNS)
    start = (pl.col("time_seconds") - pl.col("elapsed_seconds")).round(9)
    return table.fill_nan(None).with_columns(start_seconds=start)


def read_reasons(folder: Path) -> pl.DataFrame:
    """Each decision's time, state, reason and whether it changed anything."""
    if not (file := folder / "decisions.jsonl").exists():
        return pl.DataFrame(schema=_DECISION_COLUMNS)
    return _read_lines(file, _DECISION_COLUMNS).with_columns(pl.col("state").forward_fill())


def read_events(folder: Path) -> pl.DataFrame:
    """What the scenario changed, and when."""
    rows = []
    try:
        for event in read_written_scenario(folder).get("events") or ():
            changes = "; ".join(f"{key} = {value}" for key, value in event["set"].items())
            rows.append((Duration(event["at"]).seconds, changes))
    except (AttributeError, TypeError) as error:
        raise InputError(f"{folder / 'scenario.yaml'} cannot be read: {error}") from None
    return pl.DataFrame(rows, {"time_seconds": float, "reason": str}, orient="row")


def read_written_scenario(folder: Path) -> Any:
    """With every value as text. Empty if it is missing, or is private to another user."""
    if not os.access(file := folder / "scenario.yaml", os.R_OK):
        return {}
    try:
        return yaml.load(file.read_bytes(), yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise InputError(f"{file} cannot be read: {error}") from None


def _read_lines(file: Path, columns: Mapping[str, type]) -> pl.DataFrame:
    """The torn last line of a killed run is left out."""
    parts = [pl.DataFrame(schema=columns)]
    try:
        with file.open("rb") as source:
            while lines := source.readlines(_CHUNK_BYTES):
                if whole := b"".join(line for line in lines if line.endswith(b"\n")):
                    parts.append(pl.read_ndjson(BytesIO(whole), schema=pl.Schema(columns)))
    except (OSError, pl.exceptions.PolarsError) as error:
        raise InputError(f"{file} cannot be read: {error}") from None
    return pl.concat(parts)


def bucket_of(times: pl.Expr, among: pl.Series) -> pl.Expr:
    """Times are pooled only if there are too many to draw."""
    if among.n_unique() <= MOST_POINTS:
        return times
    return (times / times.max() * MOST_POINTS).ceil()


def stretches(changes: pl.DataFrame, end_seconds: float) -> pl.DataFrame:
    """Adds `end_seconds` to rows that each hold from `start_seconds` until the next.

    Of too many, those in force at evenly spaced instants stand for the others.
    """
    start = pl.col("start_seconds")
    if changes.height > MOST_POINTS:
        step_seconds = end_seconds / MOST_POINTS
        changes = changes.with_columns((start / step_seconds).ceil() * step_seconds)
        changes = changes.unique("start_seconds", keep="last", maintain_order=True)
    return changes.with_columns(end_seconds=start.shift(-1, fill_value=end_seconds))


def as_scheduled(intervals: pl.DataFrame) -> pl.DataFrame:
    """Each starts where the one before ended, since a real machine is read with jitter."""
    end, start = pl.col("time_seconds"), pl.col("start_seconds")
    ends = intervals.select(end.unique().sort()).with_columns(earlier=end.shift(fill_value=0))
    follows = end - start > _LEAST_COVERED_SHARE * (end - pl.col("earlier"))
    joined = intervals.join(ends, on="time_seconds", maintain_order="left")
    return joined.with_columns(
        start_seconds=pl.when(follows).then("earlier").otherwise(start)
    ).drop("earlier")


def is_before_a_gap(end_seconds: pl.Expr) -> pl.Expr:
    """Of scheduled rows in order of time, whether the next starts later than this one ends."""
    return (pl.col("start_seconds").shift(-1) > end_seconds).fill_null(False)
