"""The part of a log in which a service or a forwarder had its highest load.

Tails and drops arise there, so advice for the mean load would miss its targets.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf, sqrt
from typing import Self

import polars as pl

from ...models.counters import PERCENTILES
from ...models.known import Known
from .observed import OVERLOADED_DROP_SHARE
from .wiring import written_lines

_PEAK_SHARE = 0.03  # of the requests or packets, which come at the peak or above it
_TROUGH_QUANTILE, _NEAR_PEAK = 0.05, 0.85
_LEAST_ACTIVITY = 0.7  # at the busiest times, as a share of a tenant's mean
_TELLING_MISSES = 0.1  # of everyone's; a smaller tenant may rest then, unless it is critical
_TELLING_SWING, _CHANCE_DEVIATIONS = 0.3, 5  # from trough to peak, as a share of the mean
_CAPPED_SWING = 0.15
_NEARLY_ALL = 1.25  # a socket's writes over one forwarder's
_FOLLOWING_LOAD = "offered", "llc_references", "instructions", "llc_misses"  # the closest first


@dataclass(frozen=True)
class _Load:
    """One tenant's, by `time_seconds`, as a `share` of its mean."""

    rows: pl.DataFrame
    steady_swing: float  # that the chance of its arrivals could give

    @classmethod
    def of(cls, own: pl.DataFrame, known: Known, is_inclusive: bool) -> Self | None:
        """A counter that masks move is compared only with itself under the same allocation."""
        own = _with_packets(own, known)
        counted = [each for each in _FOLLOWING_LOAD if own[each].sum() > 0]
        moved = _moved_by_masks(known, is_inclusive) if own["setting"].n_unique() > 1 else set()
        if not (column := min(counted, key=moved.__contains__, default=None)):
            return None
        own = own.drop_nulls(column)
        seconds = pl.col("elapsed_seconds")
        share = pl.col(column) / seconds * seconds.sum() / pl.col(column).sum()
        steady_swing = _steady_swing(known, own.select(seconds.median()).item())
        if column not in moved:
            return cls(own.select("time_seconds", share=share), steady_swing)
        shares = own.filter("settled").with_columns(share=share.over("setting").fill_nan(0))
        usual = cls(shares.filter(pl.col("setting") == pl.col("setting").first()), steady_swing)
        return cls(shares, steady_swing) if usual.swings else usual

    @property
    def peak(self) -> float:
        shares = self.rows["share"].sort(descending=True)
        reached = shares.filter(shares.cum_sum() >= _PEAK_SHARE * float(shares.sum()))
        return float(reached[0]) if len(reached) else 0

    @property
    def swings(self) -> bool:
        return self.peak - (self.rows["share"].quantile(_TROUGH_QUANTILE) or 0) > self.steady_swing

    @property
    def mean(self) -> float:
        return self.rows.select(pl.col("share").mean()).item() or 0

    def during(self, others: pl.DataFrame) -> Self:
        return replace(self, rows=during(self.rows, others))


@dataclass(frozen=True)
class BusyTimes:
    allocations: Sequence[pl.DataFrame]
    known: Mapping[str, Known]  # with the rates of those times
    cautions: list[str]

    @classmethod
    def of(
        cls,
        allocations: Sequence[pl.DataFrame],
        known: Mapping[str, Known],
        critical: Collection[str],
        is_inclusive: bool,
    ) -> Self:
        """Those of the tenant whose load swings most, or all times if every load is steady.

        The peak is that under the first allocation, and the others count only at that load.
        """
        counted = pl.concat(allocations)
        loads = {
            name: load
            for (name,), own in counted.partition_by("tenant", as_dict=True).items()
            if (load := _Load.of(own, known.get(name, Known()), is_inclusive))
        }
        serving = [name for name in loads if name in known and known[name].arrivals_per_second]
        if not (swinging := [name for name in serving if loads[name].swings]):
            return cls(allocations, known, [])
        leader = max(swinging, key=lambda name: (name in critical, loads[name].peak))
        near_peak = pl.col("share") / loads[leader].during(allocations[0]).peak
        busy = loads[leader].rows.filter(near_peak.is_between(_NEAR_PEAK, 1 / _NEAR_PEAK))
        usual, *others = (during(each, busy) for each in allocations)
        scales = {name: load.during(usual).mean for name, load in loads.items()}
        resting = [
            name
            for name in _large_or(critical, counted)
            if name in loads
            and scales[name] < _LEAST_ACTIVITY * loads[name].during(allocations[0]).mean
        ]
        # The fit would know nothing of such a tenant, and advice could give it any ways.
        if resting or not usual["settled"].any():
            caution = (
                f"{', '.join(resting) or leader} is busy at other times than {leader}'s peak, so "
                "the fit is to the means, and its latencies and drops do not hold for that peak."
            )
            return cls(allocations, known, [caution])
        cautions = [
            f"{leader}'s load varies, so the fit is to its busiest times, at "
            f"{scales[leader]:.2g} times its mean."
        ]
        cautions += (
            f"{name} is busiest at other times, for which the advice does not hold."
            for name in swinging
            if loads[name].peak - scales[name] > loads[name].steady_swing
        )
        time_share = usual["time_seconds"].n_unique() / allocations[0]["time_seconds"].n_unique()
        then = {
            name: known_at(each, scales.get(name, 1), time_share if name in swinging else 1)
            for name, each in known.items()
        }
        return cls([usual, *others], then, cautions)


def _steady_swing(known: Known, sample_seconds: float) -> float:
    """An overloaded forwarder's counters stop short of its peak, so less counts for it."""
    per_second = known.arrivals_per_second or inf
    is_capped = (known.drops_per_second or 0) >= OVERLOADED_DROP_SHARE * per_second
    by_chance = _CHANCE_DEVIATIONS / sqrt(per_second * sample_seconds)
    return (_CAPPED_SWING if is_capped else _TELLING_SWING) + by_chance


def _moved_by_masks(known: Known, is_inclusive: bool) -> set[str]:
    """An inclusive LLC takes the lines that it evicts from L2 too, which adds references. Only a
    service runs as many instructions at every speed."""
    moved = {"llc_misses", *["llc_references"] * is_inclusive}
    return moved if known.requests_per_second else moved | {"instructions"}


def _with_packets(own: pl.DataFrame, known: Known) -> pl.DataFrame:
    """DDIO's writes stand for them, if it has nearly all of those. A forwarder's references follow
    its load less closely, since fuller bursts make fewer for each packet."""
    if not (known.packets_per_second and known.packet_bytes):
        return own
    writes = pl.col("ddio_write_hits") + pl.col("ddio_write_misses")
    per_second = own.select(writes.sum() / pl.col("elapsed_seconds").sum()).item()
    most = _NEARLY_ALL * known.packets_per_second * written_lines(known.packet_bytes)
    return own.with_columns(offered=pl.coalesce("offered", writes)) if per_second < most else own


def _large_or(critical: Collection[str], rows: pl.DataFrame) -> list[str]:
    misses = pl.col("llc_misses")
    is_large = misses.sum().over("tenant") > _TELLING_MISSES * misses.sum()
    return sorted({*critical, *rows.filter(is_large)["tenant"]})


def during(rows: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
    return rows.join(others, "time_seconds", "semi", maintain_order="left")


def known_at(known: Known, scale: float, time_share: float) -> Known:
    """Counters follow only the packets that were handled. Drops come at the busiest times, and a
    forwarder's percentile says nothing of those if they have too few packets to reach it."""
    then: dict[str, float | None] = {}
    drops = known.drops_per_second or 0
    if requests := known.requests_per_second:
        then["requests_per_second"] = max(scale * requests, 1)
    if packets := known.packets_per_second:
        then["packets_per_second"] = max(scale * (packets - drops), 1) + drops / time_share
        then |= {key: None for key, each in PERCENTILES.items() if 1 - each / 100 >= time_share}
    if drops:
        then["drops_per_second"] = drops / time_share
    return known.model_copy(update=then)
