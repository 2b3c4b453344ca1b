"""One HTML file that needs no network: a conclusion, then tables and charts."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from html import escape
from importlib.metadata import version
from pathlib import Path
from string import Template
from typing import Self

import vl_convert

from ...models.output import write_file
from ..results.tables import csv_text
from .charts.chart import Chart
from .findings import Findings, Listing, Table


@dataclass(frozen=True)
class Page:
    """Everything here is plain text, and is escaped when it is written."""

    title: str
    conclusion: Sequence[str] = ()
    warnings: Sequence[str] = ()
    parts: Sequence[Table | Listing | Chart] = ()
    method: Sequence[str] = ()

    @classmethod
    def of(cls, findings: Findings, charts: Sequence[Chart], charts_first: bool = False) -> Self:
        first, then = (charts, findings.tables) if charts_first else (findings.tables, charts)
        parts: list[Table | Listing | Chart] = [*first, *then, *findings.listings]
        return cls(findings.title, findings.conclusion, findings.warnings, parts, findings.method)

    @property
    def charts(self) -> list[Chart]:
        return [part for part in self.parts if isinstance(part, Chart)]


def write_page(page: Page, file: Path) -> None:
    html = Template(_asset("page.html")).substitute(
        title=escape(page.title),
        conclusion=_each("p", page.conclusion),
        warnings=_each("li", page.warnings),
        parts="\n".join(map(_section, page.parts)),
        method=_each("p", page.method),
        style=_asset("page.css"),
        vega=_vega(),
        script=_asset("page.js"),
    )
    write_file(file, html)


def _asset(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def _vega() -> str:
    """Vega as one script. Bundling it takes seconds, so it is kept in the user's cache."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "waylab")
    kept = cache / f"vega-{version('vl-convert-python')}.js"
    with suppress(OSError):
        return kept.read_text(encoding="utf-8")
    bundle = vl_convert.javascript_bundle()  # type: ignore[call-arg]
    with suppress(OSError):
        cache.mkdir(parents=True, exist_ok=True)
        write_file(kept, bundle)
    return bundle


def _each(tag: str, texts: Sequence[str]) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)


def _section(part: Table | Listing | Chart) -> str:
    if isinstance(part, Listing):
        body = f"<pre>{escape(part.text)}</pre>"
    else:
        body = _table(part) if isinstance(part, Table) else _figure(part)
    note = f'<p class="note">{escape(part.note)}</p>' if part.note else ""
    narrow = ' class="narrow"' if isinstance(part, Chart) and part.is_narrow else ""
    return f"<section{narrow}><h2>{escape(part.title)}</h2>{note}{body}</section>"


def _table(table: Table) -> str:
    def cell(tag: str, text: str, y: int, x: int) -> str:
        inner = f"<strong>{escape(text)}</strong>" if (y, x) in table.best else escape(text)
        return f'<{tag} class="{"text" if x < table.text_columns else "figure"}">{inner}</{tag}>'

    def row(tag: str, texts: Sequence[str], y: int) -> str:
        return f"<tr>{''.join(cell(tag, text, y, x) for x, text in enumerate(texts))}</tr>"

    head = row("th", table.headings, -1)
    rows = "".join(row("td", texts, y) for y, texts in enumerate(table.rows))
    return f'<div class="wide"><table><thead>{head}</thead><tbody>{rows}</tbody></table></div>'


def _figure(chart: Chart) -> str:
    files = {end: csv_text(table) for end, table in chart.csv_suffixes().items()}
    # With no "<" in it, no name can end the script element.
    data = json.dumps({"spec": chart.spec(), "files": files}).replace("<", "\\u003c")
    return (
        f'<figure id="{escape(chart.name)}"><div class="wide"><div class="chart"></div></div>'
        f'<figcaption>Save:</figcaption><script type="application/json">{data}</script></figure>'
    )
