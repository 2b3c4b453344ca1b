from typing import Any

from ...models import Need, Observation
from .probe_policy import LoneProbe, figures_of, known
from .sensitivity_search import SensitivityOptions, SensitivityProbe


class ProbeSensitivity(LoneProbe[SensitivityProbe], SensitivityOptions):
    """Run each stressor beside one tenant, and report how much the tenant lost to it."""

    needs = Need.STRESSORS, Need.STALL_COUNTERS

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
