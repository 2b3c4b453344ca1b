"""A policy that is one probe and nothing else."""

from abc import ABC, abstractmethod
from math import isfinite
from typing import Any, Generic, TypeVar

from ...models import Observation, TenantCounters
from ..policy import Answer, Policy
from .probe import Probe

_Probe = TypeVar("_Probe", bound=Probe[Any])


class LoneProbe(Policy, ABC, Generic[_Probe]):
    tenant: str | None = None
    """Who is probed. By default, the first critical tenant, or else the first."""

    _probe: _Probe | None = None

    @abstractmethod
    def begin(self, seen: Observation, tenant: str) -> _Probe: ...

    @abstractmethod
    def findings(self, probe: _Probe) -> dict[str, Any]: ...

    def arrange(self, seen: Observation) -> Answer:
        return self.step(seen)

    def step(self, seen: Observation) -> Answer:
        if not self._probe:
            eligible = [each for each in seen.tenants.values() if self.tenant in (None, each.name)]
            if not eligible:
                return None
            self._probe = self.begin(seen, max(eligible, key=lambda each: each.critical).name)
        return self._probe.step(seen)

    def results(self) -> dict[str, Any]:
        if not (probe := self._probe):
            return {}
        finished = probe.result is not None
        return {"tenant": probe.tenant, "finished": finished, **self.findings(probe)}


def figures_of(counters: TenantCounters) -> dict[str, float | None]:
    return known(
        ipc=counters.ipc,
        ipce=counters.ipce,
        memory_ipce=counters.memory_ipce,
        llc_miss_ratio=counters.miss_ratio,
        mpki=counters.mpki,
    )


def known(**figures: float) -> dict[str, float | None]:
    return {name: value if isfinite(value) else None for name, value in figures.items()}
