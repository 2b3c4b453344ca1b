"""A goal and its limits in terms of slowdowns, which are all that the estimate gives."""

from collections.abc import Iterator, Sequence

import numpy as np

from ...runs.summary_types import Summary, named
from ...traces.workloads.profile_fit import Vector
from ..results import metrics
from .goals import Limit, Objective

_THROUGHPUT_WEIGHT = 0.01  # against a share of the goal
_MOST_BUSY_SHARE = 0.95  # a full queue's latency would follow no formula
_NEAR_LATENCY = 0.2  # in logarithms; a run that is further from the limit counts for less


def goal_costs(objective: Objective, names: Sequence[str], slowdowns: Vector) -> Vector:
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


def most_slowdowns(
    objective: Objective,
    names: Sequence[str],
    slowdowns_now: Vector,
    runs: Sequence[Summary],
    margin: float,
) -> Vector:
    """By account and tenant, within the limits. `margin` is a share of a latency, and less of the
    steadier figures. `runs` begin with the present one. A rate is inverse to the slowdown."""
    bounds = np.full(slowdowns_now.shape, np.inf)
    for limit in objective.limits:
        metric, value = limit.figure.metric, limit.figure.of(runs[0])
        if not (limit.figure.tenant and value and limit.bound):
            continue
        column = names.index(limit.figure.tenant)
        if metric == metrics.SLOWDOWN and limit.is_upper:
            most = np.full(len(bounds), limit.bound - margin * max(limit.bound - 1, 0))
        elif metric.is_latency and limit.is_upper:
            weights, factors = np.array(list(_at_latency_limit(limit, runs, margin))).T
            most = slowdowns_now[:, column] * np.exp(np.average(np.log(factors), weights=weights))
        elif metric in (metrics.IPC, metrics.RATE) and not limit.is_upper:
            most = slowdowns_now[:, column] * value / limit.bound * (1 - margin / 3)
        else:
            continue
        bounds[:, column] = np.minimum(bounds[:, column], most)
    return bounds


def _at_latency_limit(
    limit: Limit, runs: Sequence[Summary], margin: float
) -> Iterator[tuple[float, float]]:
    """From each run, a weight and the factor on the present slowdown that would reach the limit.

    A request also waits in a queue, so its latency grows faster than its own time.
    """
    name = limit.figure.tenant or ""
    slowdown_now = metrics.SLOWDOWN.of(runs[0], name) or 1
    for run in runs:
        if seconds := limit.figure.of(run):
            scale, busy_share = (1 - margin) * limit.bound / seconds, _busy_share(run, name)
            slower = (metrics.SLOWDOWN.of(run, name) or 1) / slowdown_now
            weight = 1 / (1 + (np.log(scale) / _NEAR_LATENCY) ** 4)
            yield weight, slower * scale / (1 - busy_share + busy_share * scale)


def _busy_share(run: Summary, name: str) -> float:
    own = run["tenants"][name]
    cores = max(named(own, "declared_cpus") or 1, 1)
    busy_share = (named(own, "busy_seconds") or 0) / run["measured_seconds"] / cores
    return min(busy_share, _MOST_BUSY_SHARE)
