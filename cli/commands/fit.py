"""The command that turns a run's counters into a scenario."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..app import AsJson, Seed, app


@app.command()
def fit(
    run: Annotated[
        Path, Argument(metavar="RUN", help="The folder of a dry run, an import or any other run.")
    ],
    out: Annotated[
        Path | None, Option(metavar="FILE", help="The new scenario. [default: RUN-fitted.yaml]")
    ] = None,
    alternatives: Annotated[
        int, Option(help="Different scenarios to fit as well, which optimize tries its advice on.")
    ] = 8,
    keep: Annotated[
        list[str] | None, Option(metavar="TENANT", help="Use the workload that it declares.")
    ] = None,
    known: Annotated[
        Path | None,
        Option(metavar="FILE", help="A CSV of tenants' rates, latencies, drops or rings."),
    ] = None,
    seed: Seed = None,
    as_json: AsJson = False,
) -> None:
    """Fit a scenario to a run's counters, and say what they leave undetermined."""
    import sys

    from ...models import InputError
    from ...models.output import write_file
    from ...studies.fit.fitting import fit_run
    from ...studies.fit.known_table import read_known
    from ...studies.fit.output import fit_findings, scenario_text
    from ..terminal import CommandRun, print_json, progress_bar
    from ..views.findings import show_findings

    with CommandRun() as job:
        file = out or Path(f"{run.resolve().name}-fitted.yaml")
        if file.exists():
            raise InputError(f"{file} exists; choose another with --out, or remove it first")
        if not file.parent.is_dir():
            raise InputError(f"cannot write {file}: there is no folder {file.parent}")
        with progress_bar(run.name) as progress:
            result = fit_run(
                run,
                alternatives=alternatives,
                keep=keep or (),
                known=read_known(known) if known else None,
                seed=1 if seed is None else seed,
                progress=progress,
            )
        write_file(file, scenario_text(result), private=True)  # it keeps the tenants' commands
        again = [f"--keep={name}" for name in keep or ()] + [f"--known={known}"] * bool(known)
        print_json(result) if as_json else show_findings(fit_findings(result, again))
        job.warn(result["cautions"])
        print(f"The scenario is in {file}", file=sys.stderr)
