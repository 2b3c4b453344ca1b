"""How well services met their latency targets, and how much use the machine was meanwhile."""

from collections import defaultdict
from collections.abc import Mapping
from math import isfinite, isnan, nan

from ..models import Allocation, Limits, Tenant
from ..models.counters import Latencies, TenantCounters, ratio
from ..models.parsing.units import NS_PER_SECOND
from ..models.sample import Sample, Work


class Usage:
    """It is given the samples after warm-up. EMU needs the peak rate of every tenant.

    Targets are judged by window and not by sample, since a policy cuts a sample whenever it wakes.
    """

    def __init__(
        self,
        tenants: Mapping[str, Tenant],
        limits: Limits,
        clock_hz: float,
        threads: Mapping[str, int | None],
    ) -> None:
        self._tenants, self._threads = tenants, threads
        self._limits, self._clock_hz = limits, clock_hz
        cores = [core for socket in limits.cores for core in socket]
        self._core_by_cpu = {cpu: index for index, core in enumerate(cores) for cpu in core}
        self._cores = len(cores)
        self._seconds = self._cycles = 0.0
        self._sums: defaultdict[str, defaultdict[str, float]] = defaultdict(
            lambda: defaultdict(float)
        )
        self._window: dict[str, tuple[float, TenantCounters]] = {}  # its seconds, and its counts

    def afresh(self) -> "Usage":
        return Usage(self._tenants, self._limits, self._clock_hz, self._threads)

    def add(self, sample: Sample, allocation: Allocation) -> None:
        seconds = sample.elapsed_ns / NS_PER_SECOND
        self._seconds += seconds
        for name, counters in sample.tenants.items():
            self._cycles += counters.cycles
            if name not in self._tenants:
                continue
            cpus = () if name in allocation.paused else allocation.cpus[name]
            done = sample.work.get(name, Work()).operations
            sums = self._sums[name]
            sums["seconds"] += seconds
            sums["core_seconds"] += len({self._core_by_cpu.get(cpu) for cpu in cpus}) * seconds
            sums["cycles"] += counters.cycles
            sums["offered"] += counters.offered
            sums["operations"] += counters.completed if isnan(done) else done
            if earlier := self._window.get(name):
                self._window[name] = earlier[0] + seconds, earlier[1] + counters
            elif self._tenants[name].target_latency_seconds:
                self._window[name] = seconds, counters

    def end_window(self) -> None:
        for name in self._window:
            self._sums[name] |= self._judged(name)
        self._window = {}

    def _judged(self, name: str) -> dict[str, float]:
        """With the open window. Time in which nothing was offered or reported is left out."""
        sums = self._sums[name]
        judged = {key: sums[key] for key in ("judged_seconds", "on_target_seconds")}
        if name in self._window:
            seconds, counters = self._window[name]
            slack = self._tenants[name].slack_of(counters)
            if not isnan(slack) and (counters.offered != 0 or counters.latencies.buckets):
                judged["judged_seconds"] += seconds
                judged["on_target_seconds"] += seconds * (slack >= 0)
        return judged

    def of_tenant(self, name: str, latencies: Latencies) -> dict[str, float]:
        if name not in self._tenants:
            return {}
        tenant, sums = self._tenants[name], self._sums[name]
        figures = {
            "declared_cores": tenant.cores,
            "declared_cpus": len(tenant.cpus[: self._threads.get(name)]),
            "mean_cores": ratio(sums["core_seconds"], sums["seconds"]),
            "busy_cores": ratio(sums["cycles"] / self._clock_hz, sums["seconds"]),
        }
        if tenant.peak_per_second:
            figures["peak_per_second"] = tenant.peak_per_second
        if isfinite(sums["offered"]):
            figures["offered_per_second"] = ratio(sums["offered"], sums["seconds"])
            if tenant.peak_per_second:
                figures["load"] = figures["offered_per_second"] / tenant.peak_per_second
        if tenant.target_latency_seconds:
            figures["target_latency_seconds"] = tenant.target_latency_seconds
            figures["target_percentile"] = tenant.target_percentile
            figures["tail_latency_seconds"] = latencies.percentile(tenant.target_percentile)
            judged = self._judged(name)
            figures["time_on_target"] = ratio(judged["on_target_seconds"], judged["judged_seconds"])
        return figures

    def starved(self) -> list[str]:
        return [n for n, sums in self._sums.items() if sums["seconds"] and not sums["core_seconds"]]

    def of_machine(self) -> dict[str, float]:
        figures = {
            "cpu_utilization": ratio(self._cycles / self._clock_hz, self._cores * self._seconds)
        }
        if any(tenant.peak_per_second for tenant in self._tenants.values()):
            peak_seconds = sum(
                self._sums[name]["operations"] / (tenant.peak_per_second or nan)
                for name, tenant in self._tenants.items()
            )
            figures["emu"] = ratio(peak_seconds, self._seconds)
        return figures
