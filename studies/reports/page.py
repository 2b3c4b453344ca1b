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

import vl_convert

from ..tables import csv_text
from .chart import Chart
from .findings import Table


@dataclass(frozen=True)
class Page:
    """Everything here is plain text, and is escaped when it is written."""

    title: str
    conclusion: Sequence[str] = ()
    warnings: Sequence[str] = ()
    parts: Sequence[Table | Chart] = ()
    method: Sequence[str] = ()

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
    file.write_text(html, encoding="utf-8")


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
        draft = kept.with_suffix(f".{os.getpid()}")
        draft.write_text(bundle, encoding="utf-8")
        draft.replace(kept)
    return bundle


def _each(tag: str, texts: Sequence[str]) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)


def _section(part: Table | Chart) -> str:
    body = _table(part) if isinstance(part, Table) else _figure(part)
    note = f'<p class="note">{escape(part.note)}</p>' if part.note else ""
    return f"<section><h2>{escape(part.title)}</h2>{note}{body}</section>"


def _table(table: Table) -> str:
    def cell(text: str, best: bool) -> str:
        return f"<td><strong>{escape(text)}</strong></td>" if best else f"<td>{escape(text)}</td>"

    rows = "".join(
        f"<tr>{''.join(cell(text, (y, x) in table.best) for x, text in enumerate(row))}</tr>"
        for y, row in enumerate(table.rows)
    )
    head = f"<thead><tr>{_each('th', table.headings)}</tr></thead>"
    return f'<div class="wide"><table>{head}<tbody>{rows}</tbody></table></div>'


def _figure(chart: Chart) -> str:
    files = {chart.name + end: csv_text(table) for end, table in chart.csv_suffixes().items()}
    # With no "<" in it, no name can end the script element.
    data = json.dumps({"spec": chart.spec(), "files": files}).replace("<", "\\u003c")
    return (
        f'<figure id="{escape(chart.name)}"><div class="wide"><div class="chart"></div></div>'
        f'<figcaption></figcaption><script type="application/json">{data}</script></figure>'
    )
