"""Running every combination of some scenario keys, policies and seeds."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..models import InputError, RunError
from ..runs.folder import write_json
from ..runs.summary_types import Record, Summary
from ..scenarios import Scenario, load
from ..scenarios.scenario import Location, Source
from ..scenarios.schema.policy_choice import PolicyLike
from .execution.executors import choose_workers
from .execution.host_budget import Booking, Estimated
from .execution.solo import judged_by, solo_tasks
from .execution.task_runner import TaskRunner
from .execution.tasks import Method, Outcome, Task
from .results.records import record_of
from .results.rows import Row, as_column, tenant_rows
from .search.resolve_best_static import with_searches_made
from .sweep_cells import SweepPlan, SweepPoint, plan_sweep

if TYPE_CHECKING:  # workers import this package, and have no use for Polars
    import polars as pl


class SweepFailed(RunError):
    """Some cells failed: `failures` names each and its cause, and `table` holds the others."""

    def __init__(self, failures: Mapping[str, str], table: pl.DataFrame) -> None:
        super().__init__(describe_failures(failures))
        self.failures = failures
        self.table = table


@dataclass(frozen=True)
class _Cell:
    point: SweepPoint
    seed: int
    task: Task | InputError


def sweep(
    scenario: Scenario | Source,
    vary: Mapping[str, str | Iterable[Any]] | None = None,
    policies: Sequence[PolicyLike] = (),
    *,
    seeds: int = 1,
    seed: int | None = None,
    exact: bool = False,
    backend: str = "sim",
    out: Location | None = None,
    slowdown: bool = False,
    keep_runs: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    budget: str | None = None,
    estimated: Estimated = None,
    progress: Callable[[float], None] | None = None,
) -> pl.DataFrame:
    """A row for each cell and tenant. `vary` maps dotted keys to values, or to text like `2..6`.

    Given the same `out` again, it runs only the cells that are not there yet. `slowdown` adds solo
    runs and the figures that need them. `keep_runs` keeps each cell's run folder. Raises
    SweepFailed, once the rest are done, if any cell fails.
    On the host, `estimated` is told the time before the first run, and `budget` limits it.
    """
    from .results.tables import read_table, table_of, write_results

    base = scenario if isinstance(scenario, Scenario) else load(scenario)
    method = Method(exact, backend)
    chosen_workers = choose_workers(workers, scheduler, backend)
    booking = Booking(backend, budget, estimated)
    folder = None if out is None else Path(out).absolute()
    if keep_runs and folder is None:
        raise InputError("keep_runs needs a folder: give `out`")
    if folder and (earlier := folder / "results.parquet").is_file():
        slowdown |= "slowdown" in read_table(earlier).columns  # or its columns would be lost
    plan = plan_sweep(base, vary or {}, policies, seeds, seed)
    cells = _cells(plan, method, folder if keep_runs or backend != "sim" else None)
    # Seed by seed, so that drift on a real machine spreads over all the points.
    tasks = [c.task for c in sorted(cells, key=lambda c: c.seed) if isinstance(c.task, Task)]
    with TaskRunner(chosen_workers, folder, progress) as runner:
        keys = {task.key: task.label for task in tasks}
        runner.results.refuse_others(keys, "sweep")
        runner.expected_runs += len(keys) + slowdown * len(plan.seeds) * len(base.timeline.tenants)
        solos = (solo_tasks(task.scenario, method).values() for task in tasks if slowdown)
        ordered = booking.arrange(runner, tasks, later=chain.from_iterable(solos))
        outcomes = runner.run(with_searches_made(runner, ordered, exact))
        if slowdown:
            outcomes |= _judged(runner, method, tasks, outcomes)
        results = [outcomes[c.task.key] if isinstance(c.task, Task) else c.task for c in cells]
        labels = (f"{cell.point.label}, seed {cell.seed}" for cell in cells)
        record = record_of(base.name, dict(zip(labels, results, strict=True))) | _described(plan)
        rows = _rows(plan, cells, results)
        table = table_of(rows, ["cell", *plan.varied, "policy", "seed", "tenant"])
        if folder:
            write_results(table, folder)
            write_json(folder / "sweep.json", record)
    if record["failures"]:
        raise SweepFailed(record["failures"], table)
    return table


def describe_failures(failures: Mapping[str, str], most: int = 20) -> str:
    lines = [f"{len(failures)} failed; the others are kept"]
    lines += [f"{label}: {cause}" for label, cause in list(failures.items())[:most]]
    return "\n".join(lines + [f"and {len(failures) - most} more"] * (len(failures) > most))


def _cells(plan: SweepPlan, method: Method, keep_in: Path | None) -> list[_Cell]:
    cells = []
    for point in plan.points:
        if isinstance(point.scenario, InputError):
            cells += [_Cell(point, seed, point.scenario) for seed in plan.seeds]
            continue
        unseeded = method.task(point.label, point.scenario)
        for seed in plan.seeds:
            task = unseeded.with_seed(seed)
            task = task.kept_in(keep_in, f"runs/{task.key}") if keep_in else task
            cells.append(_Cell(point, seed, task))
    return cells


def _judged(
    runner: TaskRunner, method: Method, tasks: Sequence[Task], outcomes: Mapping[str, Outcome]
) -> dict[str, Outcome]:
    finished = {key: each for key, each in outcomes.items() if not isinstance(each, Exception)}
    solos = {
        task.key: solo_tasks(task.scenario, method, finished[task.key])
        for task in tasks
        if task.key in finished
    }
    alone = runner.run(task for each in solos.values() for task in each.values())
    return {key: judged_by(finished[key], each, alone) for key, each in solos.items()}


def _rows(
    plan: SweepPlan, cells: Sequence[_Cell], results: Sequence[Summary | Exception]
) -> list[Row]:
    shown = {
        key: dict(zip(map(str, values), as_column(values), strict=True))
        for key, values in plan.varied.items()
    }
    rows = []
    for index, (cell, result) in enumerate(zip(cells, results, strict=True)):
        if not isinstance(result, Exception):
            setting = {key: shown[key][str(value)] for key, value in cell.point.setting.items()}
            head = {"cell": index, **setting, "policy": cell.point.policy, "seed": cell.seed}
            rows += [head | row for row in tenant_rows(result)]
    return rows


def _described(plan: SweepPlan) -> Record:
    return {
        "vary": {key: as_column(values) for key, values in plan.varied.items()},
        "policies": list(dict.fromkeys(point.policy for point in plan.points)),
        "seeds": list(plan.seeds),
    }
