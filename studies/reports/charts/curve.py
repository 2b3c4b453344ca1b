"""A curve as a chart, or as a table that a `profile` workload can read."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import altair as alt
import polars as pl

from ...curve import Point
from ...results.tables import write_csv
from .chart import WIDTH, Chart, colours, drawn_from
from .export import save_chart

_PANELS = {"mpki": "LLC misses per 1000 instructions", "ipc": "IPC"}


def save_curves(title: str, curves: Mapping[str, Sequence[Point]], file: Path) -> Path:
    """The suffix chooses a chart's format, which gets the CSV beside it, or is .csv itself.
    Returns the CSV."""
    rows = [{"name": name, **point} for name, points in curves.items() for point in points]
    table = pl.DataFrame(rows, infer_schema_length=None)
    file.parent.mkdir(parents=True, exist_ok=True)
    if file.suffix.lower() == ".csv":
        write_csv(table, file)
        return file
    panels = [
        drawn_from("curve")
        .mark_line(point=True)
        .encode(
            x=alt.X("ways:Q", title="LLC ways", axis=alt.Axis(tickMinStep=1, format="d")),
            y=alt.Y(f"{column}:Q", title=label),
            color=alt.Color("name:N", title=None, scale=colours(curves)),
            tooltip=["name:N", "ways:Q", alt.Tooltip(f"{column}:Q", format=".3f")],
        )
        .properties(width=WIDTH // 2 - 40, height=260)
        for column, label in _PANELS.items()
    ]
    chart = Chart("curve", title, alt.hconcat(*panels), {"curve": table})
    return save_chart(chart, file, in_own_folder=False)[0]
