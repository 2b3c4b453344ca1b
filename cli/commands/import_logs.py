"""The command that turns other tools' counter logs into a run."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..app import AsJson, Out, Overrides, app

_ASSUMED_PLATFORM = "xeon-gold-6140"


@app.command("import")
def import_logs(
    logs: Annotated[
        list[Path],
        Argument(metavar="LOG...", help="Of pqos, perf stat or pcm-pcie, all started together."),
    ],
    platform: Annotated[
        str | None, Option(metavar="NAME", help="The machine that they are of: a preset or a file.")
    ] = None,
    scenario: Annotated[
        str | None,
        Option(metavar="FILE", help="Names the tenants, with their CPUs and masks at the time."),
    ] = None,
    policy: Annotated[
        str | None, Option(metavar="P", help="Record what this policy would have decided.")
    ] = None,
    interval: Annotated[
        str | None, Option(metavar="TIME", help="Between samples, where a log does not tell.")
    ] = None,
    overrides: Overrides = None,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Read counter logs into a run folder, for replay, diff and fit."""
    import sys
    from contextlib import redirect_stdout

    from ...scenarios.from_logs.importing import ImportedLogs
    from ..options import parse_duration
    from ..terminal import CommandRun, parse_overrides, print_json
    from ..views.run import show_run

    with CommandRun() as job:
        if not platform and not scenario:
            platform = _ASSUMED_PLATFORM
            job.warn([f"the machine is taken for a {platform}; --platform names yours"])
        keys = ({"platform": platform} if platform else {}) | parse_overrides(overrides)
        length = parse_duration("--interval", interval) if interval else None
        imported = ImportedLogs(logs, scenario, keys, length, policy)
        with redirect_stdout(sys.stderr):  # a policy's own prints
            summary = imported.save(job.choose_folder(out, imported.name))
        job.warn(summary["warnings"])
        (print_json if as_json else show_run)(summary)
