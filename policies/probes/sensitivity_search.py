"""Finding what hurts a tenant, by running stressors beside it. After Eberhardt, UPC 2026."""

from dataclasses import dataclass
from math import isnan
from typing import Annotated, get_args

from pydantic import AfterValidator

from ...models import Allocation, Decision, Duration, Observation, Stressor, TenantCounters
from ...models.allocation import Stress
from ...models.counters import ratio
from ...models.parsing.settings import within
from ...models.parsing.units import Count, Percent
from ..policy import Interval
from ..scheduling.admission import free_cpus
from .accountant import Portion
from .allocation_search import ProbeOptions, mba_setting
from .isolation import Isolation
from .probe import Probe, Procedure, hold

STRESSES: tuple[Stress, ...] = get_args(Stress)
"""The first is the baseline."""
_TIME = Duration("60s")


@dataclass(kw_only=True, eq=False)
class SensitivityOptions(ProbeOptions):
    """How a `SensitivityProbe` stresses a tenant, and how it judges the loss."""

    ways: Annotated[Count, within(1, 20)] | None = None
    """The partition that the tenant shares with the stressor. By default there is none."""
    bandwidth: Annotated[Percent, AfterValidator(mba_setting)] = 100
    """That partition's MBA setting."""
    stressor_cores: Annotated[Count, within(1, 64)] = 1
    """The free cores that the stressor takes."""
    time: Interval = _TIME


@dataclass(frozen=True)
class Sensitivity:
    """The share of its baseline that each figure lost, from 0 to 1. NaN if it was not counted."""

    ipce: float
    memory_ipce: float
    ipc: float


Sensitivities = dict[Stress, Sensitivity | None]
"""None for a stressor that the backend does not run."""


class SensitivityProbe(Probe[Sensitivities]):
    """It waits for free cores for the stressor. `trials` holds the counters beside each."""

    def __init__(
        self, seen: Observation, tenant: str, options: SensitivityOptions | None = None
    ) -> None:
        self.trials: dict[Stress, TenantCounters] = {}
        self._options = options or SensitivityOptions()
        self._isolation: Isolation | None = None
        super().__init__(tenant, self._run(seen), self._options.sample)

    def follow(self, seen: Observation) -> Allocation | None:
        is_upset = self._isolation and self._isolation.follow(seen)
        return self._isolated(seen) if is_upset else None

    def undo(self, allocation: Allocation) -> Allocation:
        calm = self._with_stressors(allocation)
        return self._isolation.undone(calm) if self._isolation else calm

    def _run(self, seen: Observation) -> Procedure[Sensitivities]:
        options, name = self._options, self.tenant
        if warmup := Duration(options.warmup):
            # In an inclusive LLC it would go on hitting what it had loaded into other ways.
            confined = self._isolated(seen) if seen.limits.inclusive and options.ways else None
            seen = yield hold(confined, warmup, f"{name} warms up")
        each = Duration.from_ns(max(Duration(options.time) // len(STRESSES), 1))
        for kind in STRESSES:
            while len(cpus := self._stressor_cpus(seen)) < options.stressor_cores:
                seen = yield Decision(why=f"{name}'s stressor waits for a free core")
            stressor = Stressor(kind, name, cpus)
            stressed = self._with_stressors(self._isolated(seen), stressor)
            seen = yield hold(stressed, each, f"{name} runs beside the {kind} stressor")
            if stressor in seen.allocation.stressors:
                self.trials[kind] = seen.tenants[name]
        calm, wake_after = self.undo(seen.allocation), Duration(options.cooldown) or None
        self._isolation = None
        yield Decision(calm, why=f"{name}'s probe ends", wake_after=wake_after)
        return {kind: self._sensitivity(kind) for kind in STRESSES[1:]}

    def _stressor_cpus(self, seen: Observation) -> tuple[int, ...]:
        calm = self._with_stressors(seen.allocation)
        socket, own = calm.socket_of(self.tenant), calm.cpus[self.tenant]
        near = {core[0] for core in seen.limits.cores_sharing_llc(socket, own)}
        free = [cpu for cpu in free_cpus(seen, calm, socket) if cpu in near]
        return tuple(free[: self._options.stressor_cores])

    def _isolated(self, seen: Observation) -> Allocation:
        options, limits = self._options, seen.limits
        if options.ways is None:
            return seen.allocation
        self._isolation = self._isolation or Isolation(seen, self.tenant)
        ways = min(max(options.ways, limits.least_ways), self._isolation.available.ways)
        percent = options.bandwidth if limits.classes_with_mba else None
        return self._isolation.tried(seen.allocation, Portion(ways, percent))

    def _with_stressors(self, allocation: Allocation, *own: Stressor) -> Allocation:
        others = (each for each in allocation.stressors if each.beside != self.tenant)
        return allocation.with_stressors(*others, *own)

    def _sensitivity(self, kind: Stress) -> Sensitivity | None:
        if not {STRESSES[0], kind} <= self.trials.keys():
            return None
        calm, stressed = self.trials[STRESSES[0]], self.trials[kind]
        return Sensitivity(
            ipce=_loss(calm.ipce, stressed.ipce),
            memory_ipce=_loss(calm.memory_ipce, stressed.memory_ipce),
            ipc=_loss(calm.ipc, stressed.ipc),
        )


def _loss(baseline: float, stressed: float) -> float:
    share = ratio(baseline - stressed, baseline)
    return share if isnan(share) else min(max(share, 0), 1)
