"""A study on a real machine, whose time is scarce: checked and estimated first, and cut to fit."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from math import inf
from statistics import fmean
from time import monotonic

from ...backends.plan.preflight import adopts, check_against_platform
from ...models import Duration, InputError, RunError
from ...models.parsing.units import NS_PER_SECOND
from ...scenarios.runner import check_tenants
from .task_runner import TaskRunner
from .tasks import Outcome, Progress, Task

_ASSUMED_OVERHEAD_SECONDS = 2  # to start and end a run, until one has been timed


class OutOfTime(RunError):
    """The budget had no room for this run."""


@dataclass(frozen=True, kw_only=True)
class TimeEstimate:
    """Of the runs that the study's folder lacks."""

    runs: int
    seconds: float
    open_ended_runs: int  # they last as long as their traces, which `seconds` leaves out
    runs_within_budget: int
    notes: list[str]


Estimated = Callable[[TimeEstimate], None] | None


class Booking:
    """The budget runs from its making. On the simulator, it does nothing."""

    def __init__(self, backend: str, budget: str | None, estimated: Estimated) -> None:
        self._is_real, self._estimated = backend != "sim", estimated
        if budget is not None and not self._is_real:
            raise InputError("a budget is for the host backend, whose runs take their duration")
        try:
            self._budget = None if budget is None else Duration(budget)
        except ValueError as error:
            raise InputError(f"budget = {budget}: {error}") from None
        self._ends_at = monotonic() + (inf if self._budget is None else self._budget.seconds)
        self._overheads_seconds: list[float] = []
        self._is_spent = False

    def arrange(
        self, runner: TaskRunner, tasks: Sequence[Task], later: Iterable[Task] = ()
    ) -> list[Task]:
        """The tasks in the order to run them. `later` ones are only checked and estimated."""
        if not self._is_real:
            return list(tasks)
        ordered = _rotated(tasks)
        distinct = {task.key: task for task in (*ordered, *later)}
        missing = [task for key, task in distinct.items() if runner.results.get(key) is None]
        for task in missing:
            try:
                policy = task.scenario.policy.build()
                check_against_platform(task.scenario.timeline, policy)
                check_tenants(task.scenario, policy)
            except InputError as error:
                raise InputError(f"{task.label}: {error}") from None
        if self._estimated:
            self._estimated(self._estimate(missing))
        runner.perform = self._perform
        return ordered

    def _estimate(self, tasks: Sequence[Task]) -> TimeEstimate:
        seconds, within = 0.0, 0
        for task in tasks:
            seconds += self._expected_seconds(task)
            within += self._budget is None or seconds <= self._budget.seconds
        timelines = [task.scenario.timeline for task in tasks]
        notes = [
            f"platform {each.platform.name} is no saved machine, so what the testbed lacks is "
            "unknown; `waylab doctor --save` makes one"
            for each in timelines
            if each.platform.lacks is None
        ]
        notes += [
            "an adopted tenant cannot be stopped, so no tenant runs alone and none has a slowdown"
            for each in timelines
            if adopts(each)
        ]
        return TimeEstimate(
            runs=len(tasks),
            seconds=seconds,
            open_ended_runs=sum(each.duration_ns is None for each in timelines),
            runs_within_budget=within,
            notes=list(dict.fromkeys(notes)),
        )

    def _expected_seconds(self, task: Task) -> float:
        overhead_seconds = fmean(self._overheads_seconds or [_ASSUMED_OVERHEAD_SECONDS])
        return (task.scenario.timeline.duration_ns or 0) / NS_PER_SECOND + overhead_seconds

    def _perform(self, task: Task, progress: Progress) -> Outcome:
        """A run that would not fit is not begun, and one that overruns is stopped."""

        def watch(seconds: float) -> None:
            if monotonic() > self._ends_at:
                self._is_spent = True
                raise OutOfTime
            if progress:
                progress(seconds)

        began_at = monotonic()
        self._is_spent |= began_at + self._expected_seconds(task) > self._ends_at
        outcome = None if self._is_spent else task.outcome(watch)
        if outcome is None or self._is_spent:
            return OutOfTime(
                f"the budget of {self._budget} had no room for it; the same command and folder "
                "go on from here"
            )
        if not isinstance(outcome, Exception):
            self._overheads_seconds.append(monotonic() - began_at - outcome["simulated_seconds"])
        return outcome


def _rotated(tasks: Sequence[Task]) -> list[Task]:
    """Seed by seed, each round starting one further on, so that drift favours nobody."""
    rounds: dict[int, list[Task]] = defaultdict(list)
    for task in tasks:
        rounds[task.scenario.timeline.seed].append(task)
    return [
        each[(number + place) % len(each)]
        for number, each in enumerate(rounds.values())
        for place in range(len(each))
    ]
