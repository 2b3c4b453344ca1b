"""The command that runs another program against a simulated machine's resctrl."""

from typing import Annotated

from typer import Argument, Exit

from ..app import Exact, Out, Overrides, ScenarioName, Seed, app


@app.command()
def emulate(
    scenario: ScenarioName,
    command: Annotated[
        list[str] | None,
        Argument(metavar="[-- COMMAND...]", help="What to run. [default: a shell]"),
    ] = None,
    overrides: Overrides = None,
    seed: Seed = None,
    exact: Exact = False,
    out: Out = None,
) -> None:
    """Run a program with /sys/fs/resctrl as a simulated machine.

    It ends when the program or the scenario does, with the program's exit status.
    """
    import os
    import signal
    import sys
    from contextlib import redirect_stdout

    from ...scenarios import emulation, load
    from ..terminal import CommandRun, parse_overrides
    from ..views.run import show_run

    with CommandRun() as job:
        loaded = load(scenario, parse_overrides(overrides))
        loaded = loaded if seed is None else loaded.with_seed(seed)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        words, folder = (
            command or [os.environ.get("SHELL", "sh")],
            job.choose_folder(out, loaded.name),
        )
        summary, status = emulation.emulate(loaded, words, folder, exact, is_shell=not command)
        job.warn(summary["warnings"])
        with redirect_stdout(sys.stderr):  # standard output is the program's
            show_run(summary)
    raise Exit(status)
