"""The LLC occupancy that advice must leave to a critical tenant whose workload is a stand-in.

A real tenant also depends on lines that its counters do not show: those of its page tables, and in
an inclusive LLC those that it hits in L2. Its stand-in may lack them, and so lose nothing
where the tenant would.
"""

from collections.abc import Iterator
from typing import TypeVar

from ...models.parsing.units import KIB
from ...runs.summary_types import Summary
from ...scenarios import Scenario
from ...traces.workloads.profile_fit import Vector
from ..results import metrics
from .goals import GoalFigure, Limit, Objective

Floors = dict[str, float]
"""By tenant, as a share of what it holds now."""

_Bytes = TypeVar("_Bytes", float, Vector)
_NOISE_SHARE, _NOISE_BYTES = 0.1, 16 * KIB


def declared_floors(scenario: Scenario) -> Floors:
    tenants = scenario.settings.tenants.items()
    return {name: share for name, each in tenants if (share := each.least_occupancy_share)}


def protected_floors(scenario: Scenario, objective: Objective) -> Floors:
    """A limit that the user sets on a tenant's slowdown takes the place of its floor."""
    critical = {plan.tenant.name for plan in scenario.timeline.plans if plan.tenant.critical}
    limited = {limit.figure for limit in objective.limits}
    return {
        name: share
        for name, share in declared_floors(scenario).items()
        if name in critical and GoalFigure(metrics.SLOWDOWN, name) not in limited
    }


def least_bytes(share: float, now_bytes: _Bytes) -> _Bytes:
    return (1 - _NOISE_SHARE) * share * now_bytes - _NOISE_BYTES


def floor_limits(floors: Floors, now: Summary) -> Iterator[Limit]:
    for name, share in floors.items():
        if (bound := least_bytes(share, metrics.OCCUPANCY.of(now, name) or 0.0)) > 0:
            yield Limit(GoalFigure(metrics.OCCUPANCY, name), bound, is_upper=False)


def below_floors(floors: Floors, run: Summary, now: Summary) -> list[str]:
    return [each.figure.tenant or "" for each in floor_limits(floors, now) if each.slack(run) < 0]
