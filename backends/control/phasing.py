"""Taking tenants through the phases of their workloads."""

from dataclasses import dataclass, replace

import simpy

from ...traces.workloads.phases import Phases
from ..backend import Backend
from ..plan.timeline import TenantPlan
from .job_queue import Process


@dataclass
class _Round:
    plan: TenantPlan
    phases: Phases
    ended: int = 0

    @property
    def now(self) -> TenantPlan:
        return replace(self.plan, workload=self.phases.after(self.ended))


class Phasing:
    def __init__(self, env: simpy.Environment, backend: Backend, seed: int) -> None:
        self._env, self._backend, self._seed = env, backend, seed
        self._rounds: dict[str, _Round] = {}

    def follow(self, plan: TenantPlan) -> TenantPlan:
        """From a start or a change on. Returns the plan in the phase that it has reached."""
        name, phases = plan.tenant.name, plan.workload
        own = self._rounds.pop(name, None)
        if not (isinstance(phases, Phases) and self._backend.performs_workload(plan)):
            return plan
        if own and own.phases.schedule == phases.schedule:
            own.plan, own.phases = plan, phases
        else:
            self._env.process(self._go_round(name, own := _Round(plan, phases)))
        self._rounds[name] = own
        return own.now

    def forget(self, plan: TenantPlan) -> None:
        self._rounds.pop(plan.tenant.name, None)

    def _go_round(self, name: str, own: _Round) -> Process:
        for length in own.phases.lengths_in_turn(self._seed, name):
            yield self._env.timeout(length)
            if self._rounds.get(name) is not own:
                return
            own.ended += 1
            self._backend.change(own.now)
