"""The commands that record, convert and inspect traces."""

import os
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from ..app import AsJson, app

if TYPE_CHECKING:
    from ...traces.files.reading import Hints

trace = Typer(
    help="Record, convert and inspect traces.", no_args_is_help=True, rich_markup_mode=None
)
app.add_typer(trace, name="trace")

Files = Annotated[
    list[Path],
    Argument(
        metavar="FILE...",
        help="A trace; or several files, or a drmemtrace folder, as the threads of one program.",
    ),
]
FormatName = Annotated[
    str | None,
    Option(
        "--format",
        metavar="NAME",
        help="If it cannot be told: champsim, cloudsuite, din, xdin, ramulator, csv and others.",
    ),
]
Physical = Annotated[
    bool | None,
    Option("--physical/--virtual", help="What the addresses are. [default: by the format]"),
]
Filtered = Annotated[
    bool | None,
    Option(
        "--filtered/--unfiltered",
        help="Whether it has been through an L1 already. [default: by the format]",
    ),
]
NewTrace = Annotated[
    Path | None,
    Option("--out", "-o", metavar="FILE", help="The trace to write. [default: NAME.wlt]"),
]
Force = Annotated[bool, Option("--force", help="Replace the file if it exists.")]
Small = Annotated[bool, Option("--small", help="Compress harder, and far more slowly.")]


@trace.command()
def info(
    files: Files,
    form: FormatName = None,
    physical: Physical = None,
    filtered: Filtered = None,
    as_json: AsJson = False,
) -> None:
    """Count a trace's instructions, loads, stores and distinct lines."""
    from ...traces.files.conversion import describe, trace_files
    from ...traces.files.reading import open_trace
    from ..terminal import CommandRun, print_json, progress_bar
    from ..views.trace import show_trace

    with CommandRun():
        hints = _hints(form, physical, filtered)
        with open_trace(trace_files(files), hints) as reading, progress_bar("reading", None):
            facts = describe(reading)
        (print_json if as_json else show_trace)(facts)


@trace.command()
def convert(
    files: Files,
    out: NewTrace = None,
    form: FormatName = None,
    physical: Physical = None,
    filtered: Filtered = None,
    small: Small = False,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Save a trace in waylab's own format, which is small and replays fastest."""
    from ...models import InputError
    from ...traces.files.conversion import new_file, save, trace_files
    from ...traces.files.reading import open_trace
    from ..terminal import CommandRun, print_json, progress_bar
    from ..views.trace import show_trace

    with CommandRun():
        if any(file.suffix == ".wlt" and not file.exists() for file in files[1:]):
            raise InputError("name the file to write with --out")
        out = out or _named_after(files[0])
        with (
            open_trace(trace_files(files), _hints(form, physical, filtered)) as reading,
            new_file(out, force, trace_files(files)) as stream,
            progress_bar("converting", None),
        ):
            facts = save(reading, stream, small)
        (print_json if as_json else show_trace)(facts | _written(out))


@trace.command(context_settings={"allow_interspersed_args": False})
def record(
    command: Annotated[list[str], Argument(metavar="-- PROGRAM [ARGS]...", help="What to run.")],
    out: NewTrace = None,
    skip: Annotated[
        str, Option(metavar="N", help="Instructions to leave out at the start: 5e8, 500M, or mark.")
    ] = "0",
    limit: Annotated[
        str | None, Option(metavar="N", help="Instructions to record; then the program is stopped.")
    ] = None,
    small: Small = False,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Run a program under Valgrind and record it. Ctrl-C keeps what was recorded."""
    from ...traces.files.conversion import new_file, save
    from ...traces.record import recorder
    from ..terminal import CommandRun, print_json
    from ..views.trace import show_trace

    with CommandRun() as job:
        out = out or _named_after(Path(command[0]))
        window = recorder.InstructionWindow.parse(skip, limit)
        with (
            new_file(out, force, _files_named(command)) as stream,
            recorder.record(command, window, sys.stderr if as_json else None) as recording,
        ):
            facts = save(recording.reading, stream, small)
        job.warn(recording.warnings)
        (print_json if as_json else show_trace)(facts | _written(out))


def _hints(form: str | None, physical: bool | None, filtered: bool | None) -> "Hints":
    from ...models import InputError
    from ...models.errors import suggest
    from ...traces.files.detection import FORMATS
    from ...traces.files.reading import Hints

    known = next((each for each in FORMATS if each == str(form).strip().lower()), None)
    if form is not None and not known:
        raise InputError(f"--format {form}: {suggest(form, FORMATS)}")
    return Hints(known, physical, filtered)


def _files_named(command: list[str]) -> list[Path]:
    words = [shutil.which(command[0]) or "", *(word.rpartition("=")[2] for word in command)]
    return [Path(word) for word in words if os.path.isfile(word)]  # noqa: PTH113  (any length)


def _named_after(path: Path) -> Path:
    name = Path(path.absolute().name)
    packed = name.suffix.lower() in (".gz", ".xz", ".bz2", ".zst", ".zip")
    return Path(f"{Path(name.stem).stem if packed else name.stem}.wlt")


def _written(out: Path) -> dict[str, object]:
    return {"file": str(out), "file_bytes": out.stat().st_size}
