"""The command that refits a preset to published measurements."""

from typing import Annotated

from typer import Argument, Option

from ..app import AsJson, Out, app


@app.command("fit-platform")
def fit_platform(
    platform: Annotated[str, Argument(metavar="PRESET")],
    names: Annotated[
        list[str] | None,
        Option("--experiment", metavar="NAME", help="Fit only its keys. [default: every one]"),
    ] = None,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Fit a preset's free keys to published figures, and check them on held-out ones."""
    from ...runs.folder import write_json
    from ...validation.published import platform_fit
    from ...validation.published.scorecard_findings import fit_findings
    from ..terminal import CommandRun, print_json, progress_bar
    from ..views.findings import show_findings

    with CommandRun() as job:
        chosen = platform_fit.experiments_to_fit(platform.lower(), names or ())
        folder = job.choose_folder(out, "platform-fit")
        with progress_bar("fitting") as progress:
            found = platform_fit.fit_platform(platform.lower(), chosen, progress)
        write_json(folder / "fit.json", found)
        platform_fit.save_platform(found, folder / "platform.yaml")
        print_json(found) if as_json else show_findings(fit_findings(found), titled=True)
