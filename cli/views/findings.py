"""A study's findings on a terminal: the conclusion, then its tables."""

from collections.abc import Callable
from pathlib import Path

import polars as pl
from rich.text import Text

from ...runs.summary_types import Record
from ...studies.reports.findings import Findings
from ...studies.results.tables import read_study
from ..terminal import CommandRun, console, print_json
from . import figures


def show_study(
    job: CommandRun, file: Path, findings: Callable[[Record, pl.DataFrame], Findings], as_json: bool
) -> None:
    """From the record that it has written, and the table beside that."""
    record, table = read_study(file)
    job.warn(record["warnings"])
    if as_json:
        print_json(record | {"rows": table.to_dicts()})
    else:
        show_findings(findings(record, table))


def show_findings(findings: Findings, titled: bool = False) -> None:
    out = console()
    out.print(findings.title, style="bold")
    for sentence in findings.conclusion:
        out.print(sentence, soft_wrap=True)
    for table in findings.tables:
        drawn = figures.table(*table.headings)
        for y, row in enumerate(table.rows):
            drawn.add_row(*(_cell(text, (y, x) in table.best) for x, text in enumerate(row)))
        out.print(f"\n{table.title}" if titled else "", style="bold")
        out.print(drawn)
        if table.note:
            out.print(f"\n{table.note}", style="dim", soft_wrap=True)
    for line in findings.method:
        out.print(line, style="dim")
    for listing in findings.listings:
        out.print(f"\n{listing.title}", style="bold")
        if listing.note:
            out.print(listing.note, style="dim", soft_wrap=True)
        out.print(listing.text, end="", soft_wrap=True)


def _cell(text: str, is_best: bool) -> Text:
    mean, sign, interval = text.partition(" ± ")
    width, space, unit = interval.partition(" ")
    return Text.assemble(
        (mean, "bold green" if is_best else ""), (sign + width, "dim"), space + unit
    )
