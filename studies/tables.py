"""Writing tables that people open in spreadsheets."""

from pathlib import Path

import polars as pl

_STARTS_A_FORMULA = r"^(\s*[=+\-@]|[\t\r])"


def csv_text(table: pl.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    return table.with_columns(pl.col(pl.String).str.replace(_STARTS_A_FORMULA, "'${1}")).write_csv()


def write_csv(table: pl.DataFrame, file: Path) -> None:
    file.write_bytes(csv_text(table).encode())


def write_results(table: pl.DataFrame, folder: Path) -> None:
    """A study's one tidy table, as `results.parquet` and `results.csv`."""
    with (folder / "results.parquet").open("wb") as file:
        table.write_parquet(file)
    write_csv(table, folder / "results.csv")


def read_table(file: Path) -> pl.DataFrame:
    return pl.read_parquet(file, glob=False)
