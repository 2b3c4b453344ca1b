"""Running many scenarios at once. The kernel releases the GIL, so threads use every core."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from threading import Event

from ..models import RunError
from ..models.units import NS_PER_SECOND
from ..runs.summary import Summary
from ..scenarios import Scenario, run


class _Cancelled(Exception):
    """The batch was interrupted."""


@dataclass(frozen=True)
class Cell:
    scenario: Scenario
    out: Path | None


def run_cells(
    cells: Sequence[Cell], exact: bool, backend: str, progress: Callable[[float], None]
) -> list[Summary | RunError]:
    """One failed run does not stop the others. `progress` is given how many runs are done."""
    done = [0.0] * len(cells)
    cancelled = Event()

    def run_cell(index: int) -> Summary | RunError:
        scenario = cells[index].scenario

        def report(seconds: float) -> None:
            if cancelled.is_set():
                raise _Cancelled
            if duration_ns := scenario.timeline.duration_ns:
                done[index] = seconds * NS_PER_SECOND / duration_ns
                progress(sum(done))

        try:
            return run(
                scenario, exact=exact, backend=backend, out=cells[index].out, progress=report
            )
        except RunError as error:
            return error
        finally:
            done[index] = 1
            progress(sum(done))

    with ThreadPoolExecutor(os.cpu_count()) as threads:
        try:
            return list(threads.map(run_cell, range(len(cells))))
        finally:
            cancelled.set()
