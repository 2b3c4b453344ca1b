"""Comparing policies on many mixes of workloads from a pool."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..models import InputError
from ..runs.folder import write_json
from ..runs.summary_types import Summary
from ..scenarios import Scenario
from ..scenarios.scenario import Location
from ..scenarios.schema.policy_choice import PolicyLike
from .execution.entries import labelled
from .execution.equal_work import on_equal_work, work_alone
from .execution.executors import choose_workers
from .execution.fingerprint import fingerprint
from .execution.result_cache import SUPPORTING
from .execution.task_runner import TaskRunner
from .execution.tasks import Task
from .mix_pools import MixPool
from .results.records import record_of
from .results.rows import tenant_rows
from .search.resolve_best_static import with_searches_made
from .sweeping import SweepFailed

if TYPE_CHECKING:
    import polars as pl


def mixes(
    pool: Location,
    policies: Sequence[PolicyLike],
    *,
    count: int = 20,
    size: int = 4,
    overrides: Mapping[str, Any] | None = None,
    seed: int | None = None,
    exact: bool = False,
    out: Location | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Callable[[float], None] | None = None,
) -> pl.DataFrame:
    """A row for each of `count` mixes of `size` of the pool's tenants, each policy and tenant.

    A tenant's slowdown is timed over the work that it does alone in the pool's duration. It
    resumes and fails as `sweep` does.
    """
    from .results.tables import table_of, write_results

    members = MixPool(pool, {**(overrides or {}), **({} if seed is None else {"seed": seed})})
    any_one = next(iter(members.alone.values()))
    if not (contenders := labelled(any_one, policies)):
        raise InputError("there is no policy to compare")
    drawn = members.draw(count, size, any_one.timeline.seed)
    cells = {
        (number, label): _task(
            f"mix {number}, policy {label}", replace(mix, policy=c.policy), exact
        )
        for number, mix in enumerate(map(members.mix, drawn), 1)
        for label, c in contenders.items()
    }
    used = {name: members.alone[name] for names in drawn for name in names}
    folder = None if out is None else Path(out).absolute()
    with TaskRunner(choose_workers(workers, scheduler, "sim"), folder, progress) as runner:
        runner.results.refuse_others(
            {task.key: task.label for task in cells.values()}, "set of mixes"
        )
        runner.expected_runs += len(cells) + len(used)
        alone = _run_alone(runner, used, exact)
        tasks = [_doing(task, alone, exact) for task in cells.values()]
        outcomes = runner.run(with_searches_made(runner, tasks, exact))
        rows = [
            {"mix": number, "members": " + ".join(drawn[number - 1]), "policy": label, **row}
            for (number, label), task in cells.items()
            if not isinstance(run := outcomes[task.key], Exception)
            for row in tenant_rows(run)
        ]
        table = table_of(rows, ["mix", "members", "policy", "tenant"])
        record = record_of(members.name, {t.label: outcomes[t.key] for t in cells.values()})
        if folder:
            write_results(table, folder)
            plan = {"policies": list(contenders), "seed": any_one.timeline.seed, "mixes": drawn}
            write_json(folder / "mixes.json", record | plan)
    if record["failures"]:
        raise SweepFailed(record["failures"], table)
    return table


def _task(label: str, scenario: Scenario, exact: bool, prefix: str = "") -> Task:
    key = prefix + fingerprint(scenario, exact, "equal work")
    task = Task(key, label, scenario, partial(work_alone, exact=exact))
    return task.with_seed(scenario.timeline.seed)


def _doing(task: Task, alone: Mapping[str, Summary], exact: bool) -> Task:
    own = {name: alone[name] for name in task.scenario.timeline.tenants}
    return replace(task, perform=partial(on_equal_work, alone=own, exact=exact))


def _run_alone(
    runner: TaskRunner, alone: Mapping[str, Scenario], exact: bool
) -> dict[str, Summary]:
    tasks = {
        name: _task(f"{name} alone", each.alone(name, each.timeline.duration_ns), exact, SUPPORTING)
        for name, each in alone.items()
    }
    runs = runner.run_or_raise(tasks.values())
    return {name: runs[task.key] for name, task in tasks.items()}
