"""Writing tables that people open in spreadsheets."""

from collections.abc import Mapping, Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

import polars as pl

from ...models import InputError
from ...models.output import write_file
from ...runs.summary_types import Record
from .records import read_record

_STARTS_A_FORMULA = r"^(\s*[=+\-@]|[\t\r])"


def table_of(rows: Sequence[Mapping[str, Any]], first_columns: Sequence[str]) -> pl.DataFrame:
    """A column that was never measured is one of missing numbers."""
    if not rows:
        return pl.DataFrame(schema=dict.fromkeys(first_columns, pl.String))
    table = pl.DataFrame(rows, infer_schema_length=None)
    return table.with_columns(pl.col(pl.Null).cast(pl.Float64))


def csv_text(table: pl.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    return table.with_columns(pl.col(pl.String).str.replace(_STARTS_A_FORMULA, "'${1}")).write_csv()


def write_csv(table: pl.DataFrame, file: Path) -> None:
    write_file(file, csv_text(table))


def write_results(table: pl.DataFrame, folder: Path) -> None:
    """A study's one tidy table, as `results.parquet` and `results.csv`."""
    table.write_parquet(parquet := BytesIO())
    write_file(folder / "results.parquet", parquet.getvalue())
    write_csv(table, folder / "results.csv")


def read_study(record: Path) -> tuple[Record, pl.DataFrame]:
    """A study's record, and the table beside it."""
    return read_record(record), read_table(record.with_name("results.parquet"))


def read_table(file: Path) -> pl.DataFrame:
    try:
        return pl.read_parquet(file, glob=False)
    except (OSError, pl.exceptions.PolarsError) as error:
        raise InputError(f"{file} cannot be read: {error}") from None
