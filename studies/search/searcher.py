"""A search on one scenario, with its runs made by a task runner."""

from collections.abc import Sequence
from dataclasses import replace

from ...backends.plan.periods import periods_of
from ...backends.plan.timeline import Timeline
from ...models import InputError
from ...models.parsing.units import NS_PER_SECOND
from ...runs.summary_types import Summary
from ...scenarios import Scenario
from ...scenarios.compile.timeline import ends_by_itself
from ...scenarios.schema.policy_choice import PolicyChoice
from ..execution.entries import label_of
from ..execution.result_cache import SUPPORTING
from ..execution.solo import judged, solo_tasks
from ..execution.task_runner import TaskRunner
from ..execution.tasks import Method, Task
from .climb import climb
from .goals import Objective, Score
from .known_figures import KnownFigures
from .moves import starts, throttled_starts
from .protection import Protection
from .space import Candidate, Space

MOST_RUNS = 100_000
_RUNS_PER_UNIT = 50


def allowed_runs(space: Space, runs: int | None) -> int:
    if runs is not None and not 1 <= runs <= MOST_RUNS:
        raise InputError(f"runs = {runs}: allowed: 1 to {MOST_RUNS}")
    return runs or _RUNS_PER_UNIT * len(space.units)


def _finishes_ns(timeline: Timeline, run: Summary) -> dict[str, int]:
    """When each recording ended, if its last play is one that does."""
    ending = {p.tenant.name: ends_by_itself(p) for p in timeline.plans}
    return {
        name: starts_ns[-1] + round(run["progress"][name][-1][-1][0] * NS_PER_SECOND)
        for name, starts_ns in timeline.recordings.items()
        if ending[name]
    }


class Searcher:
    """`reference` runs the scenario as it stands. A failed run ends the search with its error.

    With `by_period`, limits and protection hold in each period of a scenario that changes.
    """

    def __init__(
        self,
        runner: TaskRunner,
        method: Method,
        reference: Task,
        space: Space,
        objective: Objective,
        protects: bool = False,
        by_period: bool = False,
    ) -> None:
        self._runner, self._method = runner, method
        self.space, self._by_period = space, by_period
        self._reference = self._runner.run_or_raise([reference])[reference.key]
        self._finishes_ns = _finishes_ns(reference.scenario.timeline, self._reference)
        self.scenario = self._divided(reference.scenario)
        if self.scenario.timeline.periods:
            divided = self._task(self.scenario, self.scenario.policy)
            self._reference = self._runner.run_or_raise([divided])[divided.key]
        self._alone = self._solos([self.scenario])[0]
        self._known = KnownFigures.of(self.scenario, self._reference)
        self.current = self._known.applied(judged(self._reference, self._alone), self._reference)
        self.objective = objective.spelt_out(self.current)
        self._protection = Protection(self.scenario, self.objective) if protects else None
        self.runs: dict[Candidate, Summary] = {}
        self.hard_cases: list[Scenario] = []  # in which the limits must hold too

    @property
    def needs_throttles(self) -> bool:
        """Masks do little to a streamer's traffic."""
        return "bandwidth" in self.space.knobs and self.objective.wants_less_traffic

    def search(self, most_runs: int, first: Sequence[Candidate] = ()) -> list[Candidate]:
        """All that it tried, the best first."""
        alone = {name: solo["tenants"][name] for name, solo in self._alone.items()}
        if self.needs_throttles:
            best = min(
                (each for each in first if each in self.runs),
                key=lambda each: self.objective.score(self.runs[each])[1:],
                default=self.space.declared,
            )
            first = [*first, *throttled_starts(self.space, best, alone)]
        return climb(self.space, [*first, *starts(self.space, alone)], self.scores, most_runs)

    def simulate(self, candidates: Sequence[Candidate]) -> dict[Candidate, Summary]:
        self.scores(candidates)
        return {each: self.runs[each] for each in candidates}

    def scores(self, candidates: Sequence[Candidate]) -> list[Score]:
        policies = list(map(self.space.policy, candidates))
        hard_cases = list(map(self._divided, self.hard_cases))
        alone = [self._alone, *self._solos(hard_cases)]
        runs = self._judged([self.scenario, *hard_cases], alone, policies)
        self.runs |= {each: own[0] for each, own in zip(candidates, runs, strict=True)}
        now = [self.current, *self._judged(hard_cases, alone[1:], [self.scenario.policy])[0]]
        scores = []
        for own in runs:
            each = list(map(self.objective.score, own))
            excess = sum(one.excess for one in each) + sum(self.harms(own, now))
            scores.append(each[0]._replace(excess=excess))
        return scores

    def harms(self, runs: Sequence[Summary], now: Sequence[Summary]) -> list[float]:
        """What each run does to critical tenants, beside the present allocation's in `now`."""
        if not self._protection:
            return [0] * len(runs)
        return list(map(self._protection.harm, runs, now))

    def try_on(
        self, scenarios: Sequence[Scenario], policies: Sequence[PolicyChoice]
    ) -> list[list[Summary]]:
        """By policy, then by scenario."""
        divided = list(map(self._divided, scenarios))
        return self._judged(divided, self._solos(divided), policies)

    def _divided(self, scenario: Scenario) -> Scenario:
        if not self._by_period:
            return scenario
        end_ns = round(self._reference["simulated_seconds"] * NS_PER_SECOND)
        periods = periods_of(scenario.timeline, end_ns, self._finishes_ns)
        return replace(scenario, timeline=replace(scenario.timeline, periods=periods))

    def _task(self, scenario: Scenario, policy: PolicyChoice) -> Task:
        under = replace(scenario, policy=policy)
        task = self._method.task(label_of(policy), under, SUPPORTING)
        return task.with_seed(scenario.timeline.seed)

    def _judged(
        self,
        scenarios: Sequence[Scenario],
        alone: Sequence[dict[str, Summary]],
        policies: Sequence[PolicyChoice],
    ) -> list[list[Summary]]:
        tasks = [[self._task(scenario, policy) for scenario in scenarios] for policy in policies]
        now = [self._task(scenario, self.scenario.policy) for scenario in scenarios]
        runs = self._runner.run_or_raise([*now, *(each for row in tasks for each in row)])
        return [
            [
                self._known.applied(judged(runs[each.key], solos), runs[present.key])
                for each, present, solos in zip(row, now, alone, strict=True)
            ]
            for row in tasks
        ]

    def _solos(self, scenarios: Sequence[Scenario]) -> list[dict[str, Summary]]:
        solos = [solo_tasks(each, self._method, self._reference) for each in scenarios]
        runs = self._runner.run_or_raise([task for each in solos for task in each.values()])
        return [{name: runs[task.key] for name, task in each.items()} for each in solos]
