"""Runs that last until every tenant has done a given stretch of its work.

Over a fixed time, a slowed program is measured on an earlier part of itself than it is alone.
Here each is timed over the same operations, and keeps running until the slowest is done.
"""

from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import replace

from ...backends.control.loop import ControlLoop
from ...backends.simulated import Simulated
from ...models import Allocation, RunError
from ...models.parsing.units import NS_PER_SECOND
from ...models.sample import Sample
from ...runs.recorder import Recorder
from ...runs.summary import Summarizer
from ...runs.summary_types import Record, Summary
from ...scenarios import Scenario
from .solo import with_slowdowns
from .tasks import Progress

Marks = tuple[float, float]  # operations done at the end of the warm-up, and of the run

MOST_SLOWDOWN = 50
_SAMPLES = 20


class _AllDone(Exception):
    pass


class _Stopwatch(Recorder):
    """Notes when each tenant passes its marks."""

    def __init__(self, header: Record, totals: Summarizer, marks: Mapping[str, Marks]) -> None:
        super().__init__(header, totals, folder=None)
        self.passed_ns: dict[str, list[float]] = {name: [] for name in marks}
        self.warm_operations: dict[str, float] = {}
        self.operations: dict[str, float] = {}
        self._marks = marks

    def add_sample(
        self, time_ns: int, sample: Sample, allocation: Allocation, warming_up: bool
    ) -> None:
        super().add_sample(time_ns, sample, allocation, warming_up)
        for name, work in sample.work.items():
            done = self.operations[name] = self.operations.get(name, 0) + work.operations
            passed = self.passed_ns.get(name, [])
            for mark in self._marks.get(name, ())[len(passed) :]:
                if work.operations and done >= mark:
                    passed.append(time_ns - sample.elapsed_ns * (done - mark) / work.operations)
        if warming_up:
            self.warm_operations = dict(self.operations)
        elif self._marks and all(len(each) == 2 for each in self.passed_ns.values()):
            raise _AllDone


def work_alone(scenario: Scenario, exact: bool, progress: Progress = None) -> Summary:
    """The summary of a run of one tenant, with its `work_marks`."""
    watch = _timed(scenario, {}, exact, progress)
    ((name, operations),) = watch.operations.items()
    if operations <= (warm := watch.warm_operations.get(name, 0)):
        raise RunError("it does no work after the warm-up")
    return watch.close(complete=True) | {"work_marks": [warm, operations]}


def on_equal_work(
    scenario: Scenario, marks: Mapping[str, Marks], exact: bool, progress: Progress = None
) -> Summary:
    timeline = scenario.timeline
    alone_ns = timeline.duration_ns or 0
    sample_ns = timeline.sample_ns or max(alone_ns // _SAMPLES, 1)
    longer = replace(timeline, duration_ns=alone_ns * MOST_SLOWDOWN, sample_ns=sample_ns)
    watch = _timed(replace(scenario, timeline=longer), marks, exact, progress)
    slowdowns = {}
    for name, passed_ns in watch.passed_ns.items():
        if len(passed_ns) < 2:
            raise RunError(f"{name} did not do its work in {MOST_SLOWDOWN} times its time alone")
        slowdowns[name] = (passed_ns[1] - passed_ns[0]) / (alone_ns - timeline.warmup_ns)
    return with_slowdowns(watch.close(complete=True), slowdowns)


def _timed(
    scenario: Scenario, marks: Mapping[str, Marks], exact: bool, progress: Progress
) -> _Stopwatch:
    timeline, policy = scenario.timeline, scenario.policy.build()
    with closing(Simulated(timeline, exact)) as machine:
        machine.check_policy(policy)
        header = {"scenario": scenario.name, "policy": scenario.policy.name, "seed": timeline.seed}
        totals = Summarizer(timeline.tenants, machine.limits.sockets)
        watch = _Stopwatch(header | machine.describe(), totals, marks)
        with suppress(_AllDone):
            ControlLoop(timeline, machine, policy, watch).run(
                lambda time_ns: progress(time_ns / NS_PER_SECOND) if progress else None
            )
    return watch
