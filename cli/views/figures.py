"""Figures for people to read on a terminal."""

from rich import box
from rich.table import Table

from ...runs.figures import (
    Format,
    count,
    gigabytes,
    heading,
    method,
    percent,
    seconds,
    shown,
    two_places,
)

__all__ = [
    "Format",
    "count",
    "gigabytes",
    "heading",
    "method",
    "percent",
    "seconds",
    "shown",
    "table",
    "two_places",
]


def table(first: str, *others: str) -> Table:
    made = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    made.add_column(first, overflow="fold")
    for title in others:
        made.add_column(title, justify="right", overflow="fold")
    return made
