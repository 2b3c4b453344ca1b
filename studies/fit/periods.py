"""The parts of a log in which different tenants were at work.

A stand-in for the mean of a program that runs now and then would hold too little for its misses,
and would harm nobody. So each such period is fitted by itself, and advice is tried on all.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from math import nan, sqrt

import polars as pl

from ...models.counters import PERCENTILES
from ...models.known import Known
from ...models.parsing.units import LINE_BYTES
from .busy_times import during, known_at
from .point_rows import seconds_in

_QUIET_SHARE = 0.2  # of a tenant's highest activity; with less, it rests
_LEAST_LINES_PER_SECOND = 1e6  # at its highest, for a tenant that advice could help or harm
_TELLING_TRAFFIC = 0.1  # of everyone's mean; a smaller tenant is averaged, unless it is critical
_SHORTEST_SECONDS = 0.05  # of work and of rest; in less, the caches do not follow
_TELLING_TIME_SHARE = 0.15  # for a period that shows no further tenant at work

_ASLEEP_SHARE, _LEAST_INSTRUCTIONS_PER_SECOND = 0.01, 1e8  # no mask slows a tenant as much


@dataclass(frozen=True)
class Period:
    allocations: Sequence[pl.DataFrame]
    time_share: float = 1
    working: Sequence[str] = ()  # of the tenants that come and go
    resting: Sequence[str] = ()

    @property
    def label(self) -> str:
        """Such as "with etl and without db". It is empty if nobody comes and goes."""
        parts = {"with": self.working, "without": self.resting}
        return " and ".join(f"{word} {', '.join(each)}" for word, each in parts.items() if each)


def with_everyone(
    allocations: Sequence[pl.DataFrame], is_trial: bool
) -> tuple[list[pl.DataFrame], list[str]]:
    """The allocations under which nobody slept throughout, and those who did under the first.

    Another takes the place of the first if it has fewer of those, unless that began a trial.
    """
    rate = pl.col("instructions") / pl.col("elapsed_seconds")
    peaks = [
        dict(each.group_by("tenant").agg(rate.max().fill_null(nan)).rows()) for each in allocations
    ]
    highest = pl.concat(allocations).group_by("tenant", maintain_order=True).agg(rate.max())
    workers = highest.filter(pl.col("instructions") > _LEAST_INSTRUCTIONS_PER_SECOND).rows()
    asleep = [[n for n, most in workers if each.get(n, 0) < _ASLEEP_SHARE * most] for each in peaks]
    usual = asleep[0] if is_trial else min(asleep, key=len)
    return [each for each, own in zip(allocations, asleep, strict=True) if own == usual], usual


def periods_of(
    allocations: Sequence[pl.DataFrame], programs: Collection[str], critical: Collection[str]
) -> list[Period]:
    """The busiest first. Each of the `programs` is at work in one at least."""
    usual = allocations[0].filter("settled")
    limits = _resting_limits(usual, programs, critical)
    if not limits:
        return [Period(allocations)]
    own = pl.concat(allocations).filter(pl.col("tenant").is_in(list(limits)))
    works = _activity(own) > pl.col("tenant").replace_strict(limits, return_dtype=pl.Float64)
    times = own.group_by("time_seconds").agg(working=pl.col("tenant").filter(works).sort())
    periods = []
    for part in times.sort("time_seconds").partition_by("working"):
        working = part["working"][0].to_list()
        if seconds := seconds_in(during(usual, part)):
            rows = [_without_edges(during(each, part), times) for each in allocations]
            resting = [name for name in limits if name not in working]
            periods.append(Period(rows, seconds / seconds_in(usual), working, resting))
    return _telling(periods, critical)


def known_in(period: Period, busiest: Period, known: Mapping[str, Known]) -> dict[str, Known]:
    """Long latencies and drops are put down to the busiest period, as far as it can have them."""
    if (share := busiest.time_share) >= 1:
        return dict(known)
    tails = {key for key, percent in PERCENTILES.items() if 1 - percent / 100 < share}
    if period is busiest:
        unknown = set(PERCENTILES) - tails
    else:
        unknown = tails if period.time_share > 0.5 else set(PERCENTILES)

    def then(whole: Known) -> Known:
        own = whole.model_copy(update=dict.fromkeys(unknown))
        if not 0 < (own.drops_per_second or 0) < share * (own.packets_per_second or 0):
            return own
        if period is busiest:
            return known_at(own, 1, share)
        return own.model_copy(update={"drops_per_second": 0})

    return {name: then(each) for name, each in known.items()}


def _traffic(rows: pl.DataFrame) -> pl.Expr:
    """Lines a second. Masks move references least, and stores that bypass the caches make none."""
    counted = "llc_references" if rows["llc_references"].count() else "llc_misses"
    lines = pl.max_horizontal(counted, pl.col("memory_bytes") / (2 * LINE_BYTES))
    return lines / pl.col("elapsed_seconds")


def _activity(rows: pl.DataFrame) -> pl.Expr:
    """Its traffic at an IPC of 1, so that a tenant does not seem to rest when others slow it."""
    return pl.when(pl.col("ipc") > 0).then(_traffic(rows) / pl.col("ipc")).otherwise(_traffic(rows))


def _resting_limits(
    usual: pl.DataFrame, programs: Collection[str], critical: Collection[str]
) -> dict[str, float]:
    """Of the programs that come and go, and are large enough to matter."""
    rows = usual.with_columns(traffic=_traffic(usual), activity=_activity(usual))
    rows = rows.drop_nulls("traffic")
    everyone = float(rows["traffic"].sum()) / max(rows["time_seconds"].n_unique(), 1)
    limits = {}
    for name in programs:
        own = rows.filter(pl.col("tenant") == name)
        peak = own.select(pl.col("traffic").max()).item() or 0
        telling = 0 if name in critical else _TELLING_TRAFFIC * everyone
        if peak >= max(_LEAST_LINES_PER_SECOND, telling) and (limit := _resting_limit(own)):
            limits[name] = limit
    return limits


def _resting_limit(own: pl.DataFrame) -> float | None:
    """The activity under which a tenant rests. None if it is steady."""
    rests = pl.col("activity") < _QUIET_SHARE * pl.col("activity").max()
    stretches = own.group_by(stretch=rests.rle_id(), rests=rests).agg(pl.sum("elapsed_seconds"))
    longest = stretches.group_by("rests").agg(pl.max("elapsed_seconds"))["elapsed_seconds"]
    if (longest >= _SHORTEST_SECONDS - 1e-9).sum() < 2:
        return None
    # Midway between its two levels, so that noise takes no row across.
    quiet, busy = (own.filter(e).select(pl.median("activity")).item() for e in (rests, ~rests))
    return sqrt(max(quiet, _QUIET_SHARE**2 * busy) * busy)


def _without_edges(rows: pl.DataFrame, times: pl.DataFrame) -> pl.DataFrame:
    """A sample in which a tenant starts or stops mixes two periods. Where there is no other, its
    counts are kept, but not the occupancy at its end."""
    working = pl.col("working")
    is_edge = (working != working.shift(1)) | (working != working.shift(-1))
    inner = during(rows, times.sort("time_seconds").filter(~is_edge.fill_null(value=False)))
    if inner["settled"].any():
        return inner
    return rows.with_columns(llc_occupancy_bytes=pl.lit(None, pl.Float64))


def _telling(periods: Sequence[Period], critical: Collection[str]) -> list[Period]:
    def busy(period: Period) -> tuple[int, int, float]:
        working = period.working
        return sum(name in critical for name in working), len(working), period.time_share

    chosen: list[Period] = []
    for period in sorted(periods, key=busy, reverse=True):
        shown = {name for each in chosen for name in each.working}
        if set(period.working) - shown or period.time_share >= _TELLING_TIME_SHARE:
            chosen.append(period)
    return chosen
