"""A service's latencies by formula, and what they say of how many threads it has."""

from itertools import product
from math import inf, log, sqrt

import numpy as np

from ...models.counters import PERCENTILES
from ...models.known import Known
from .observed import Counted

MOST_BUSY_SHARE = 0.9
LATENCY_ERROR = 0.1  # of a logarithm

_VARIATIONS = np.linspace(0, 1, 11).tolist()
_MEANS = np.geomspace(0.05, 1.5, 48).tolist()  # of the shortest known latency
_CLEAR_LEAD = 4  # in squared errors


def latency_cycles(
    mean_cycles: float, variation: float, percentile: float, busy_share: float, threads: int
) -> float:
    """Roughly, with Poisson arrivals, if requests and waits have exponential tails."""
    deviation, slower_share = variation * mean_cycles, 1 - percentile / 100
    busy = min(busy_share, 0.99)
    usual_wait = (mean_cycles + deviation**2 / mean_cycles) / (2 * threads * (1 - busy))
    wait = usual_wait * max(np.log(busy ** sqrt(threads) / slower_share), 0)
    spread = deviation * (-np.log(slower_share) - 1)
    return float(mean_cycles + min(spread, 0) + np.hypot(max(spread, 0), wait))


def likeliest_threads(own: Counted, known: Known) -> int:
    """One for each CPU, unless the latencies clearly show the longer queue of fewer."""
    clock_hz, rate = own.available_cycles / own.cores, known.requests_per_second or 1
    wanted = {PERCENTILES[key]: s * clock_hz for key, s in known.fitted_latencies_seconds.items()}
    if not wanted:
        return own.cores
    means = [own.cycles / rate] if own.cycles > 0 else [n * min(wanted.values()) for n in _MEANS]

    def misfit(threads: int, mean_cycles: float, variation: float) -> float:
        if (busy := mean_cycles * rate / (threads * clock_hz)) > MOST_BUSY_SHARE:
            return inf
        ratios = (
            latency_cycles(mean_cycles, variation, percentile, busy, threads) / cycles
            for percentile, cycles in wanted.items()
        )
        return sum((log(each) / LATENCY_ERROR) ** 2 for each in ratios)

    def cost(threads: int) -> float:
        least = min(misfit(threads, *each) for each in product(means, _VARIATIONS))
        return least + _CLEAR_LEAD * (threads < own.cores)

    return min(range(own.cores, 0, -1), key=cost)
