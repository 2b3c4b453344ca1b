"""Writing the report of whatever a folder holds."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import polars as pl

from ...models import InputError
from ..execution.result_cache import holds_journal
from .charts.export import check_format, save_chart
from .page import Page, write_page
from .run_page import run_page
from .study_pages import advice_page, comparison_page, mixes_page
from .sweep_page import sweep_page

Pages = Mapping[str, Callable[[Path], Page]]

PAGES: Pages = {
    "summary.json": run_page,
    "comparison.json": comparison_page,
    "sweep.json": sweep_page,
    "mixes.json": mixes_page,
    "advice.json": advice_page,
}
"""By the file that tells what a folder holds."""


def write_report(folder: Path, formats: Iterable[str] = (), pages: Pages = PAGES) -> list[Path]:
    """Writes `report.html`, and each chart under `charts` in each format. Returns those files."""
    formats = list(dict.fromkeys(map(check_format, formats)))
    page, written = _page_of(folder, pages), [folder / "report.html"]
    write_page(page, written[0])
    for chart in page.charts:
        for suffix in formats:
            written.append(folder / "charts" / f"{chart.name}.{suffix}")
            written[-1].parent.mkdir(exist_ok=True)
            save_chart(chart, written[-1])
    return written


def _page_of(folder: Path, pages: Pages) -> Page:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder; give the one that a run or a study wrote")
    for name, page in pages.items():
        if (folder / name).is_file():
            try:
                return page(folder)
            except (KeyError, pl.exceptions.ColumnNotFoundError) as error:
                raise InputError(f"{folder / name} is not as waylab wrote it: no {error}") from None
    if holds_journal(folder):
        raise InputError(f"{folder} holds an unfinished study; repeat its command with this --out")
    raise InputError(f"{folder} holds no results: it has none of {', '.join(pages)}")
