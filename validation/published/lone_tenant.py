"""One tenant over ways and bandwidth limits, as several of the thesis's experiments run it."""

from collections.abc import Callable
from math import inf

from ...runs.summary_types import TenantSummary
from .experiment import Lab, Overrides
from .figure import between, percent_more

WAYS = 12
VANISHED_MISS_RATIO = 0.001
_NOTICEABLE_PERCENT = 5
HURT, UNHURT = between(low=_NOTICEABLE_PERCENT), between(high=_NOTICEABLE_PERCENT)

Measure = Callable[[int, int], TenantSummary]
"""A tenant's summary, by its ways and its bandwidth in percent."""


def alone(lab: Lab, scenario: str, tenant: str, keys: Overrides) -> Measure:
    def measure(ways: int, bandwidth_percent: int) -> TenantSummary:
        portion = {
            f"tenants.{tenant}.ways": ways,
            f"tenants.{tenant}.bandwidth": f"{bandwidth_percent}%",
        }
        return lab.run(scenario, {**keys, **portion})["tenants"][tenant]

    return measure


def buffer_alone(lab: Lab, pages: str) -> Measure:
    """The page-size scenario's buffer, without the other two."""
    tenant = {"pages": pages, "workload": {"kind": "random", "size": "6MiB", "writes": 1}}
    return alone(lab, "page-size", "buffer", {"tenants": {"buffer": tenant}})


def knee(measure: Measure) -> float:
    """The fewest ways in which its misses vanish."""
    ratios = ((ways, measure(ways, 100)["llc_miss_ratio"]) for ways in range(1, WAYS + 1))
    return next((ways for ways, ratio in ratios if ratio < VANISHED_MISS_RATIO), inf)


def lost_percent(measure: Measure, ways: int, bandwidth_percent: int) -> float:
    """Of its IPC, to a bandwidth limit."""
    return -percent_more(measure(ways, bandwidth_percent)["ipc"], measure(ways, 100)["ipc"])
