"""Each service's and forwarder's latency percentiles under each policy."""

from collections.abc import Mapping

import altair as alt
import polars as pl

from ....runs.summary_types import Summary
from ...results.metrics import LATENCIES
from .chart import WIDTH, Chart, colours, drawn_from

_MOST_TENANTS = 6
_COLUMNS = 3


def latency_chart(by_policy: Mapping[str, Summary]) -> Chart | None:
    """None if no tenant has a queue. Each has an axis of its own."""
    rows = [
        {
            "tenant": name,
            "policy": policy,
            "percentile": f"p{percent:g}",
            "seconds": seconds,
            "target_seconds": tenant.get("target_latency_seconds"),
        }
        for policy, summary in by_policy.items()
        for name, tenant in summary["tenants"].items()
        for percent, metric in LATENCIES.items()
        if (seconds := metric.of(summary, name))
    ]
    if not rows:
        return None
    values = pl.DataFrame(rows, schema_overrides={"target_seconds": pl.Float64})
    names = values["tenant"].unique(maintain_order=True).head(_MOST_TENANTS).to_list()
    scale, panels = alt.Scale(type="log", nice=False, padding=12), []
    for name in names:
        own = drawn_from("latency").transform_filter(alt.datum.tenant == name)
        lines = own.mark_line(point=True).encode(
            x=alt.X("percentile:O", sort=None, title=None, axis=alt.Axis(labelAngle=0)),
            y=alt.Y("seconds:Q", scale=scale, title="latency, s", axis=alt.Axis(format="~s")),
            color=alt.Color("policy:N", scale=colours(list(by_policy)), title=None),
            tooltip=["policy:N", "percentile:O", alt.Tooltip("seconds:Q", format=".3~s")],
        )
        target = own.transform_filter("isValid(datum.target_seconds)").mark_rule(strokeDash=[5, 4])
        width = WIDTH // min(len(names), _COLUMNS) - 50
        layers = lines, target.encode(y="target_seconds:Q")
        panels.append(alt.layer(*layers, title=name, width=width, height=200))
    note = "Means over the seeds, on a logarithmic axis. A dashed line is the tenant's target."
    drawing = alt.concat(*panels, columns=_COLUMNS)
    return Chart("latency", "Latency by percentile", drawing, {"latency": values}, note)
