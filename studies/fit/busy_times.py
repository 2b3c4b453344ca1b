"""The part of a log in which a service or a forwarder had its highest load.

Tails and drops arise there, so advice for the mean load would miss its targets.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Self

import polars as pl

from ...models.known import Known

_PEAK_QUANTILE, _NEAR_PEAK = 0.95, 0.85
_TELLING_SWING, _CHANCE_DEVIATIONS = 1.25, 3  # of the peak over the mean
_FOLLOWING_LOAD = "offered", "llc_references", "instructions", "llc_misses"  # the closest first


@dataclass(frozen=True)
class _Load:
    """One tenant's, by `time_seconds`, as a `share` of its mean."""

    rows: pl.DataFrame
    steady_swing: float  # that the chance of its arrivals could give

    @classmethod
    def of(cls, own: pl.DataFrame, per_second: float) -> Self | None:
        columns = _FOLLOWING_LOAD if own["mask"].n_unique() == 1 else _FOLLOWING_LOAD[:-1]
        if not (column := next((each for each in columns if own[each].sum() > 0), None)):
            return None
        own = own.drop_nulls(column)
        seconds = pl.col("elapsed_seconds")
        share = pl.col(column) / seconds * seconds.sum() / pl.col(column).sum()
        arrivals = per_second * own.select(seconds.median()).item()
        steady_swing = _TELLING_SWING + _CHANCE_DEVIATIONS / arrivals**0.5
        return cls(own.select("time_seconds", share=share), steady_swing)

    @property
    def peak(self) -> float:
        return self.rows["share"].quantile(_PEAK_QUANTILE) or 0

    def mean_at(self, times_seconds: list[float]) -> float:
        chosen = self.rows.filter(pl.col("time_seconds").is_in(times_seconds))
        return chosen.select(pl.col("share").mean()).item() or 0


@dataclass(frozen=True)
class BusyTimes:
    intervals: pl.DataFrame
    known: Mapping[str, Known]  # with the rates of those times
    cautions: list[str]

    @classmethod
    def of(
        cls, intervals: pl.DataFrame, known: Mapping[str, Known], critical: Collection[str]
    ) -> Self:
        """Those of the tenant whose load swings most, or all times if every load is steady."""
        counted = intervals.filter(~pl.col("warmup"))
        loads = {
            name: load
            for name, each in known.items()
            if (per_second := each.requests_per_second or each.packets_per_second)
            and (load := _Load.of(counted.filter(tenant=name), per_second))
        }
        if not (swinging := [name for name, e in loads.items() if e.peak > e.steady_swing]):
            return cls(intervals, known, [])
        leader = max(swinging, key=lambda name: (name in critical, loads[name].peak))
        busy = loads[leader].rows.filter(pl.col("share") >= _NEAR_PEAK * loads[leader].peak)
        times_seconds = busy["time_seconds"].to_list()
        scales = {name: load.mean_at(times_seconds) for name, load in loads.items()}
        cautions = [
            f"{leader}'s load varies, so the fit is to its busiest times, at "
            f"{scales[leader]:.2g} times its mean."
        ]
        cautions += (
            f"{name} is busiest at other times, for which the advice does not hold."
            for name in swinging
            if loads[name].peak > loads[name].steady_swing * scales[name]
        )
        return cls(
            intervals.filter(pl.col("time_seconds").is_in(times_seconds)),
            {name: _scaled(each, scales.get(name, 1)) for name, each in known.items()},
            cautions,
        )


def _scaled(known: Known, scale: float) -> Known:
    rates = {key: getattr(known, key) for key in ("requests_per_second", "packets_per_second")}
    return known.model_copy(update={key: max(scale * r, 1) for key, r in rates.items() if r})
