"""What a probe found, as a chart."""

from collections.abc import Mapping
from typing import Any

import altair as alt
import polars as pl

from .chart import WIDTH, Chart, colours, drawn_from

_PANELS = {"ipc": ("IPC", "~g"), "ipce": ("IPCE", "~%"), "llc_miss_ratio": ("LLC misses", "~%")}
_LOSSES = {"ipce": "IPCE", "ipc": "IPC"}


def probe_chart(title: str, results: Mapping[str, Any]) -> Chart:
    return (_losses if "sensitivities" in results else _table)(title, results)


def _table(title: str, results: Mapping[str, Any]) -> Chart:
    trials = sorted(results["trials"], key=lambda trial: trial["bandwidth_percent"] or 100)
    rows = [{"bandwidth": f"{each['bandwidth_percent'] or 100}%", **each} for each in trials]
    scale = colours(dict.fromkeys(row["bandwidth"] for row in rows))
    panels = [
        drawn_from("trials")
        .mark_line(point=True)
        .encode(
            x=alt.X("ways:Q", title="LLC ways", axis=alt.Axis(tickMinStep=1, format="d")),
            y=alt.Y(f"{column}:Q", title=label, axis=alt.Axis(format=form)),
            color=alt.Color("bandwidth:N", title="bandwidth limit", scale=scale),
            tooltip=["ways:Q", "bandwidth:N", alt.Tooltip(f"{column}:Q", format=".3f")],
        )
        .properties(width=WIDTH // len(_PANELS) - 50, height=240)
        for column, (label, form) in _PANELS.items()
    ]
    table = pl.DataFrame(rows, infer_schema_length=None)
    return Chart("probe", title, alt.hconcat(*panels), {"trials": table})


def _losses(title: str, results: Mapping[str, Any]) -> Chart:
    rows = [
        {"stressor": kind, "figure": label, "sensitivity": loss[key]}
        for kind, loss in results["sensitivities"].items()
        for key, label in _LOSSES.items()
        if loss
    ]
    bars = (
        drawn_from("sensitivities")
        .mark_bar()
        .encode(
            y=alt.Y("stressor:N", sort=None, title=None),
            yOffset="figure:N",
            x=alt.X("sensitivity:Q", title="share of the baseline lost", axis={"format": "~%"}),
            color=alt.Color("figure:N", title=None, scale=colours(_LOSSES.values())),
            tooltip=["stressor:N", "figure:N", alt.Tooltip("sensitivity:Q", format=".1%")],
        )
        .properties(width=WIDTH - 120)
    )
    absent = [kind for kind, loss in results["sensitivities"].items() if not loss]
    note = f"Not modelled: {', '.join(absent)}." if absent else ""
    return Chart("probe", title, bars, {"sensitivities": pl.DataFrame(rows)}, note)
