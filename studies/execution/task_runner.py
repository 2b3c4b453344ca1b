"""Running many tasks so that none is done twice, and one's failure spares the others."""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Self

from ...models import RunError
from ...models.parsing.units import NS_PER_SECOND
from ...runs.summary_types import Summary
from ...traces.sharing import sharing
from .executors import WAKE_SECONDS, Workers
from .result_cache import ResultCache
from .tasks import Outcome, Progress, Task, perform_packed


class _Abandoned(BaseException):
    """Ends the runs on other threads once the study has been interrupted."""


class TaskRunner:
    """Workers start with the first task that the journal lacks.

    `progress` is given the share that is done of `expected_runs`, which a study adds to.
    """

    def __init__(
        self, workers: Workers, folder: Path | None, progress: Callable[[float], None] | None = None
    ) -> None:
        self.results = ResultCache(folder)
        self.expected_runs = 0
        self.perform: Callable[[Task, Progress], Outcome] = Task.outcome  # in this process
        self._workers = workers
        self._progress = progress
        self._outcomes: dict[str, Outcome] = {}
        self._partly_done: dict[str, float] = {}
        self._executor: Executor | None = None
        self._exits, self._sharing = ExitStack(), ExitStack()
        self._closed = False

    def __enter__(self) -> Self:
        self._sharing.enter_context(sharing())
        return self

    def __exit__(self, *_: object) -> None:
        self._closed = True
        self._stop_workers()
        self._sharing.close()
        self.results.close()

    def run(self, tasks: Iterable[Task]) -> dict[str, Outcome]:
        """Outcomes by key. Tasks start in the order given."""
        distinct = {task.key: task for task in tasks}
        for key in distinct.keys() - self._outcomes.keys():
            if (kept := self.results.get(key)) is not None:
                self._outcomes[key] = kept
        waiting = deque(task for key, task in distinct.items() if key not in self._outcomes)
        for task, outcome in self._finish(waiting):
            if not isinstance(outcome, Exception):
                self.results.add(task.key, task.label, outcome)
            self._partly_done.pop(task.key, None)
            self._outcomes[task.key] = outcome
            self._report()
        return {key: self._outcomes[key] for key in distinct}

    def run_or_raise(self, tasks: Collection[Task]) -> dict[str, Summary]:
        """For runs that a study cannot do without."""
        outcomes, runs = self.run(tasks), {}
        for task in tasks:
            if isinstance(outcome := outcomes[task.key], Exception):
                raise type(outcome)(f"{task.label}: {outcome}")
            runs[task.key] = outcome
        return runs

    def _finish(self, waiting: deque[Task]) -> Iterator[tuple[Task, Outcome]]:
        """A dead worker takes its pool's tasks with it. Run alone, they show which is to blame."""
        while waiting:
            suspects: list[Task] = []
            yield from self._until_broken(waiting, suspects)
            for suspect in suspects:
                guilty: list[Task] = []
                yield from self._until_broken(deque([suspect]), guilty)
                if guilty:
                    yield suspect, RunError("its worker process died, as it did on a second try")

    def _until_broken(
        self, waiting: deque[Task], lost: list[Task]
    ) -> Iterator[tuple[Task, Outcome]]:
        running: dict[Future[Outcome], Task] = {}
        while running or (waiting and not lost):
            while waiting and not lost and len(running) < self._workers.backlog:
                task = waiting.popleft()
                try:
                    running[self._submit(task)] = task
                except BrokenExecutor:
                    lost.append(task)
            for future in wait(running, WAKE_SECONDS, FIRST_COMPLETED).done:
                task = running.pop(future)
                if future.cancelled():
                    raise RunError("the scheduler is gone, or has cancelled the runs")
                if isinstance(error := future.exception(), BrokenExecutor):
                    lost.append(task)
                else:
                    yield task, RunError(str(error)) if error else future.result()
        if lost:
            self._stop_workers()

    def _submit(self, task: Task) -> Future[Outcome]:
        self._executor = self._executor or self._exits.enter_context(self._workers.open())
        if self._workers.in_this_process:
            return self._executor.submit(self.perform, task, partial(self._tick, task))
        return self._executor.submit(perform_packed, task.packed())

    def _tick(self, task: Task, seconds: float) -> None:
        if self._closed:
            raise _Abandoned
        if duration_ns := task.scenario.timeline.duration_ns:
            self._partly_done[task.key] = min(seconds * NS_PER_SECOND / duration_ns, 1)
            self._report()

    def _report(self) -> None:
        done = len(self._outcomes) + sum(self._partly_done.copy().values())
        if self._progress and done:
            self._progress(done / max(self.expected_runs, done))

    def _stop_workers(self) -> None:
        self._executor = None
        self._exits.close()
