"""Saving one chart for a paper, with its numbers beside it."""

from pathlib import Path

import vl_convert

from ....models import InputError
from ....models.output import write_beside, write_file
from ...results.tables import csv_text, write_csv
from ..page import Page, write_page
from .chart import Chart

FORMATS = "pdf", "png", "svg", "html"
_PNG_SCALE = 3


def check_format(name: str) -> str:
    """Takes `pdf` or `.PDF`, and returns `pdf`."""
    if (chosen := name.lower().removeprefix(".")) not in FORMATS:
        raise InputError(f"charts cannot be saved as {name!r}; allowed: {', '.join(FORMATS)}")
    return chosen


def save_chart(chart: Chart, file: Path, in_own_folder: bool = True) -> list[Path]:
    """The file's suffix chooses the format. `curve.pdf` gets a `curve.csv`, which outside waylab's
    own folders replaces nothing. Returns the tables."""
    match check_format(file.suffix):
        case "pdf":
            write_file(file, vl_convert.vegalite_to_pdf(chart.spec()))
        case "png":
            write_file(file, vl_convert.vegalite_to_png(chart.spec(), scale=_PNG_SCALE))
        case "svg":
            write_file(file, vl_convert.vegalite_to_svg(chart.spec()))
        case "html":
            write_page(Page(chart.title, parts=[chart]), file)
    tables = []
    for suffix, table in chart.csv_suffixes().items():
        tables.append(file.with_name(file.stem + suffix))
        if in_own_folder:
            write_csv(table, tables[-1])
        else:
            tables[-1] = write_beside(tables[-1], csv_text(table).encode())
    return tables
