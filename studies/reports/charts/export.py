"""Saving one chart for a paper, with its numbers beside it."""

from pathlib import Path

import vl_convert

from ....models import InputError
from ...results.tables import write_csv
from ..page import Page, write_page
from .chart import Chart

FORMATS = "pdf", "png", "svg", "html"
_PNG_SCALE = 3


def check_format(name: str) -> str:
    """Takes `pdf` or `.PDF`, and returns `pdf`."""
    if (chosen := name.lower().removeprefix(".")) not in FORMATS:
        raise InputError(f"charts cannot be saved as {name!r}; allowed: {', '.join(FORMATS)}")
    return chosen


def save_chart(chart: Chart, file: Path) -> None:
    """The file's suffix chooses the format. `curve.pdf` gets a `curve.csv`."""
    match check_format(file.suffix):
        case "pdf":
            file.write_bytes(vl_convert.vegalite_to_pdf(chart.spec()))
        case "png":
            file.write_bytes(vl_convert.vegalite_to_png(chart.spec(), scale=_PNG_SCALE))
        case "svg":
            file.write_text(vl_convert.vegalite_to_svg(chart.spec()), encoding="utf-8")
        case "html":
            write_page(Page(chart.title, parts=[chart]), file)
    for suffix, table in chart.csv_suffixes().items():
        write_csv(table, file.with_name(file.stem + suffix))
