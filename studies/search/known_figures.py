"""Holding a fitted tenant's latencies and drops, and the memory traffic, to what was measured.

Simulated ones depend on the seed and on assumed timing, so every trial has others under the present
allocation, where the true ones are known. Trials should differ only in what a change does.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from math import inf, isclose, sqrt
from typing import Self, cast

from ...models.counters import PERCENTILES, PercentileName
from ...models.known import Known
from ...runs.summary_types import Summary, TenantSummary, named
from ...scenarios import Scenario
from ..results import metrics
from .protection import DROP_DEVIATIONS

_SAME_RATE = 0.03
_MOST_SCALE = 2


@dataclass(frozen=True)
class KnownFigures:
    """Under the present allocation, by tenant."""

    latencies_seconds: dict[str, dict[float, float]]  # then by percentile
    drops: dict[str, float]
    traffic_scale: float = 1  # of the machine

    @classmethod
    def of(cls, scenario: Scenario, now: Summary) -> Self:
        """`now` is the scenario's own run. Latencies follow it, so that a changed load still shows.
        Drops count only at the rate at which they were seen."""
        tenants = scenario.settings.tenants.items()
        return cls(
            {n: _latencies(n, t.latency_scales, now) for n, t in tenants if t.latency_scales},
            {
                name: (tenant.known.drops_per_second or 0) * now["measured_seconds"]
                for name, tenant in tenants
                if tenant.known and _has_drops_for(tenant.known, name, now)
            },
            scenario.settings.traffic_scale,
        )

    def applied(self, run: Summary, now: Summary) -> Summary:
        """`now` is the same trial's run under the present allocation."""
        tenants = dict(run["tenants"])
        for name, known in self.latencies_seconds.items():
            tenants[name] = _with_latencies(tenants[name], now["tenants"][name], known)
        for name, drops in self.drops.items():
            tenants[name] = _with_drops(tenants[name], now["tenants"][name], drops)
        result = run | {"tenants": tenants, "memory_bytes_per_second": self._traffic(run, now)}
        if periods := run.get("periods"):
            result["periods"] = {key: self._without_known(each) for key, each in periods.items()}
        return result

    def _without_known(self, period: Summary) -> Summary:
        """What was measured is of the whole run, so it cannot correct a period."""
        corrected = self.latencies_seconds.keys() | self.drops.keys()
        tenants = {
            name: TenantSummary(slowdown=each.get("slowdown")) if name in corrected else each
            for name, each in period["tenants"].items()
        }
        traffic = period["memory_bytes_per_second"] if self.traffic_scale == 1 else None
        return period | {"tenants": tenants, "memory_bytes_per_second": traffic}

    def _traffic(self, run: Summary, now: Summary) -> float | None:
        """What the stand-ins lack may come from elsewhere, so no allocation lessens it."""
        if (simulated := run["memory_bytes_per_second"]) is None:
            return None
        lacking = max(self.traffic_scale - 1, 0) * (now["memory_bytes_per_second"] or 0)
        return min(self.traffic_scale, 1) * simulated + lacking


def _latencies(
    name: str, scales: Mapping[PercentileName, float], now: Summary
) -> dict[float, float]:
    return {
        percent: scales[key] * seconds
        for key, percent in PERCENTILES.items()
        if key in scales and (seconds := metrics.LATENCIES[percent].of(now, name))
    }


def _has_drops_for(known: Known, name: str, now: Summary) -> bool:
    offered = (now["tenants"][name].get("offered") or 0) / now["measured_seconds"]
    is_same_rate = isclose(offered, known.packets_per_second or 0, rel_tol=_SAME_RATE)
    return known.drops_per_second is not None and is_same_rate


def _with_latencies(
    tenant: TenantSummary, now: TenantSummary, known_seconds: Mapping[float, float]
) -> TenantSummary:
    """Each follows the nearest known percentile. A queue magnifies an error about as much as it
    lengthens the tail, so a shorter latency has less of the error. What is far beyond the simulated
    latency, such as the time on the wire, stays as it is."""
    latencies, higher_seconds = {}, inf
    percentiles = sorted({*metrics.LATENCIES, tenant.get("target_percentile") or 99}, reverse=True)
    for percent in percentiles if known_seconds else ():
        metric = metrics.latency_at(percent)
        _, nearest = min((abs(each - percent), each) for each in known_seconds)
        simulated_seconds = named(now, metrics.LATENCIES[nearest].key)
        if simulated_seconds and (seconds := named(tenant, metric.key)):
            scale = min(known_seconds[nearest] / simulated_seconds, _MOST_SCALE)
            beyond = known_seconds[nearest] - scale * simulated_seconds
            scaled = seconds * scale ** min(seconds / simulated_seconds, 1) + beyond
            latencies[metric.key] = higher_seconds = min(scaled, higher_seconds)
    if "tail_latency_seconds" in tenant and metrics.tail_of(tenant).key in latencies:
        latencies["tail_latency_seconds"] = latencies[metrics.tail_of(tenant).key]
    return cast(TenantSummary, tenant | latencies)


def _with_drops(tenant: TenantSummary, now: TenantSummary, known_drops: float) -> TenantSummary:
    """The known drops go only as far as simulated ones do. Any beyond chance come on top."""
    drops, before = tenant.get("drops") or 0, now.get("drops") or 0
    is_explained = before > known_drops / 2
    left_share = min(drops / before, 1) if is_explained else 1
    added = max(drops - before - DROP_DEVIATIONS * sqrt(before), 0)
    return cast(TenantSummary, tenant | {"drops": round(left_share * known_drops + added)})
