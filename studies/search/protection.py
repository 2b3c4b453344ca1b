"""Critical tenants fare no worse under advice than they do now, without anybody asking."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import inf, log1p, sqrt

from ...runs.summary_types import Summary
from ...scenarios import Scenario
from ..results import metrics
from .goals import GoalFigure, Limit, Objective, declared_targets, guessed_latencies
from .occupancy_floors import floor_limits, protected_floors

# What two runs of one allocation can differ by.
_SLOWDOWN_NOISE, _MISS_RATIO_NOISE, DROP_DEVIATIONS = 0.02, 0.02, 3
_SLOWDOWN_NOISE_IN_A_PERIOD = 0.04
_TAIL_NOISE, _NEGLIGIBLE_OF_TARGET = 0.1, 0.05


@dataclass(frozen=True)
class Protection:
    """A limit that the user sets on a tenant's figure takes the place of its protection. One on a
    latency or on drops must then hold in every trial in which it holds now."""

    scenario: Scenario
    objective: Objective

    def limits(self, now: Summary) -> Iterator[Limit]:
        """Against the present allocation's run of the same trial."""
        yield from floor_limits(protected_floors(self.scenario, self.objective), now)
        yield from self._kept_latencies(now)
        yield from self._of_critical(now, _SLOWDOWN_NOISE)
        if ipce := metrics.PRIORITY_IPCE.of(now):
            yield Limit(GoalFigure(metrics.PRIORITY_IPCE), ipce * (1 - _SLOWDOWN_NOISE), False)

    def _of_critical(self, now: Summary, slowdown_noise: float) -> Iterator[Limit]:
        limited = {limit.figure for limit in self.objective.limits}
        for tenant in dict.fromkeys(plan.tenant for plan in self.scenario.timeline.plans):
            if not tenant.critical:
                continue
            name, bounds = tenant.name, {}
            if (slowdown := metrics.SLOWDOWN.of(now, name)) is not None:
                bounds[metrics.SLOWDOWN] = slowdown * (1 + slowdown_noise)
            if (drops := metrics.DROPS.of(now, name)) is not None:
                bounds[metrics.DROPS] = drops + DROP_DEVIATIONS * sqrt(drops)
            elif tenant.does_io and (misses := metrics.MISSES.of(now, name)) is not None:
                # Its workload has no queue to overflow here, and the real one has.
                bounds[metrics.MISSES] = misses + _MISS_RATIO_NOISE
            for metric, bound in bounds.items():
                if (figure := GoalFigure(metric, name)) not in limited:
                    yield Limit(figure, bound, is_upper=True)
            yield from (
                limit
                for limit in self.objective.limits
                if limit.figure.tenant == name
                and (limit.figure.metric.is_latency or limit.figure.metric == metrics.DROPS)
                and limit.slack(now) >= 0
            )

    def _kept_latencies(self, now: Summary) -> Iterator[Limit]:
        """A tenant whose latency is a guess may be just within its target."""
        guessed = guessed_latencies(self.scenario)
        for target in dict.fromkeys(declared_targets(self.scenario)):
            if target.figure in guessed and (seconds := target.figure.of(now)):
                leeway = max(_TAIL_NOISE * seconds, _NEGLIGIBLE_OF_TARGET * target.bound)
                yield replace(target, bound=seconds + leeway)

    def harm(self, run: Summary, now: Summary) -> float:
        """0 if no critical tenant suffers, over the run or in any of its periods."""
        slacks = [limit.slack(run) for limit in self.limits(now)]
        for key, before in now.get("periods", {}).items():
            if after := run.get("periods", {}).get(key):
                limits = self._of_critical(before, _SLOWDOWN_NOISE_IN_A_PERIOD)
                slacks += (
                    each.slack(after) for each in limits if each.figure.of(after) is not None
                )
        return sum(log1p(-slack) if slack > -inf else 1 for slack in slacks if slack < 0)
