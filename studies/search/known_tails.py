"""Holding a fitted service's latencies to the p99 that was measured.

A simulated p99 depends on the seed and on assumed pauses, so every trial has another one under the
present allocation, where the true one is known. Trials should differ only in what a change does.
"""

from dataclasses import dataclass
from typing import Self, cast

from ...runs.summary_types import Summary, TenantSummary, named
from ...scenarios import Scenario
from ..results import metrics


@dataclass(frozen=True)
class KnownTails:
    p99_seconds: dict[str, float]  # under the present allocation, by tenant

    @classmethod
    def of(cls, scenario: Scenario, now: Summary) -> Self:
        """They follow `now`, the scenario's own run, so that a changed load still shows."""
        return cls(
            {
                name: tenant.p99_scale * seconds
                for name, tenant in scenario.settings.tenants.items()
                if tenant.p99_scale and (seconds := metrics.TAIL.of(now, name))
            }
        )

    def applied(self, run: Summary, now: Summary) -> Summary:
        """`now` is the same trial's run under the present allocation."""
        scaled = {
            name: _scaled(run["tenants"][name], simulated_seconds, seconds)
            for name, seconds in self.p99_seconds.items()
            if (simulated_seconds := metrics.TAIL.of(now, name))
        }
        return run | {"tenants": run["tenants"] | scaled}


def _scaled(tenant: TenantSummary, simulated_seconds: float, known_seconds: float) -> TenantSummary:
    """A queue magnifies an error about as much as it lengthens the tail, so a shorter latency has
    less of the error."""
    scale = known_seconds / simulated_seconds
    latencies = {
        metric.key: seconds * scale ** min(seconds / simulated_seconds, 1)
        for metric in metrics.LATENCIES.values()
        if (seconds := named(tenant, metric.key))
    }
    return cast(TenantSummary, tenant | latencies)
