"""Jobs from their arrival to their end, for the control loop."""

from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from itertools import groupby, islice

import simpy

from ...models import Allocation, Tenant
from ...runs.job_totals import JobTotals
from ..plan.arrivals import Job, jobs_of
from ..plan.timeline import TenantPlan, Timeline

Process = Generator[simpy.Event, object, None]

VISIBLE_JOBS = 32
"""A policy sees so many of those that wait, so that a backlog does not swell each decision."""


class JobQueue:
    def __init__(
        self, env: simpy.Environment, totals: JobTotals, on_end: Callable[[TenantPlan], None]
    ) -> None:
        self._env, self._totals, self._on_end = env, totals, on_end
        self._waiting: dict[str, Job] = {}
        self._ddio_modes: list[str | None] = []  # that events have set
        self.running: dict[str, TenantPlan] = {}

    @property
    def visible(self) -> tuple[Tenant, ...]:
        return tuple(job.plan.tenant for job in islice(self._waiting.values(), VISIBLE_JOBS))

    def fill(self, timeline: Timeline, on_arrival: Callable[[], None]) -> Process:
        for at_ns, jobs in groupby(jobs_of(timeline), key=lambda job: job.at_ns):
            if at_ns:
                yield self._env.timeout(at_ns - int(self._env.now))
            for job in jobs:
                self._waiting[job.plan.tenant.name] = job
                self._totals.arrive(job.plan.tenant, job.kind, at_ns)
            on_arrival()

    def admitted_by(self, allocation: Allocation) -> Iterator[TenantPlan]:
        """Takes out the jobs that the allocation has placed, and starts their clocks."""
        for name in [name for name in allocation.cpus if name in self._waiting]:
            job, socket = self._waiting.pop(name), allocation.socket_of(name)
            tenant = replace(job.plan.tenant, socket=socket, cpus=allocation.cpus[name])
            plan = self.running[name] = self._in_ddio_mode(replace(job.plan, tenant=tenant))
            self._totals.start(name, socket, int(self._env.now))
            self._env.process(self._end_after(job.length_ns, name))
            yield plan

    def follow_ddio(self, timeline: Timeline, on_change: Callable[[TenantPlan], None]) -> Process:
        for at_ns, mode in timeline.later_ddio_modes:
            yield self._env.timeout(at_ns - int(self._env.now))
            self._ddio_modes.append(mode)
            for name, plan in self.running.items():
                if (changed := self._in_ddio_mode(plan)) != plan:
                    self.running[name] = changed
                    on_change(changed)

    def end(self, name: str) -> None:
        if plan := self.running.pop(name, None):
            self._totals.end(name, int(self._env.now))
            self._on_end(plan)

    def _in_ddio_mode(self, plan: TenantPlan) -> TenantPlan:
        if not (self._ddio_modes and plan.workload):
            return plan
        return replace(plan, workload=plan.workload.with_ddio_mode(self._ddio_modes[-1]))

    def _end_after(self, length_ns: int, name: str) -> Process:
        yield self._env.timeout(length_ns)
        self.end(name)
