"""Runs that last until every tenant has done a given stretch of its work.

Over a fixed time, a slowed program is measured on an earlier part of itself than it is alone.
Here each is timed over the same operations, and keeps running until the slowest is done.
A tenant whose load or phases go by the clock is compared over the same time instead.
"""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace

from ...backends.control.loop import ControlLoop
from ...backends.control.ring_sizing import with_rings_sized
from ...backends.plan.timeline import Timeline
from ...backends.simulated import Simulated
from ...models import Allocation, RunError
from ...models.parsing.units import NS_PER_SECOND
from ...models.sample import Sample
from ...runs.recorder import Recorder
from ...runs.summary import Summarizer
from ...runs.summary_types import Record, Summary
from ...scenarios import Scenario
from ...scenarios.runner import check_tenants, usage_of
from ...traces.workload import StreamWorkload, Workload
from ...traces.workloads.phases import Phases
from .solo import slowdown, with_slowdowns
from .tasks import Progress

Marks = Sequence[float]  # operations done at the end of the warm-up, and of the run

MOST_SLOWDOWN = 50
_SAMPLES = 20


class _AllDone(Exception):
    pass


class _Stopwatch(Recorder):
    """Notes when each tenant passes its marks. `same_time` gets the samples up to `alone_ns`."""

    def __init__(
        self, header: Record, timeline: Timeline, marks: Mapping[str, Marks], alone_ns: int
    ) -> None:
        tenants, limits = {p.tenant.name: p.tenant for p in timeline.plans}, timeline.limits

        def totals() -> Summarizer:
            return Summarizer(timeline.tenants, limits.sockets, usage_of(timeline, tenants, limits))

        super().__init__(header, totals(), folder=None)
        self.same_time, self._alone_ns = Recorder(header, totals(), folder=None), alone_ns
        self.passed_ns: dict[str, list[float]] = {name: [] for name in marks}
        self.warm_operations: dict[str, float] = {}
        self.operations: dict[str, float] = {}
        self._marks = marks

    def add_sample(
        self, time_ns: int, sample: Sample, allocation: Allocation, warming_up: bool
    ) -> None:
        super().add_sample(time_ns, sample, allocation, warming_up)
        if time_ns - sample.elapsed_ns < self._alone_ns:
            self.same_time.add_sample(time_ns, sample, allocation, warming_up)
        for name, work in sample.work.items():
            done = self.operations[name] = self.operations.get(name, 0) + work.operations
            passed = self.passed_ns.get(name, [])
            for mark in self._marks.get(name, ())[len(passed) :]:
                if work.operations and done >= mark:
                    passed.append(time_ns - sample.elapsed_ns * (done - mark) / work.operations)
        if warming_up:
            self.warm_operations = dict(self.operations)
        elif time_ns >= self._alone_ns and all(len(each) == 2 for each in self.passed_ns.values()):
            raise _AllDone

    def end_window(self) -> None:
        super().end_window()
        self.same_time.end_window()


def work_alone(scenario: Scenario, exact: bool, progress: Progress = None) -> Summary:
    """The summary of a run of one tenant, with its `work_marks`."""
    watch = _timed(scenario, {}, scenario.timeline.duration_ns or 0, exact, progress)
    ((name, operations),) = watch.operations.items()
    if operations <= (warm := watch.warm_operations.get(name, 0)):
        raise RunError("it does no work after the warm-up")
    return watch.close(complete=True) | {"work_marks": [warm, operations]}


def on_equal_work(
    scenario: Scenario, alone: Mapping[str, Summary], exact: bool, progress: Progress = None
) -> Summary:
    """`alone` has each tenant's result of `work_alone`."""
    timeline = scenario.timeline
    alone_ns = timeline.duration_ns or 0
    sample_ns = timeline.sample_ns or max(alone_ns // _SAMPLES, 1)
    longer = replace(timeline, duration_ns=alone_ns * MOST_SLOWDOWN, sample_ns=sample_ns)
    by_work = (plan.tenant.name for plan in timeline.plans if not _goes_by_clock(plan.workload))
    marks = {name: alone[name]["work_marks"] for name in by_work}
    watch = _timed(replace(scenario, timeline=longer), marks, alone_ns, exact, progress)
    in_same_time, slowdowns = watch.same_time.close(complete=True)["tenants"], {}
    for name in timeline.tenants:
        if (passed_ns := watch.passed_ns.get(name)) is None:
            slowdowns[name] = slowdown(in_same_time[name], alone[name]["tenants"][name])
        elif len(passed_ns) < 2:
            raise RunError(f"{name} did not do its work in {MOST_SLOWDOWN} times its time alone")
        else:
            slowdowns[name] = (passed_ns[1] - passed_ns[0]) / (alone_ns - timeline.warmup_ns)
    return with_slowdowns(watch.close(complete=True), slowdowns)


def _goes_by_clock(workload: Workload | None) -> bool:
    is_flat_out = isinstance(workload, StreamWorkload) and not workload.demand_per_second
    return not is_flat_out or isinstance(workload, Phases)


def _timed(
    scenario: Scenario, marks: Mapping[str, Marks], alone_ns: int, exact: bool, progress: Progress
) -> _Stopwatch:
    policy = scenario.policy.build()
    check_tenants(scenario, policy)
    timeline = with_rings_sized(scenario.timeline, policy)
    with closing(Simulated(timeline, exact)) as machine:
        machine.check_policy(policy)
        header = {"scenario": scenario.name, "policy": scenario.policy.name, "seed": timeline.seed}
        watch = _Stopwatch(header | machine.describe(), timeline, marks, alone_ns)
        loop = ControlLoop(timeline, machine, policy, watch)
        try:
            loop.run(lambda time_ns: progress(time_ns / NS_PER_SECOND) if progress else None)
        except _AllDone:
            loop.warn_of_timing()
    return watch
