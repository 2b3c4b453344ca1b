"""A run folder as a fit needs it: the machine, who ran on it, and what was counted."""

import json
from collections.abc import Collection, Mapping, Sequence
from copy import copy
from math import isnan
from pathlib import Path
from typing import Any, Self

import polars as pl

from ...models import InputError
from ...models.errors import suggest
from ...models.known import Known
from ...models.platform import Platform
from ...scenarios.schema.document import read_document
from ...scenarios.schema.presets import parse_platform
from ..reports.run_data import read_intervals
from ..search.l2_shares import l2_shares
from .busy_times import BusyTimes
from .declared import Declared
from .observed import Point
from .periods import Period, known_in, periods_of, with_everyone
from .platform_changes import with_counted_clock
from .point_changes import (
    at_one_load,
    under_rate_limits,
    with_known_packets,
    with_l2_shares,
    with_least_activity,
    with_packets_passed,
    without_leftovers,
)
from .point_rows import by_allocation, points_of, with_idle_rows
from .queueing import likeliest_threads
from .replay import Replay
from .threads import on_threads, with_counted_cpus
from .warmup import usual_warmup_ms
from .wiring import wirings_of

MOST_TENANTS = 64


class Source:
    """Its workloads are not looked at, other than for whether they do I/O, unless they are kept."""

    def __init__(
        self, folder: Path, keep: Collection[str] = (), known: Mapping[str, Known] | None = None
    ) -> None:
        """It is of the busiest of the log's periods."""
        if not (file := folder / "scenario.yaml").is_file():
            raise InputError(
                f"{folder} is no run folder: it has no scenario.yaml. `waylab import` makes one "
                "from counter logs"
            )
        self.name, self.document = folder.resolve().name, read_document(file, str(file))
        self.declared, summary = Declared(self.document), _summary_in(folder)
        self.is_simulated = summary.get("backend") == "sim"
        self.platform = parse_platform(self.document, self.document.tree.get("platform"), ())
        self.cautions: list[str] = []
        intervals = self._read_intervals(folder, keep)
        if summary.get("host", {}).get("dry_run"):
            intervals = self._as_declared(intervals)
        intervals = with_counted_cpus(intervals, self.declared, self.platform.clock_hz)
        self.threads = {n: t for n in self.declared if (t := self.declared.resources(n).threads)}
        self._take_counted_clock(on_threads(intervals, self.threads))
        names = intervals["tenant"].unique(maintain_order=True).to_list()
        fitted = [name for name in names if name not in keep]
        intervals = with_idle_rows(intervals, fitted)
        self.known = self._known(fitted, known or {})
        self.known |= self._with_counted_packets(intervals)
        is_trial = self.declared.policy_name == "trial"
        allocations = by_allocation(_with_counts(intervals, keep), is_trial)
        if not allocations:
            raise _lack_of_counts(folder)
        allocations, self.asleep = with_everyone(allocations, is_trial)
        critical = list(filter(self.is_critical, names))
        busy = BusyTimes.of(allocations, self.known, critical, self.platform.llc.inclusive)
        self.cautions += busy.cautions
        unloaded = [name for name in fitted if not self.known[name].arrivals_per_second]
        self._periods = periods_of(busy.allocations, unloaded, critical)
        self._folder, self._busy_known, self._log_cautions = folder, busy.known, self.cautions
        self.kept = {name: self.declared[name]["workload"] for name in keep}
        self.blames_switches = True  # for an overload, and not the forwarders behind them
        self.duel_is_open = False  # so that another rule may have held under other allocations
        self.cpu_counts = dict(allocations[0].group_by("tenant").agg(pl.max("cpus")).rows())
        self._take_period(self._periods[0])
        self._take_likeliest_threads()

    @property
    def main(self) -> Point:
        return self.points[0]

    @property
    def is_busiest(self) -> bool:
        return self.period is self._periods[0]

    def other_periods(self) -> list[Self]:
        others = [copy(self) for _ in self._periods[1:]]
        for other, period in zip(others, self._periods[1:], strict=True):
            other._take_period(period)
        return others

    def on(self, platform: Platform) -> Self:
        other = copy(self)
        other.platform, other.cautions = platform, list(self.cautions)
        return other

    def after(self, warmup_ms: int) -> Self:
        other = self.on(self.platform)
        other.warmup_ms = warmup_ms
        return other

    def is_critical(self, name: str) -> bool:
        declared = self.declared[name]
        serves = name in self.known and self.known[name].requests_per_second
        usual = "critical" if serves or declared.get("target_latency") else None
        return (declared.get("priority") or usual) not in (None, "best-effort")

    def listed_cpus(self, name: str) -> list[int]:
        """Empty if it only has a number of `cores`, or had another number of CPUs in the log."""
        cpus = list(self.declared.resources(name).cpus or ())
        return cpus if len(cpus) == self.cpu_counts[name] else []

    def replay(self) -> Replay:
        return Replay(self.points, self.warmup_ms, self.platform.limits().way_bytes)

    def blaming_guests(self) -> list[Self]:
        """Itself with the other cause for drops behind a switch, if there are any."""
        other = self.on(self.platform)
        other.blames_switches = False
        return [other] * any(self.main.tenants[name].is_overloaded for name in self.switches)

    def _take_likeliest_threads(self) -> None:
        for name in (each for each in self.services if each not in self.threads):
            own = self.main.tenants[name]
            if own.cores > 1:
                self.threads[name] = threads = likeliest_threads(own, self.known[name])
                self._log_cautions.append(
                    f"{name} is taken to serve its requests on {threads} of its {own.cores} CPUs. "
                    "Its latencies depend on that, so give its `threads`."
                )
                self._take_period(self.period)

    def _take_period(self, period: Period) -> None:
        self.period, self.cautions = period, list(self._log_cautions)
        working = [on_threads(each, self.threads) for each in period.allocations]
        self.points = self._points_in(working, self.kept, self._folder)
        self.left_out = [name for name in self.declared if name not in self.main.tenants]
        rate_limits = self._rate_limits()
        self.points = [under_rate_limits(each, rate_limits) for each in self.points]
        cpus = {
            name: self.listed_cpus(name)[: own.cores] for name, own in self.main.tenants.items()
        }
        shares = l2_shares(cpus, self.platform)
        self.points = [with_l2_shares(each, shares) for each in self.points]
        then = known_in(period, self._periods[0], self._busy_known)
        self.known = {name: each for name, each in then.items() if name in self.main.tenants}
        self.points[0] = with_known_packets(self.main, self.known)
        self.services = [name for name, each in self.known.items() if each.requests_per_second]
        self._wire_devices()
        self.points = at_one_load(self.points, self.services)
        others = *self.devices, *self.services, *self.kept
        self.programs = [name for name in self.main.tenants if name not in others]
        self.points = [with_least_activity(each, self.programs) for each in self.points]
        self.warmup_ms = usual_warmup_ms(self.main, self.platform)

    def _wire_devices(self) -> None:
        """`devices` are the pollers, with the switches that they or kept tenants go through."""
        tenants = self.main.tenants
        with_io = list(filter(self.declared.does_io, tenants))
        switches = list(filter(self._is_switch, tenants))
        self.wirings = wirings_of(self.main, self.known, with_io, switches)
        via = {name: each.switch for name, each in self.wirings.items()}
        via |= {name: each.get("via") for name, each in self.kept.items()}
        self.switches = [name for name in self.known if name in via.values()]
        pollers = {*self.wirings, *self.switches}.difference(self.services)
        self.devices = [name for name in tenants if name in pollers]
        for switch in self.switches:
            own = [name for name, each in via.items() if each == switch]
            self.points[0] = with_packets_passed(self.main, own, switch)

    def _with_counted_packets(self, intervals: pl.DataFrame) -> dict[str, Known]:
        """Of the critical pollers whose rate is not given, but is in the run."""
        rates = pl.col("offered").sum() / pl.col("elapsed_seconds").sum()
        counted = intervals.filter(~pl.col("warmup")).drop_nulls("offered").group_by("tenant")
        return {
            name: known.model_copy(update={"packets_per_second": rate})
            for name, rate in counted.agg(rates).rows()
            if (known := self.known.get(name)) and rate >= 1
            if not (known.arrivals_per_second or self._is_switch(name))
            if self.declared.does_io(name) and self.is_critical(name)
        }

    def _is_switch(self, name: str) -> bool:
        """One whose own packets are known is fitted as a forwarder."""
        has_packets = name in self.known and self.known[name].has_packets
        return self.declared.is_switch(name) and not has_packets

    def _rate_limits(self) -> dict[tuple[str, ...], float]:
        """Bytes a second, by the tenants that share them."""
        sharers: dict[tuple[str, int, float], list[str]] = {}
        for name, own in self.main.tenants.items():
            if rate := self.declared.resources(name).most_bytes_per_second:
                group = self.declared[name].get("group") or name
                sharers.setdefault((group, own.socket, rate), []).append(name)
        return {tuple(names): rate for (_, _, rate), names in sharers.items()}

    def _read_intervals(self, folder: Path, keep: Collection[str]) -> pl.DataFrame:
        intervals = read_intervals(folder)
        names = intervals["tenant"].unique(maintain_order=True).to_list()
        if any(name not in self.declared for name in names):
            raise InputError(f"{folder} is a run of jobs; a fit needs tenants that stay")
        if len(names) > MOST_TENANTS:
            raise InputError(f"{folder} has {len(names)} tenants; a fit takes up to {MOST_TENANTS}")
        for name in keep:
            if name not in names:
                raise InputError(f"--keep {name}: there is no such tenant; {suggest(name, names)}")
            if not self.declared[name].get("workload"):
                raise InputError(f"--keep {name}: the run's scenario gives it no workload")
        return intervals

    def _take_counted_clock(self, intervals: pl.DataFrame) -> None:
        written_hz = self.platform.clock_hz
        self.platform = with_counted_clock(self.platform, intervals)
        if (clock_hz := self.platform.clock_hz) != written_hz:
            self.cautions.append(
                f"The cores ran at {clock_hz / 1e9:g} GHz, so that clock is taken."
            )

    def _points_in(
        self,
        allocations: Sequence[pl.DataFrame],
        keep: Collection[str],
        folder: Path,
    ) -> list[Point]:
        points, run_seconds = points_of(allocations, self.platform.clock_hz)
        points = [point for point in points if _is_complete(point, keep)]
        if not points:
            raise _lack_of_counts(folder)
        if (covered := sum(each.seconds for each in points) / run_seconds) < 0.9:
            self.cautions.append(f"The allocations that were used cover {covered:.0%} of the run.")
        way_bytes = self.platform.limits().way_bytes
        return [points[0], *(without_leftovers(each, way_bytes) for each in points[1:])]

    def _as_declared(self, intervals: pl.DataFrame) -> pl.DataFrame:
        """A dry run records the masks that it would have set, which never held."""
        self.cautions.append(
            "A dry run sets no mask, so its first ones are taken for those that the machine had."
        )
        settings = pl.col("mask", "bandwidth_percent", "ddio_mask", "cpus")
        return intervals.with_columns(settings.first().over("tenant"))

    def _known(self, names: Collection[str], given: Mapping[str, Known]) -> dict[str, Known]:
        for name in given.keys() - self.declared.keys():
            raise InputError(f"--known: there is no tenant {name}; {suggest(name, self.declared)}")
        declared = {
            name: self.document.parse(
                Known, self.declared[name].get("known") or {}, ("tenants", name, "known")
            )
            for name in names
        }
        return {n: given[n].with_sizes_of(e) if n in given else e for n, e in declared.items()}


def _summary_in(folder: Path) -> dict[str, Any]:
    file = folder / "summary.json"
    try:
        return dict(json.loads(file.read_bytes())) if file.exists() else {}
    except ValueError as error:
        raise InputError(f"{file} cannot be read: {error}") from None


def _with_counts(intervals: pl.DataFrame, keep: Collection[str]) -> pl.DataFrame:
    """The rows of the tenants that ran, and whose misses were counted."""
    ran = (pl.col("instructions") > 0) | (pl.col("ipc") > 0)
    counted = intervals.drop_nulls("llc_misses").filter(ran & ~pl.col("warmup"))
    return intervals.filter(pl.col("tenant").is_in([*counted["tenant"].unique(), *keep]))


def _lack_of_counts(folder: Path) -> InputError:
    return InputError(
        f"{folder}: a fit needs tenants' LLC misses, and their instructions or IPC, after the "
        "warm-up; this run has none"
    )


def _is_complete(point: Point, keep: Collection[str]) -> bool:
    fitted = (each for name, each in point.tenants.items() if name not in keep)
    has_counts = not any(isnan(each.misses + each.instructions) for each in fitted)
    return has_counts and all(name in point.tenants for name in keep)
