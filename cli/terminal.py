"""What every command does alike: errors, exit status, progress and the results folder."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path
from types import TracebackType
from typing import Self

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from ..models import InputError, RunError
from ..runs.folder import claim_folder

_RESULTS = Path("waylab-runs")


def console(stderr: bool = False) -> Console:
    """Names are the user's text, so none of it is read as markup. A pipe gets unbroken lines."""
    stream = sys.stderr if stderr else sys.stdout
    width = None if stream.isatty() else 200
    return Console(file=stream, width=width, markup=False, emoji=False, highlight=False)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def parse_overrides(pairs: Iterable[str] | None) -> dict[str, str]:
    overrides: dict[str, str] = {}
    for pair in pairs or ():
        key, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"--set {pair}: expected KEY=VALUE, such as ddio.ways=4")
        overrides.pop(key.strip(), None)  # a repeat must come after the keys that it overrides
        overrides[key.strip()] = value
    return overrides


@contextmanager
def progress_bar(label: str, total: float | None = 1) -> Iterator[Callable[[float], None]]:
    """Shown on a terminal's standard error, where a policy's own prints go meanwhile."""
    errors = console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    bar = Progress(
        *columns,
        TimeElapsedColumn(),
        console=errors,
        transient=True,
        disable=not sys.stderr.isatty(),
    )
    task = bar.add_task(label, total=total)
    with redirect_stdout(sys.stderr), bar:
        yield lambda done: bar.update(task, completed=done)


class CommandRun:
    """Turns failures into one message and an exit status, and says where results are."""

    def __init__(self) -> None:
        self._folder: Path | None = None

    def choose_folder(self, out: Path | None, name: str) -> Path:
        self._folder = claim_folder(out) if out else _new_folder(name)
        return self._folder

    def warn(self, warnings: Iterable[str]) -> None:
        for warning in warnings:
            print(f"warning: {warning}", file=sys.stderr)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        expected = isinstance(error, InputError | RunError | OSError | KeyboardInterrupt)
        if expected:
            print(f"error: {str(error) or 'interrupted'}", file=sys.stderr)
        if self._folder and any(self._folder.iterdir()):
            print(f"Results{' so far' if error else ''} are in {self._folder}", file=sys.stderr)
        elif self._folder and self._folder.parent == _RESULTS:
            self._folder.rmdir()
        if expected:
            raise typer.Exit(2 if isinstance(error, InputError) else 1)


def _new_folder(name: str) -> Path:
    number = 1
    while True:
        with suppress(FileExistsError):
            folder = _RESULTS / f"{name}-{number}"
            folder.mkdir(parents=True)
            return folder
        number += 1
