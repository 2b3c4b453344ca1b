"""Puts a benchmark's result into the manual, between `<!-- NAME -->` and `<!-- end -->`."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [f"| {' | '.join(map(str, row))} |" for row in (heads, *rows)]
    return "\n".join([lines[0], "|---" * len(heads) + "|", *lines[1:]])


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{os.cpu_count()} CPUs of {model[1] if model else 'an unnamed processor'}"


def store(page: str, name: str, text: str) -> None:
    marked = rf"(?s)(?<=<!-- {name} -->\n).*?(?=<!-- end -->)"
    written, count = re.subn(marked, lambda _: f"{text}\n", (DOCS / page).read_text(), count=1)
    if not count:
        raise ValueError(f"{page} has no place for {name}")
    (DOCS / page).write_text(written)
