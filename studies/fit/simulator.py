"""Simulating workloads as a log was counted, and comparing the two."""

from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from ...runs.summary_types import Summary
from ...scenarios import Scenario
from ..execution.quick_runs import run_all
from .duels import as_counted, under_rival
from .observed import Point
from .run_input import Source

_USUAL_BATCHES = 24


class Simulated(NamedTuple):
    usual: Summary  # the run under the usual allocation
    points: list[Point]


class Simulator:
    def __init__(self, progress: Callable[[float], None], fits: int = 1) -> None:
        self._progress, self._batches = progress, count()
        self._usual_batches = fits * _USUAL_BATCHES

    def run(self, scenarios: Sequence[Scenario], folder: Path | None = None) -> list[Summary]:
        done = next(self._batches)
        return run_all(
            scenarios,
            False,
            lambda x: self._progress(min((done + x) / self._usual_batches, 1)),
            folder,
        )

    def counts(self, source: Source, usual: Sequence[Scenario]) -> list[Simulated]:
        if len(source.points) == 1:
            return [Simulated(run, [source.main.with_counts_of(run)]) for run in self.run(usual)]
        replay = source.replay()
        rivals = list(map(under_rival, usual)) if source.duel_is_open else []
        with TemporaryDirectory() as name:
            runs = self.run([*map(replay.scenario, [*usual, *rivals]), *usual], Path(name))
            others = [
                replay.points(Path(name, run["run"]), source.platform.clock_hz)
                for run in runs[: -len(usual)]
            ]
        counts = []
        for index, run in enumerate(runs[-len(usual) :]):
            main = source.main.with_counts_of(run)
            points = [main, *others[index]]
            if rivals:
                points = as_counted(source, points, [main, *others[len(usual) + index]])
            counts.append(Simulated(run, points))
        return counts
