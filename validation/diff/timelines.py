"""Two runs on one time axis: their figures in common bins, and the allocations in force."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ...studies.reports.run_data import read_all_intervals, read_reasons
from .metrics import Gauge

_MOST_BINS = 40  # so that a real machine's jitter averages out, and a phase does not
_TIME = pl.col("time_seconds")
Floats = NDArray[np.float64]


@dataclass(frozen=True)
class _Stretch:
    start_seconds: float
    settings: dict[str, str]


class _Run:
    def __init__(self, folder: Path, shift_seconds: float) -> None:
        self._folder, self.shift_seconds = folder, shift_seconds
        table = read_all_intervals(folder)
        # On a real machine `elapsed_seconds` is measured, so it does not lead to the last tick.
        ticks = table.group_by(_TIME).agg(pl.col("start_seconds").min()).sort(_TIME)
        ticks = ticks.with_columns(start_seconds=_TIME.shift(fill_value=0))
        self.table = (
            table.drop("start_seconds")
            .join(ticks, "time_seconds", maintain_order="left")
            .with_columns(pl.col("time_seconds", "start_seconds") + shift_seconds)
        )
        self.ends: Floats = ticks["time_seconds"].to_numpy() + shift_seconds
        self.warm_seconds = max(self.table.filter("warmup")["time_seconds"], default=shift_seconds)

    @cached_property
    def _by_tenant(self) -> dict[Any, pl.DataFrame]:
        return self.table.partition_by("tenant", as_dict=True)

    def binned(self, gauge: Gauge, tenant: str | None, edges: Floats) -> Floats:
        """An interval's counts are spread evenly over its time. NaN where there are none."""
        assert gauge.over_time
        rows = self._by_tenant.get((tenant,), self.table.clear())
        rows = rows if tenant else self.table.unique(["socket", "time_seconds"])
        part, whole = gauge.over_time
        rows = rows.select("start_seconds", _TIME, "elapsed_seconds", part=part, whole=whole)
        is_rate = whole.meta.eq(pl.col("elapsed_seconds"))  # sockets share one interval's time
        ticks = rows.drop_nulls().group_by("start_seconds", _TIME)
        summed = ticks.agg(pl.sum("part"), pl.first("whole") if is_rate else pl.sum("whole"))
        if (summed := summed.sort(_TIME)).is_empty():
            return np.full(len(edges) - 1, np.nan)
        times = summed.select("start_seconds", _TIME).to_numpy().ravel()
        parts, wholes = (
            np.diff(np.interp(edges, times, np.repeat([0, *summed[name].cum_sum()], 2)[1:-1]))
            for name in ("part", "whole")
        )
        return np.asarray(parts / np.where(wholes > 1e-9 * wholes.max(), wholes, np.nan))

    def stretches(
        self, left_out: Collection[str], start: float, end: float, bandwidth: pl.Expr
    ) -> list[_Stretch]:
        """CPUs go by their number, since two machines name them differently."""
        inside = (start < _TIME) & (pl.col("start_seconds") < end)
        rows = self.table.filter(inside, ~pl.col("tenant").is_in(list(left_out)))
        rows = rows.with_columns(bandwidth=bandwidth)
        found: list[_Stretch] = []
        for at, group in groupby(rows.iter_rows(named=True), lambda row: row["start_seconds"]):
            settings: dict[str, str] = {}
            for row in group:
                settings |= {
                    f"{row['tenant']}'s mask": row["mask"],
                    f"{row['tenant']}'s bandwidth": row["bandwidth"],
                    f"{row['tenant']}'s CPUs": str(row["cpus"]),
                    f"DDIO's mask on socket {row['socket']}": row["ddio_mask"],
                }
            if not found or found[-1].settings != settings:
                found.append(_Stretch(max(at, start), settings))
        return found

    def reason_at(self, time_seconds: float) -> str | None:
        at = (_TIME + self.shift_seconds - time_seconds).abs() < 1e-9
        return next(iter(read_reasons(self._folder).filter(at, "changed")["reason"]), None)


class Aligned:
    """Over the time that both cover. The second's time 0 is `offset_seconds` into the first."""

    def __init__(self, first: Path, second: Path, offset_seconds: float) -> None:
        self._runs = _Run(first, 0), _Run(second, offset_seconds)
        self.start = max(offset_seconds, 0)
        self.end = min(max(run.ends, default=-np.inf) for run in self._runs)

    @property
    def overlap(self) -> bool:
        return bool(self.end > self._warm_seconds)

    @property
    def _warm_seconds(self) -> float:
        return max(run.warm_seconds for run in self._runs)

    @cached_property
    def _edges(self) -> Floats:
        """After both warm-ups, and no finer than the coarser run's intervals."""
        usual = max(np.median(np.diff([run.shift_seconds, *run.ends])) for run in self._runs)
        bins = np.clip(round((self.end - self._warm_seconds) / usual), 1, _MOST_BINS)
        return np.linspace(self._warm_seconds, self.end, bins + 1)

    def series(self, gauge: Gauge, tenant: str | None) -> dict[str, list[float]]:
        """`time_seconds`, `a` and `b`, in the bins where both were measured."""
        a, b = (run.binned(gauge, tenant, self._edges) for run in self._runs)
        columns = {"time_seconds": (self._edges[1:] + self._edges[:-1]) / 2, "a": a, "b": b}
        return {name: each[np.isfinite(a + b)].tolist() for name, each in columns.items()}

    def decisions(self, left_out: Collection[str]) -> dict[str, Any]:
        """Of every other tenant, and of the jobs."""
        # A stored run may have only percentages, and so say nothing of limits in GB/s.
        has_limits = all(run.table["bandwidth"].count() for run in self._runs)
        bandwidth = pl.col("bandwidth") if has_limits else pl.format("{}%", "bandwidth_percent")
        a, b = (run.stretches(left_out, self.start, self.end, bandwidth) for run in self._runs)
        times = sorted({self.end, *(each.start_seconds for each in (*a, *b))})
        places = (np.searchsorted([s.start_seconds for s in x], times, "right") - 1 for x in (a, b))
        apart_seconds = sum(
            seconds
            for seconds, i, j in zip(np.diff(times), *places, strict=False)
            if not (a and b) or a[i].settings != b[j].settings
        )
        steps = enumerate(zip_longest(*([each.settings for each in x] for x in (a, b))))
        step = next((index for index, (one, other) in steps if one != other), None)
        return {
            "changes": [max(len(each) - 1, 0) for each in (a, b)],
            "share_apart": float(apart_seconds / (self.end - self.start)),
            "first_difference": None if step is None else self._difference(step, a, b),
        }

    def _difference(self, step: int, *sides: list[_Stretch]) -> dict[str, Any]:
        """A side that made no such step still holds its last allocation."""
        held = [each[min(step, len(each) - 1)].settings if each else {} for each in sides]
        names = [name for name in held[0] | held[1] if held[0].get(name) != held[1].get(name)]
        found: dict[str, Any] = {"step": step}
        for label, run, own, settings in zip("ab", self._runs, sides, held, strict=True):
            at = own[step].start_seconds if step < len(own) else None
            found[label] = {
                "time_seconds": at,
                "settings": {name: settings.get(name) for name in names},
                "reason": None if at is None else run.reason_at(at),
            }
        return found
