"""Whether two studies put their policies, or their settings, in the same order."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...studies.results.statistics import t_quantile
from .metrics import BY_NAME, Gauge

Values = Mapping[str, Sequence[float]]
"""Each contender's figure in each of its runs."""

_TIE_SHARE = 0.2  # of the figure's usual tolerance: 3% of a rate, 0.6 points of a miss ratio
_quantile = cache(t_quantile)


def ranked(gauge: Gauge, a: Values, b: Values) -> dict[str, Any] | None:
    """None if neither side tells any two apart."""
    first, second = _leads(gauge, a), _leads(gauge, b)
    if not (decided := int((first | first.T | second | second.T).sum()) // 2):
        return None
    return {
        "a": _order(gauge, a, first),
        "b": _order(gauge, b, second),
        "pairs": decided,
        "same": int((first & second).sum()),
        "reversed": int((first & second.T).sum()),
    }


def _leads(gauge: Gauge, values: Values) -> NDArray[np.bool_]:
    """Whether each is ahead of each other, by more than both a tie and their 95% intervals."""
    runs = list(values.values())
    costs = np.array([gauge.metric.cost(float(np.mean(each))) for each in runs])
    ties = np.array([gauge.scale(cost) for cost in costs]) * BY_NAME[gauge.name].tolerance
    noise = np.array(
        [_quantile(n) * np.std(r, ddof=1) / n**0.5 if (n := len(r)) > 1 else 0 for r in runs]
    )
    least_gap = np.maximum(_TIE_SHARE * np.maximum.outer(ties, ties), np.hypot.outer(noise, noise))
    leads: NDArray[np.bool_] = -np.subtract.outer(costs, costs) > least_gap
    return leads


def _order(gauge: Gauge, values: Values, leads: NDArray[np.bool_]) -> list[list[str]]:
    """Best first, in tiers whose first member leads none of the others."""
    names = list(values)
    tiers: list[list[int]] = []
    for each in np.argsort([gauge.metric.cost(float(np.mean(v))) for v in values.values()]):
        if not tiers or leads[tiers[-1][0], each]:
            tiers.append([])
        tiers[-1].append(each)
    return [[names[each] for each in tier] for tier in tiers]
