"""Making the searches that a study's `best-static` runs wait for."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from ...models import InputError, RunError
from ...runs.summary_types import Summary
from ...scenarios import Scenario
from ...scenarios.schema.policy_choice import PolicyChoice
from ..execution.best_static import BestStatic
from ..execution.entries import label_of
from ..execution.fingerprint import fingerprint
from ..execution.result_cache import SUPPORTING
from ..execution.task_runner import TaskRunner
from ..execution.tasks import Method, Task
from .goals import Objective
from .screening import best_of
from .searcher import Searcher, allowed_runs
from .space import Space


def with_searches_made(runner: TaskRunner, tasks: Sequence[Task], exact: bool) -> list[Task]:
    """Runs that differ only in their seed share one search, which is always simulated."""
    waiting = {
        task.key: fingerprint(task.scenario)
        for task in tasks
        if task.scenario.policy.policy_class is BestStatic and runner.results.get(task.key) is None
    }
    scenarios = {waiting[task.key]: task.scenario for task in tasks if task.key in waiting}
    plans = {key: _plan(scenario) for key, scenario in scenarios.items()}
    runner.expected_runs += sum(runs for _, _, _, runs in plans.values())
    method = Method(exact, judges_targets=False)
    found = {key: _best(runner, method, *plan) for key, plan in plans.items()}
    return [
        _under(task, found[waiting[task.key]]) if task.key in waiting else task for task in tasks
    ]


def _plan(scenario: Scenario) -> tuple[Scenario, Space, Objective, int]:
    asked, space = BestStatic(**scenario.policy.parameters), Space.of(scenario)
    static = scenario.with_policy("static").with_seed(asked.seed or 0)
    return static, space, Objective.parse(scenario, asked.goal), allowed_runs(space, asked.runs)


def _best(
    runner: TaskRunner,
    method: Method,
    static: Scenario,
    space: Space,
    objective: Objective,
    runs: int,
) -> PolicyChoice | InputError | RunError:
    def searcher_on(scenario: Scenario) -> Searcher:
        reference = method.task("static", scenario, SUPPORTING).with_seed(static.timeline.seed)
        return Searcher(runner, method, reference, space, objective)

    try:
        return space.policy(best_of(searcher_on(static), searcher_on, runs))
    except (InputError, RunError) as error:
        return error


def _under(task: Task, found: PolicyChoice | InputError | RunError) -> Task:
    perform = partial(_perform, task.perform, found if isinstance(found, Exception) else None)
    policy = task.scenario.policy if isinstance(found, Exception) else found
    return replace(task, scenario=replace(task.scenario, policy=policy), perform=perform)


def _perform(
    perform: Callable[..., Summary], error: Exception | None, scenario: Scenario, **options: Any
) -> Summary:
    if error:
        raise error
    return perform(scenario, **options) | {"found": label_of(scenario.policy)}
