"""Taking tenants through the phases of their workloads."""

from dataclasses import replace
from random import Random

import simpy

from ...models.keys import key_for
from ...traces.workloads.phases import Phases
from ..backend import Backend
from ..plan.timeline import TenantPlan
from .job_queue import Process


class Phasing:
    def __init__(self, env: simpy.Environment, backend: Backend, seed: int) -> None:
        self._env, self._backend, self._seed = env, backend, seed
        self._followed: dict[str, TenantPlan] = {}

    def follow(self, plan: TenantPlan) -> None:
        """Its workload has just started."""
        self.forget(plan)
        if isinstance(plan.workload, Phases) and self._backend.performs_workload(plan):
            self._followed[plan.tenant.name] = plan
            self._env.process(self._go_round(plan, plan.workload))

    def forget(self, plan: TenantPlan) -> None:
        self._followed.pop(plan.tenant.name, None)

    def _go_round(self, plan: TenantPlan, phases: Phases) -> Process:
        chance = Random(key_for(self._seed, plan.tenant.name, "phases"))
        while True:
            yield self._env.timeout(phases.draw_length(chance))
            if self._followed.get(plan.tenant.name) is not plan:
                return
            phases = phases.in_next_phase()
            self._backend.change(replace(plan, workload=phases))
