"""Taking tenants through the phases of their workloads."""

from dataclasses import replace
from itertools import pairwise

import simpy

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
        for (length, _), (_, following) in pairwise(phases.in_turn(self._seed, plan.tenant.name)):
            yield self._env.timeout(length)
            if self._followed.get(plan.tenant.name) is not plan:
                return
            self._backend.change(replace(plan, workload=following))
