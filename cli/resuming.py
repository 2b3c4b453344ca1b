"""The folder of a study that can be interrupted and taken up again."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ..studies.execution.result_cache import holds_journal
from .terminal import CommandRun


@contextmanager
def study_folder(
    job: CommandRun, out: Path | None, name: str, only_check: bool = False
) -> Iterator[Path]:
    if out and holds_journal(out):
        print(f"Resuming in {out}", file=sys.stderr)
        folder = out
    elif only_check:
        with TemporaryDirectory() as scratch:
            yield Path(scratch)
        return
    else:
        folder = job.choose_folder(out, name)
    try:
        yield folder
    except KeyboardInterrupt:
        print(f"To go on, repeat the command with --out {folder}", file=sys.stderr)
        raise
