from math import isnan
from typing import Any

from ...models import Duration, Need, Observation, TenantCounters
from ...models.parsing.numbers import Numbers
from ..policy import Interval
from .accountant import Portion
from .allocation_search import AllocationOptions, AllocationProbe, AnyOrder, Bandwidths
from .probe_policy import LoneProbe, figures_of


class ProbeAllocation(LoneProbe[AllocationProbe], AllocationOptions):
    """Try ways and bandwidth limits on one tenant, and report how it ran with each."""

    needs = Need.MASKS, Need.STALL_COUNTERS

    ways: Numbers = tuple(range(1, 21))
    bandwidth: Bandwidths = (10, 20, 50, 100)
    order: AnyOrder = "full"
    time: Interval = Duration("24s")
    keep: bool = False

    def begin(self, seen: Observation, tenant: str) -> AllocationProbe:
        return AllocationProbe(seen, tenant, self)

    def findings(self, probe: AllocationProbe) -> dict[str, Any]:
        is_measured = not any(isnan(self.value(seen)) for seen in probe.trials.values())
        return {
            "chosen": dict(vars(probe.result)) if probe.result and is_measured else None,
            "trials": [
                _row(portion, seen, probe.used_ways(portion))
                for portion, seen in probe.trials.items()
            ],
        }


def _row(portion: Portion, seen: TenantCounters, used_ways: int) -> dict[str, Any]:
    """A trial that used more ways than it was given says nothing of that width."""
    figures = figures_of(seen if used_ways == portion.ways else TenantCounters(elapsed_ns=0))
    return vars(portion) | figures | {"used_ways": used_ways}
