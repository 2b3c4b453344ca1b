"""Allocations side by side: a bar for each tenant's ways, under a box for DDIO's."""

from collections.abc import Iterator, Mapping

import altair as alt
import polars as pl

from ....models import WayMask
from ....models.mask import widest_run
from ....runs.summary_types import Summary
from ..comparison_findings import MOST_TENANTS
from .chart import DDIO_BOX, WIDTH, Chart, colours, drawn_from

_COLUMNS = 4
_SCHEMA = {"allocation": str, "tenant": str, "mask": str, "first_way": int, "ways": int}


def masks_chart(runs: Mapping[str, Summary], title: str) -> Chart | None:
    """Of each run's last masks."""
    sockets = {own["socket"] for run in runs.values() for own in run["tenants"].values()} - {None}
    rows = [
        (f"{name}, socket {socket}" if len(sockets) > 1 else name, tenant, written, *part)
        for name, run in runs.items()
        for socket, tenant, written in _masks(run)
        if written
        for part in _contiguous_parts(WayMask.parse(written))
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
    order = table["allocation"].unique(maintain_order=True).to_list()
    drawing = layers.facet(alt.Facet("allocation:N", title=None, sort=order), columns=_COLUMNS)
    note = "The dashed box is DDIO's ways. A tenant that left or was paused has its last mask."
    return Chart("masks", title, drawing, {"masks": table}, note)


def _masks(run: Summary) -> Iterator[tuple[int, str | None, str | None]]:
    """Each with its socket and its tenant. DDIO's has no tenant."""
    tenants = list(run["tenants"].items())[:MOST_TENANTS]
    for socket, counted in enumerate(run["sockets"]):
        if own := [(socket, name, e["mask"]) for name, e in tenants if e["socket"] == socket]:
            yield from own
            yield socket, None, counted["ddio"]["mask"]


def _contiguous_parts(mask: WayMask) -> Iterator[tuple[int, int]]:
    while mask:
        part = widest_run(mask)
        yield part.first, part.ways
        mask -= part
