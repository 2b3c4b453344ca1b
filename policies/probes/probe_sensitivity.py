from collections.abc import Collection
from typing import Any

from ...models import InputError, Need, Observation, Tenant
from .probe_policy import LoneProbe, figures_of, known
from .sensitivity_search import SensitivityOptions, SensitivityProbe


class ProbeSensitivity(LoneProbe[SensitivityProbe], SensitivityOptions):
    """Run each stressor beside one tenant, and report how much the tenant lost to it."""

    needs = Need.STRESSORS, Need.STALL_COUNTERS

    def check(self, tenants: Collection[Tenant]) -> None:
        if self.bandwidth < 100 and self.ways is None:
            raise InputError("bandwidth is the setting of the probe's partition, so give ways too")

    def begin(self, seen: Observation, tenant: str) -> SensitivityProbe:
        return SensitivityProbe(seen, tenant, self)

    def findings(self, probe: SensitivityProbe) -> dict[str, Any]:
        losses = (probe.result or {}).items()
        return {
            "sensitivities": {kind: loss and known(**vars(loss)) for kind, loss in losses},
            "trials": [
                {"stressor": kind} | figures_of(seen) for kind, seen in probe.trials.items()
            ],
        }
