"""Whose LLC lines were displaced by whom."""

from collections.abc import Mapping

import altair as alt
import polars as pl

from ....runs.summary_types import Summary
from .chart import WIDTH, Chart

BY_ANOTHER = pl.col("victim") != pl.col("evictor")
_MOST_NAMES = 16
_CELL_WIDTH = 52
_SCHEMA = {"policy": str, "victim": str, "evictor": str, "lines": float}


def evictions_in(runs: Mapping[str, Summary]) -> pl.DataFrame:
    """`runs` are by policy. The largest come first."""
    rows = [
        (policy, victim, evictor, lines)
        for policy, run in runs.items()
        for victim, tenant in run["tenants"].items()
        for evictor, lines in (tenant.get("llc_lines_evicted_by") or {}).items()
        if lines
    ]
    share = pl.col("lines") / pl.col("lines").sum().over("policy", "victim")
    table = pl.DataFrame(rows, _SCHEMA, orient="row").with_columns(share=share)
    return table.sort("lines", descending=True, maintain_order=True)


def eviction_chart(runs: Mapping[str, Summary]) -> Chart | None:
    """None if nobody evicted another's lines."""
    if (evictions := evictions_in(runs)).filter(BY_ANOTHER).is_empty():
        return None
    leading = {
        side: evictions[side].unique(maintain_order=True).head(_MOST_NAMES).to_list()
        for side in ("victim", "evictor")
    }
    shown = evictions.filter(pl.col(side).is_in(names) for side, names in leading.items())
    cells = alt.Chart().encode(
        x=alt.X("evictor:N", title="evicted by", axis=alt.Axis(labelAngle=-30)),
        y=alt.Y("victim:N", title="lines of"),
        tooltip=["victim:N", "evictor:N", "lines:Q", alt.Tooltip("share:Q", format=".1%")],
    )
    blues = alt.Scale(domain=[0, 1], range=["#f4f8fb", "#6aaed6"])
    grid = alt.layer(
        cells.mark_rect(stroke="white").encode(
            color=alt.Color("share:Q", scale=blues, legend=None)
        ),
        cells.mark_text().encode(text=alt.Text("lines:Q", format=".2~s")),
        data=alt.NamedData("evictions"),
        width=alt.Step(_CELL_WIDTH),
        height=alt.Step(28),
    )
    drawing = grid.facet(
        alt.Facet("policy:N", title=None, sort=list(runs)),
        columns=max(WIDTH // (_CELL_WIDTH * len(leading["evictor"]) + 20), 1),
    ).resolve_axis(x="independent")
    note = "LLC lines, after the warm-up. The shade is the share of all that its row's tenant lost."
    return Chart("evictions", "Who evicted whom", drawing, {"evictions": shown}, note)
