"""Comparing policies on one scenario, each tenant against its own solo run."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from ..models import InputError, RunError
from ..models.errors import PRINTED
from ..runs.folder import write_json
from ..runs.summary_types import Summary
from ..scenarios import Scenario, load
from ..scenarios.scenario import Location, Source
from ..scenarios.schema.policy_choice import PolicyLike
from .execution.entries import labelled, left_out, seed_range
from .execution.executors import choose_workers
from .execution.host_budget import Booking, Estimated, OutOfTime
from .execution.solo import judged, solo_tasks
from .execution.task_runner import TaskRunner
from .execution.tasks import Method, Outcome, Task
from .results.rows import tenant_rows
from .results.statistics import averaged
from .search.resolve_best_static import with_searches_made

LEFT_OUT_FILE = "left-out.json"
Comparison = dict[str, Summary]
_BySeed = dict[int, dict[str, Task]]  # and then by policy or tenant


class PartlyFailed(RunError):
    """Some runs failed; `comparison` holds what the others give."""

    def __init__(self, message: str, comparison: Comparison) -> None:
        super().__init__(message)
        self.comparison = comparison


def compare(
    scenario: Scenario | Source,
    policies: Sequence[PolicyLike],
    *,
    seeds: int = 3,
    seed: int | None = None,
    exact: bool = False,
    backend: str = "sim",
    out: Location | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    budget: str | None = None,
    estimated: Estimated = None,
    progress: Callable[[float], None] | None = None,
) -> Comparison:
    """Maps each policy to its summary, averaged over `seeds` seeds counted up from `seed`.

    Each summary gains `runs`, `ci95`, `system_throughput`, `mean_slowdown`, `unfairness`, the
    names of the `critical` tenants, and each tenant's `slowdown`.
    Given the same `out` again, it makes only the runs that are missing.
    `progress` is given the share that is done. Raises PartlyFailed, at the end, if a run fails.
    On the host, `estimated` is told the time before the first run, and `budget` limits it.
    """
    base = scenario if isinstance(scenario, Scenario) else load(scenario)
    if not (contenders := labelled(base, policies)):
        raise InputError("there is no policy to compare")
    chosen_seeds, method = seed_range(base, seeds, seed), Method(exact, backend)
    chosen_workers = choose_workers(workers, scheduler, backend, prefer_threads=True)
    booking = Booking(backend, budget, estimated)
    folder = None if out is None else Path(out).absolute()
    unseeded = {label: method.task(label, each) for label, each in contenders.items()}
    together = {
        each: _kept({k: task.with_seed(each) for k, task in unseeded.items()}, folder, "policies")
        for each in chosen_seeds
    }

    def solos(outcomes: Mapping[str, Outcome]) -> _BySeed:
        return {
            each: _kept(_solo_tasks(base.with_seed(each), method, tasks, outcomes), folder, "solo")
            for each, tasks in together.items()
        }

    with TaskRunner(chosen_workers, folder, progress) as runner:
        runner.results.refuse_others(
            {task.key: task.label for task in _tasks(together)}, "comparison"
        )
        runner.expected_runs += seeds * (len(contenders) + len(base.timeline.tenants))
        early = solos({}) if base.timeline.duration_ns else {}
        # Simulated, the short solo runs go last, so that the workers end together. A real machine
        # goes seed by seed, so that its drift spreads over all the policies.
        tasks = _tasks(together) + _tasks(early) if backend == "sim" else _tasks(together, early)
        outcomes = runner.run(with_searches_made(runner, booking.arrange(runner, tasks), exact))
        has_finished = any(not isinstance(each, Exception) for each in outcomes.values())
        alone = solos(outcomes) if has_finished else {}
        outcomes |= runner.run(_tasks(alone))
        in_time = {
            each: tasks
            for each, tasks in together.items()
            if not any(
                isinstance(outcomes[task.key], OutOfTime) for task in _tasks({each: tasks}, alone)
            )
        }
        declared = (plan.tenant for plan in base.timeline.plans)
        critical = list({each.name: None for each in declared if each.priority == "critical"})
        comparison = {
            label: averaged(runs) | {"critical": critical, "runs": runs}
            for label in contenders
            if (runs := _judged_runs(label, in_time, alone, outcomes))
        }
        if folder and comparison:
            _write(comparison, folder)
            failed = {
                label: f"it failed: {str(error).partition(PRINTED)[0]}"
                for tasks in together.values()
                for label, task in tasks.items()
                if label not in comparison and isinstance(error := outcomes[task.key], Exception)
            }
            write_json(folder / LEFT_OUT_FILE, left_out(base, policies) | failed)
    _raise_failures(_tasks(together, alone if comparison else {}), outcomes, comparison)
    return comparison


def _solo_tasks(
    scenario: Scenario,
    method: Method,
    together: Mapping[str, Task],
    outcomes: Mapping[str, Outcome],
) -> dict[str, Task]:
    """Without a duration, a tenant that never ends has one for each policy, as long as its run."""
    if scenario.timeline.duration_ns:
        return solo_tasks(scenario, method)
    return {
        name if task.scenario.timeline.duration_ns is None else _as_long_as(name, label): task
        for label, each in together.items()
        if not isinstance(run := outcomes[each.key], Exception)
        for name, task in solo_tasks(scenario, method, run).items()
    }


def _as_long_as(tenant: str, label: str) -> str:
    return f"{tenant}, as long as {label}"


def _tasks(*groups: _BySeed) -> list[Task]:
    return [task for seed in groups[0] for group in groups for task in group.get(seed, {}).values()]


def _kept(tasks: Mapping[str, Task], folder: Path | None, kind: str) -> dict[str, Task]:
    """A label is the user's text, so only its plain characters go into a path."""
    kept = {}
    names: set[str] = set()
    for label, task in tasks.items():
        name = re.sub(r"[^a-z0-9]+", "-", label.lower())[-60:].strip("-") or "unnamed"
        while name in names:
            name += f"-{len(names) + 1}"
        names.add(name)
        place = f"{kind}/{name}/seed-{task.scenario.timeline.seed}"
        kept[label] = task.kept_in(folder, place) if folder else task
    return kept


def _judged_runs(
    label: str, together: _BySeed, alone: _BySeed, outcomes: Mapping[str, Outcome]
) -> list[Summary]:
    """None unless every seed finished, since a mean of the lucky ones would flatter a policy."""
    runs = []
    for seed, tasks in together.items():
        if isinstance(run := outcomes[tasks[label].key], Exception):
            return []
        own = {
            n: alone[seed].get(_as_long_as(n, label), alone[seed].get(n)) for n in run["tenants"]
        }
        solos = {name: outcomes[task.key] for name, task in own.items() if task}
        finished = {k: None if isinstance(each, Exception) else each for k, each in solos.items()}
        runs.append(judged(run, finished))
    return runs


def _write(comparison: Comparison, folder: Path) -> None:
    from .results.tables import table_of, write_results

    rows = [
        {"policy": label, "seed": run["seed"], **row}
        for label, summary in comparison.items()
        for run in summary["runs"]
        for row in tenant_rows(run)
    ]
    write_results(table_of(rows, ["policy", "seed", "tenant"]), folder)
    write_json(folder / "comparison.json", comparison)


def _raise_failures(
    tasks: Iterable[Task], outcomes: Mapping[str, Outcome], comparison: Comparison
) -> None:
    """Each cause is given once, with the first run that met it."""
    failed = [(t, error) for t in tasks if isinstance(error := outcomes[t.key], Exception)]
    causes: dict[str, str] = {}
    for task, error in failed:
        causes.setdefault(str(error), f"{task.label}: {error}")
    if failed and not comparison and all(isinstance(error, InputError) for _, error in failed):
        raise InputError("\n".join(causes))
    if failed:
        raise PartlyFailed("\n".join(causes.values()), comparison)
