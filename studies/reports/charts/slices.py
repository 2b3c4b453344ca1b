"""What each of the LLC's slices holds, and how often it is asked."""

import altair as alt
import polars as pl

from ....models.parsing.units import MIB
from ....runs.summary_types import Summary
from .chart import WIDTH, Chart, colours, drawn_from


def slice_chart(summary: Summary) -> Chart | None:
    """None for a run that did not count by slice, as on the host."""
    rows = [
        {"socket": socket, "slice": index, **counted}
        for socket, slices in enumerate(summary.get("slices", ()))
        if any(each["occupancy_bytes"] for each in slices)
        for index, counted in enumerate(slices)
    ]
    if not rows:
        return None
    bars = (
        drawn_from("slices")
        .mark_bar()
        .encode(
            x=alt.X(
                "place:N", title="socket and slice", sort=None, axis=alt.Axis(labelOverlap=True)
            )
        )
        .transform_calculate(
            place="datum.socket + '.' + datum.slice", held=f"datum.occupancy_bytes / {MIB}"
        )
    )
    held = bars.encode(y=alt.Y("held:Q", title="held, MiB"))
    asked = bars.transform_fold(["hits", "misses"]).encode(
        y=alt.Y("value:Q", title="lookups", axis=alt.Axis(format="~s")),
        color=alt.Color("key:N", scale=colours(["hits", "misses"]), title=None),
    )
    drawing = alt.vconcat(*(each.properties(width=WIDTH, height=90) for each in (held, asked)))
    drawing = drawing.resolve_scale(color="independent")  # so the legend is by its own panel
    note = "Lines held at the end, and the lookups of cores and devices after the warm-up."
    return Chart("slices", "The LLC's slices", drawing, {"slices": pl.DataFrame(rows)}, note)
