"""Allocations side by side: a bar for each tenant's ways, under a box for DDIO's."""

from collections.abc import Iterator, Mapping

import altair as alt
import polars as pl

from ....models import WayMask
from ....runs.summary_types import Summary
from ..comparison_findings import MOST_TENANTS
from .chart import DDIO_BOX, WIDTH, Chart, colours, drawn_from

_COLUMNS = 4
_SCHEMA = {"allocation": str, "tenant": str, "mask": str, "first_way": int, "ways": int}


def masks_chart(runs: Mapping[str, Summary], title: str) -> Chart | None:
    """Of each run's last masks."""
    rows = [
        (name, tenant, written, WayMask.parse(written).first, WayMask.parse(written).ways)
        for name, run in runs.items()
        for tenant, written in _masks(run)
        if written
    ]
    table = pl.DataFrame(rows, _SCHEMA, orient="row")
    if not (tenants := table["tenant"].drop_nulls().unique(maintain_order=True).to_list()):
        return None
    ways = max(first + count for *_, first, count in rows)
    axis = alt.Axis(
        title="way",
        values=[way + 0.5 for way in range(0, ways, 1 if ways < 13 else 2)],
        labelExpr="floor(datum.value)",
        ticks=False,
        grid=False,
        labelPadding=5,
    )
    base = alt.Chart().encode(
        x=alt.X("first_way:Q", scale=alt.Scale(domain=[0, ways], nice=False), axis=axis), x2="end:Q"
    )
    bars = base.mark_bar().encode(
        y=alt.Y("tenant:N", title=None, scale=alt.Scale(domain=tenants)),
        color=alt.Color("tenant:N", scale=colours(tenants), legend=None),
        tooltip=["tenant:N", "mask:N", "ways:Q"],
    )
    layers = alt.layer(
        bars.transform_filter("isValid(datum.tenant)"),
        base.mark_rect(**DDIO_BOX).transform_filter("!isValid(datum.tenant)"),
        data=drawn_from("masks").data,
        width=(WIDTH - 80) // _COLUMNS,
        height=18 * len(tenants),
    ).transform_calculate(end="datum.first_way + datum.ways")
    drawing = layers.facet(alt.Facet("allocation:N", title=None, sort=list(runs)), columns=_COLUMNS)
    return Chart("masks", title, drawing, {"masks": table}, "The dashed box is DDIO's ways.")


def _masks(run: Summary) -> Iterator[tuple[str | None, str | None]]:
    """DDIO's has no tenant."""
    for name, tenant in list(run["tenants"].items())[:MOST_TENANTS]:
        yield name, tenant["mask"]
    yield None, run["ddio"]["mask"]
