from typing import Any

from ...models import Duration, Need, Observation
from ...models.parsing.numbers import Numbers
from ..policy import Interval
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
        return {
            "chosen": probe.result and dict(vars(probe.result)),
            "trials": [vars(portion) | figures_of(seen) for portion, seen in probe.trials.items()],
        }
