"""The simulator behind the backend interface."""

from dataclasses import replace
from typing import Any

import simpy

from ..models import Allocation, InputError, Need, Sanitize
from ..models.sample import Sample
from ..models.slice_hash import slice_hash_origin
from ..sim.program import Program
from ..sim.secure_machine import SecureMachine
from .backend import Backend, Progress
from .timeline import TenantPlan, Timeline


class Simulated(Backend):
    offers = frozenset(Need) - {
        Need.ADMISSION,
        Need.STRESSORS,
    }

    def __init__(self, timeline: Timeline, exact: bool) -> None:
        self.limits = timeline.limits
        self._platform = timeline.platform
        self._exact = exact
        self._seed, self._what_ifs = timeline.seed, timeline.what_ifs
        programs = [self._program(plan) for plan in timeline.plans]
        self._machine = SecureMachine(
            timeline.platform,
            timeline.seed,
            programs,
            not exact,
            timeline.skips_time and not exact,
            timeline.sanitizer,
        )
        self._allocation = Allocation.declared(self.limits)

    def describe(self) -> dict[str, Any]:
        llc = self._platform.llc
        return {
            "backend": "sim",
            "exact": self._exact,
            "what_if": list(self._what_ifs),
            "platform": {
                "name": self._platform.name,
                "llc": "inclusive" if llc.inclusive else "victim",
                "slice_hash": slice_hash_origin(llc),
            },
            "sampling": {"one_set_in": self._machine.one_set_in},
            **self._machine.findings(),
        }

    def environment(self) -> simpy.Environment:
        return simpy.Environment()

    def advance(self, until_ns: int, progress: Progress, until_traces_end: bool) -> int:
        return self._machine.advance(until_ns, progress, until_traces_end)

    @property
    def awaits_traces(self) -> bool:
        return self._machine.awaits_traces

    def sample(self) -> Sample:
        return self._machine.sample()

    def allocation(self) -> Allocation:
        return self._allocation

    def apply(self, allocation: Allocation, sanitize: tuple[Sanitize, ...]) -> None:
        self._machine.sanitize(sanitize)
        self._machine.allocate(allocation)
        self._allocation = replace(allocation, why="")

    def arrive(self, plan: TenantPlan) -> None:
        self._machine.domain(plan.tenant.socket).start(self._program(plan))

    def change(self, plan: TenantPlan) -> None:
        self._machine.domain(plan.tenant.socket).change(self._program(plan))

    def leave(self, plan: TenantPlan) -> None:
        self._machine.domain(plan.tenant.socket).stop(plan.tenant.name)

    def close(self) -> None:
        self._machine.close()

    def _program(self, plan: TenantPlan) -> Program:
        if plan.workload is None:
            raise InputError(
                f"tenant {plan.tenant.name} has no workload, which the simulator needs"
            )
        return Program(plan.tenant, plan.workload, plan.pages, self._seed)
