"""Who held each way when, as rectangles."""

from collections.abc import Collection, Iterator
from typing import Any

import polars as pl

from ....models import WayMask
from ..run_data import is_before_a_gap, stretches

OTHERS = "(another, alone)"
CROWD = "(shared)"
_MOST_STRIPES = 3
_COLUMNS = {
    **{"socket": int, "tenant": str, "mask": str, "low": float, "high": float},
    **{"start_seconds": float, "end_seconds": float, "reason": str},
}

_Stripe = tuple[str, str, float, float]  # whose, its mask, and from which way to which


def ownership(
    intervals: pl.DataFrame, reasons: pl.DataFrame, events: pl.DataFrame, named: Collection[str]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Tenants' rectangles and DDIO's. Those who share a way get a stripe of it each.

    Where not everyone is named, there are no stripes, so that partitions stand out.
    """
    tenants: list[dict[str, Any]] = []
    ddio: list[dict[str, Any]] = []
    known = intervals.drop_nulls("mask").filter(pl.col("cpus").ne_missing(0))
    most = _MOST_STRIPES if known["tenant"].is_in(list(named)).all() else 1
    for (socket,), own in known.group_by("socket", maintain_order=True):
        layouts = _layouts(own, _causes(reasons, events, r"tenants\.[^.]+\.(ways|mask|group) = "))
        tenants += _merged(socket, layouts, [_stripes(each, most) for each in layouts])
        layouts = _layouts(own, _causes(reasons, events, r"(^|; )ddio\b"))
        ddio += _merged(socket, layouts, [_whole("DDIO", each["ddio_mask"]) for each in layouts])
    legend = (
        pl.when(pl.col("tenant").is_in([*named, CROWD])).then("tenant").otherwise(pl.lit(OTHERS))
    )
    return pl.DataFrame(tenants, schema=_COLUMNS).with_columns(legend=legend), pl.DataFrame(
        ddio, schema=_COLUMNS
    )


def _causes(reasons: pl.DataFrame, events: pl.DataFrame, keys: str) -> pl.DataFrame:
    """The policy's changes, and the events that set keys of this pattern."""
    reason = pl.col("reason")
    scripted = events.filter(reason.str.contains(keys)).with_columns(
        reason="an event sets " + reason
    )
    causes = pl.concat([scripted, reasons.filter("changed").select(events.columns)])
    return causes.sort("time_seconds", maintain_order=True)


def _layouts(intervals: pl.DataFrame, reasons: pl.DataFrame) -> list[dict[str, Any]]:
    """One for each change on a socket, with the reasons that were given at that time."""
    by_time = intervals.group_by("start_seconds", maintain_order=True).agg(
        "tenant", "mask", pl.col("ddio_mask", "elapsed_seconds", "time_seconds").first()
    )
    end = pl.col("time_seconds")
    empty = by_time.filter(is_before_a_gap(end)).select(
        start_seconds=end,
        tenant=pl.lit([], pl.List(pl.String)),
        mask=pl.lit([], pl.List(pl.String)),
    )
    end_seconds = by_time["time_seconds"][-1]
    by_time = pl.concat([by_time, empty], how="diagonal").sort("start_seconds")
    same = [pl.col(key).eq_missing(pl.col(key).shift()) for key in ("tenant", "mask", "ddio_mask")]
    given = reasons.group_by(decided=end, maintain_order=True).agg(pl.col("reason").str.join("; "))
    changes = by_time.filter(~pl.all_horizontal(same)).join_asof(
        given, left_on="start_seconds", right_on="decided", strategy="nearest"
    )
    then = (pl.col("decided") - pl.col("start_seconds")).abs() < pl.col("elapsed_seconds") / 2
    reason = pl.when(then).then("reason").otherwise(pl.lit("as the scenario declares"))
    return stretches(changes.with_columns(reason=reason), end_seconds).to_dicts()


def _whole(name: str, written: str | None) -> list[_Stripe]:
    if written is None:
        return []
    mask = WayMask.parse(written)
    return [(name, written, mask.first, mask.last + 1)]


def _stripes(layout: dict[str, Any], most: int) -> list[_Stripe]:
    holders: dict[int, list[tuple[str, str]]] = {}
    for name, mask in zip(layout["tenant"], layout["mask"], strict=True):
        for way in WayMask.parse(mask):
            holders.setdefault(way, []).append((name, mask))
    stripes: list[_Stripe] = []
    for way, sharing in sorted(holders.items()):
        drawn = sharing if len(sharing) <= most else [(CROWD, "")]
        for index, holder in enumerate(drawn):
            low, high = (way + each / len(drawn) for each in (index, index + 1))
            if stripes and stripes[-1][:2] == holder and stripes[-1][3] == low:
                low = stripes.pop()[2]
            stripes.append((*holder, low, high))
    return stripes


def _merged(
    socket: int, layouts: list[dict[str, Any]], stripes: list[list[_Stripe]]
) -> Iterator[dict[str, Any]]:
    """A stripe that stays is one rectangle, with the reason for which it began."""
    lasting: dict[_Stripe, dict[str, Any]] = {}
    for layout, own in zip(layouts, stripes, strict=True):
        yield from (lasting.pop(stripe) for stripe in list(lasting) if stripe not in own)
        for stripe in own:
            begun = dict(zip(_COLUMNS, (socket, *stripe, layout["start_seconds"]), strict=False))
            rectangle = lasting.setdefault(stripe, begun | {"reason": layout["reason"]})
            rectangle["end_seconds"] = layout["end_seconds"]
    yield from lasting.values()
