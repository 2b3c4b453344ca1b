"""One period of a run as a fit needs it: a point for each allocation, and what each tenant is."""

from collections.abc import Collection, Mapping, Sequence
from copy import copy
from math import isnan
from pathlib import Path
from typing import Self

import polars as pl

from ...models.known import Known
from ...models.platform import Platform
from .busy_times import BusyTimes
from .logged_run import LoggedRun, lack_of_counts
from .observed import Point
from .periods import Period, known_in, periods_of
from .point_changes import (
    at_one_load,
    on_cpus,
    under_rate_limits,
    with_known_packets,
    with_least_activity,
    with_packets_passed,
    with_prefetches,
    without_leftovers,
)
from .point_rows import points_of
from .queueing import likeliest_threads
from .replay import Replay
from .threads import on_threads
from .warmup import usual_warmup_ms
from .wiring import wirings_of


class Source(LoggedRun):
    """Its workloads are not looked at, other than for whether they do I/O, unless they are kept."""

    def __init__(
        self, folder: Path, keep: Collection[str] = (), known: Mapping[str, Known] | None = None
    ) -> None:
        """It is of the busiest of the log's periods."""
        super().__init__(folder, keep, known or {})
        critical = list(filter(self.is_critical, self.declared))
        busy = BusyTimes.of(self.allocations, self.known, critical, self.platform.llc.inclusive)
        self.cautions += busy.cautions
        unloaded = [name for name, each in self.known.items() if not each.arrivals_per_second]
        self._periods = periods_of(busy.allocations, unloaded, critical)
        self._folder, self._busy_known, self._log_cautions = folder, busy.known, self.cautions
        self.kept = {name: self.declared[name]["workload"] for name in keep}
        self.blames_switches = True  # for an overload, and not the forwarders behind them
        self.duel_is_open = False  # so that another rule may have held under other allocations
        self._take_period(self._periods[0])
        self._take_likeliest_threads()

    @property
    def main(self) -> Point:
        return self.points[0]

    @property
    def is_busiest(self) -> bool:
        return self.period is self._periods[0]

    @property
    def has_throttle(self) -> bool:
        return any(c.bandwidth_percent < 100 for p in self.points for c in p.tenants.values())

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

    def replay(self) -> Replay:
        return Replay(self.points, self.warmup_ms, self.platform.limits().way_bytes)

    def blaming_guests(self) -> list[Self]:
        """Itself with the other cause for drops behind a switch, if there are any."""
        other = self.on(self.platform)
        other.blames_switches = False
        return [other] * any(self.main.tenants[name].is_overloaded for name in self.switches)

    def blaming_prefetches(self) -> list[Self]:
        """Itself with the other cause for traffic that misses do not explain, if there is any."""
        if not (names := [n for n in self.programs if self.main.tenants[n].uncached_lines]):
            return []
        other = self.on(self.platform)
        other.points = [with_prefetches(each, self.programs) for each in self.points]
        other.cautions += (
            f"{name}'s memory traffic is taken for prefetches, and added to its misses."
            for name in names
        )
        return [other]

    def _take_likeliest_threads(self) -> None:
        """A thread that moves between CPUs is counted on each."""
        found = {
            name: likeliest_threads(own, self.known[name])
            for name in self.services
            if (own := self.main.tenants[name]).cores > 1
            if not self.declared.resources(name).threads
        }
        self.threads |= found
        self._log_cautions += (
            f"{name} is taken to serve its requests on {threads} of its {self.cpu_counts[name]} "
            "CPUs. Its latencies depend on that, so give its `threads`."
            for name, threads in found.items()
        )
        if found:
            self._take_period(self.period)

    def _take_period(self, period: Period) -> None:
        self.period, self.cautions = period, list(self._log_cautions)
        working = [on_threads(each, self.threads) for each in period.allocations]
        self.points = self._points_in(working)
        self.left_out = [name for name in self.declared if name not in self.main.tenants]
        rate_limits = self._rate_limits()
        self.points = [under_rate_limits(each, rate_limits) for each in self.points]
        cpus = {
            name: self.listed_cpus(name)[: own.cores] for name, own in self.main.tenants.items()
        }
        self.points = [on_cpus(each, cpus, self.platform) for each in self.points]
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

    def _rate_limits(self) -> dict[tuple[str, ...], float]:
        """Bytes a second, by the tenants that share them."""
        sharers: dict[tuple[str, int, float], list[str]] = {}
        for name, own in self.main.tenants.items():
            if rate := self.declared.resources(name).most_bytes_per_second:
                group = self.declared[name].get("group") or name
                sharers.setdefault((group, own.socket, rate), []).append(name)
        return {tuple(names): rate for (_, _, rate), names in sharers.items()}

    def _points_in(self, allocations: Sequence[pl.DataFrame]) -> list[Point]:
        points, run_seconds = points_of(allocations, self.platform.clock_hz)
        points = [point for point in points if _is_complete(point, self.kept)]
        if not points:
            raise lack_of_counts(self._folder)
        if (covered := sum(each.seconds for each in points) / run_seconds) < 0.9:
            self.cautions.append(f"The allocations that were used cover {covered:.0%} of the run.")
        way_bytes = self.platform.limits().way_bytes
        return [points[0], *(without_leftovers(each, way_bytes) for each in points[1:])]


def _is_complete(point: Point, keep: Collection[str]) -> bool:
    fitted = (each for name, each in point.tenants.items() if name not in keep)
    has_counts = not any(isnan(each.misses + each.instructions) for each in fitted)
    return has_counts and all(name in point.tenants for name in keep)
