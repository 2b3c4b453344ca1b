"""The simulator behind the backend interface."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import simpy

from ..models import Allocation, InputError, Sanitize
from ..models.sample import Sample
from ..models.slice_hash import slice_hash_origin
from ..sim.machine import Machine
from ..sim.sampling.stepping import Shortcuts
from ..sim.security.handovers import Handovers
from ..sim.tenants.migration import Migrations
from ..sim.tenants.spec import Program
from .backend import Backend, Progress
from .plan.timeline import TenantPlan, Timeline


class Simulated(Backend):
    def __init__(self, timeline: Timeline, exact: bool) -> None:
        if timeline.is_endless:
            raise InputError("the simulator needs a `duration`; only the host runs until stopped")
        if timeline.has_secure_tenants and timeline.platform.llc.nodes > 1:
            raise InputError("secure tenants are not simulated under sub-NUMA clustering")
        self.limits, self.offers = timeline.limits, timeline.platform.offers
        self._platform = timeline.platform
        self._exact = exact
        self._seed, self._what_ifs = timeline.seed, timeline.what_ifs
        programs = [self._program(plan) for plan in (*timeline.plans, *_likely_jobs(timeline))]
        bases = {
            each.tenant.name: each.workload.overlap_basis() for each in dict.fromkeys(programs)
        }
        self._overlap = {name: basis for name, basis in bases.items() if basis}
        shortcuts = Shortcuts(
            coarsest_sample=1 if exact else timeline.one_set_in,
            skips_time=timeline.skips_time and not exact,
            judges_targets=timeline.judges_targets,
            warmup_ns=timeline.warmup_ns,
            duration_ns=timeline.duration_ns,
        )
        self._machine = Machine(timeline.platform, timeline.seed, programs, shortcuts)
        self._new_handovers = partial(
            Handovers, self._machine, programs, timeline.sanitizer, timeline.seed
        )
        self._handovers = self._new_handovers() if timeline.has_secure_tenants else None
        self._migrations = Migrations(self._machine, timeline.platform, timeline.seed)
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
            "sampling": self._machine.sampling(),
            "slices": self._machine.slices(),
            **({"overlap": self._overlap} if self._overlap else {}),
            **(self._handovers.findings() if self._handovers else {}),
        }

    def warnings(self) -> list[str]:
        return self._handovers.warnings() if self._handovers else []

    def environment(self) -> simpy.Environment:
        return simpy.Environment()

    def expect_reading(self, window_ns: int) -> None:
        self._machine.expect_reading(window_ns)

    def advance(self, until_ns: int, progress: Progress, until_traces_end: bool) -> int:
        return (self._handovers or self._machine).advance(until_ns, progress, until_traces_end)

    @property
    def awaits_traces(self) -> bool:
        return self._machine.awaits_traces

    def has_ended(self, tenant: str) -> bool:
        return self._migrations.has_ended(tenant)

    def sample(self) -> Sample:
        return self._migrations.amend((self._handovers or self._machine).sample())

    def allocation(self) -> Allocation:
        return self._allocation

    def allocation_in_force(self) -> Allocation:
        return self._handovers.in_force(self._allocation) if self._handovers else self._allocation

    def apply(self, allocation: Allocation, sanitize: tuple[Sanitize, ...]) -> None:
        if sanitize:
            self._handovers = self._handovers or self._new_handovers()
            self._handovers.sanitize(sanitize)
        enforce = (self._handovers or self._machine).allocate
        self._allocation = self._migrations.allocate(allocation, enforce)

    def arrive(self, plan: TenantPlan) -> None:
        self._migrations.start(self._program(plan))

    def change(self, plan: TenantPlan) -> None:
        self._migrations.change(self._program(plan))

    def leave(self, plan: TenantPlan) -> None:
        self._migrations.stop(plan.tenant.name)

    def close(self) -> None:
        self._machine.close()

    def _program(self, plan: TenantPlan) -> Program:
        if plan.workload is None:
            raise InputError(
                f"tenant {plan.tenant.name} has no workload, which the simulator needs"
            )
        program = Program(
            plan.tenant, plan.workload, plan.pages, self._seed, plan.placement, plan.threads
        )
        return program.on_cpus(plan.tenant.cpus)


def _likely_jobs(timeline: Timeline) -> Iterator[TenantPlan]:
    """One of each kind on each socket, for the set sample to suit."""
    for kind in timeline.job_kinds:
        for socket, cores in enumerate(timeline.limits.cores):
            if cpus := tuple(core[0] for core in cores[: max(kind.cores)]):
                tenant = replace(kind.plan.tenant, socket=socket, cpus=cpus)
                yield replace(kind.plan, tenant=tenant)
