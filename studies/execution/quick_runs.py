"""A few short simulations at once, for a study that keeps no folder and needs them all."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from ...runs.summary_types import Summary
from ...scenarios import Scenario
from .executors import choose_workers
from .task_runner import TaskRunner
from .tasks import Method


def run_all(
    scenarios: Sequence[Scenario],
    exact: bool = False,
    progress: Callable[[float], None] | None = None,
    folder: Path | None = None,
) -> list[Summary]:
    """They search for no peak rates, so they may lack EMU.

    With a `folder`, each is kept there, under the name in its `run`.
    """
    method = Method(exact, judges_targets=False)
    scenarios = [replace(e, timeline=replace(e.timeline, finds_peaks=False)) for e in scenarios]
    tasks = [method.task(each.name, each).with_seed(each.timeline.seed) for each in scenarios]
    if folder:
        tasks = [task.kept_in(folder, task.key) for task in tasks]
    with TaskRunner(
        choose_workers(None, None, "sim", prefer_threads=True), None, progress
    ) as runner:
        runner.expected_runs = len(tasks)
        outcomes = runner.run(tasks)
    summaries = []
    for task in tasks:
        if isinstance(outcome := outcomes[task.key], Exception):
            raise outcome
        summaries.append(outcome)
    return summaries
