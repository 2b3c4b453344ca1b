"""A study's findings on a terminal: the conclusion, then its tables."""

from rich.text import Text

from ..studies.reports.findings import Findings
from . import figures
from .terminal import console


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
            out.print(f"\n{table.note}", style="dim")
    for line in findings.method:
        out.print(line, style="dim")


def _cell(text: str, is_best: bool) -> Text:
    mean, sign, interval = text.partition(" ± ")
    width, space, unit = interval.partition(" ")
    return Text.assemble(
        (mean, "bold green" if is_best else ""), (sign + width, "dim"), space + unit
    )
