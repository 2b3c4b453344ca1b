"""The commands that hold the simulator against measurements."""

from typing import Annotated

from typer import Argument, Exit, Option

from ..app import AsJson, BackendName, Out, app
from .validate_host import Calibrated, Disk, Traffic, UntriedDdio, validate_host


@app.command()
def validate(
    names: Annotated[
        list[str] | None, Argument(metavar="[EXPERIMENT]...", help="[default: every one]")
    ] = None,
    quick: Annotated[bool, Option("--quick", help="Only the short experiments.")] = False,
    accept_known: Annotated[
        bool,
        Option("--accept-known/--strict", help="Whether a known miss that has not grown passes."),
    ] = True,
    backend: BackendName = "sim",
    platform: Calibrated = None,
    disk: Disk = None,
    traffic: Traffic = None,
    untried_ddio: UntriedDdio = False,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Reproduce measurements of real servers; exit with 1 if a miss is new or has grown.

    With --backend host, measure this machine instead, and hold the simulator against that.
    """
    if backend == "host":
        chosen_dma = {"disk": disk, "traffic": traffic, "untried_ddio": untried_ddio}
        passed = validate_host(platform, out, as_json, names=names or (), quick=quick, **chosen_dma)
        raise Exit(0 if passed else 1)

    from ...models import InputError
    from ...runs.folder import write_json
    from ...scenarios.runner import check_backend
    from ...studies.reports.page import write_page
    from ...validation.published.scorecard import chosen_experiments, score
    from ...validation.published.scorecard_findings import scorecard_findings
    from ...validation.published.scorecard_page import scorecard_page
    from ..terminal import CommandRun, print_json, progress_bar
    from ..views.findings import show_findings

    with CommandRun() as job:
        check_backend(backend)
        if platform or disk or traffic or untried_ddio:
            raise InputError("--platform, --disk, --traffic and --untried-ddio are for the host")
        chosen = chosen_experiments(names or (), quick)
        folder = job.choose_folder(out, "validation")
        with progress_bar("validating") as progress:
            card = score(chosen, progress)
        write_json(folder / "scorecard.json", card)
        print_json(card) if as_json else show_findings(scorecard_findings(card), titled=True)
        write_page(scorecard_page(card), folder / "report.html")
    verdicts = card["verdicts"]
    raise Exit(1 if verdicts["missed"] or (verdicts["known miss"] and not accept_known) else 0)
