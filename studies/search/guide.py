"""Allocations that the estimate favours over all of a scenario's alternatives together.

A search that simulates can afford only the scenario as written, and a few hundred steps.
"""

from collections.abc import Sequence
from itertools import starmap

import numpy as np

from ...runs.summary_types import Summary
from ...scenarios import Scenario
from ...scenarios.variants import variant
from ...traces.workloads.profile_fit import Vector
from ..results import metrics
from .cache_curves import has_curve
from .estimate import Estimator, account_of
from .goals import Objective
from .partitions import MOST_UNITS, cheapest
from .space import Candidate, Space

_MOST_ALTERNATIVES = 16
_HARM_WEIGHT, _EXCESS_WEIGHT, _THROUGHPUT_WEIGHT = 10, 3, 0.01  # against a share of the goal


def proposals(
    scenario: Scenario, space: Space, objective: Objective, now: Summary, protects: bool
) -> list[Candidate]:
    """The best within the limits, and bolder ones, since the estimate may misjudge limits and
    queues. None unless some workload has a curve. `now` is a run of the scenario as it stands."""
    written = account_of(scenario)
    applies = "ways" in space.knobs and len(space.units) <= MOST_UNITS
    if not applies or not any(map(has_curve, written.values())):
        return []
    alternatives = scenario.settings.alternatives[:_MOST_ALTERNATIVES]
    accounts = [written, *(account_of(variant(scenario, each)) for each in alternatives)]
    estimator = Estimator(scenario, space, accounts, now)
    bounds = _most_slowdowns(objective, estimator, now)

    def best(excess_weight: float, queue_weight: float) -> Candidate:
        def costs(candidates: Sequence[Candidate]) -> Vector:
            slowdowns, losses, queue_risks = estimator.estimate(candidates)
            excess = np.maximum(slowdowns / bounds - 1, 0).sum(axis=2)
            harms = (losses + queue_weight * queue_risks).max(axis=1)
            total: Vector = _goal_costs(objective, estimator.names, slowdowns).mean(axis=1)
            total += excess_weight * excess.mean(axis=1) + protects * _HARM_WEIGHT * harms
            return total

        return cheapest(space, costs)

    limited, queued = _EXCESS_WEIGHT * bool(np.isfinite(bounds).any()), estimator.has_queues
    found = starmap(best, dict.fromkeys([(limited, queued), (limited, False), (0, False)]))
    return [each for each in dict.fromkeys(found) if each != space.declared]


def _goal_costs(objective: Objective, names: Sequence[str], slowdowns: Vector) -> Vector:
    """In logarithms. Any figure of a tenant is taken to be best where it is least slowed."""
    lost_throughput: Vector = -np.log((1 / slowdowns).sum(axis=2))
    metric = objective.goal.metric
    if metric.per_tenant:
        own = slowdowns[..., np.isin(names, [part.tenant or "" for part in objective.parts])]
        worst = own.max(axis=2)
    elif metric == metrics.UNFAIRNESS:
        worst = slowdowns.max(axis=2) / slowdowns.min(axis=2)
    elif metric == metrics.MEAN_SLOWDOWN:
        worst = slowdowns.mean(axis=2)
    else:
        return lost_throughput
    costs: Vector = np.log(worst) + _THROUGHPUT_WEIGHT * lost_throughput
    return costs


def _most_slowdowns(objective: Objective, estimator: Estimator, now: Summary) -> Vector:
    """By account and tenant. A rate is taken to follow the inverse of the slowdown."""
    bounds = np.full(estimator.slowdowns_now.shape, np.inf)
    for limit in objective.limits:
        metric, value = limit.figure.metric, limit.figure.of(now)
        if not (limit.figure.tenant and value and limit.bound):
            continue
        column = estimator.names.index(limit.figure.tenant)
        if metric == metrics.SLOWDOWN and limit.is_upper:
            most = np.full(len(bounds), limit.bound)
        elif metric in metrics.LATENCIES.values() and limit.is_upper:
            busy_share = estimator.busy_shares[column]
            most = estimator.slowdowns_now[:, column] * _slower_by(limit.bound / value, busy_share)
        elif metric in (metrics.IPC, metrics.RATE) and not limit.is_upper:
            most = estimator.slowdowns_now[:, column] * value / limit.bound
        else:
            continue
        bounds[:, column] = np.minimum(bounds[:, column], most)
    return bounds


def _slower_by(latency_scale: float, busy_share: float) -> float:
    """The factor on a request's time that scales its latency so, since it also waits in a queue."""
    return latency_scale / (1 - busy_share + busy_share * latency_scale)
