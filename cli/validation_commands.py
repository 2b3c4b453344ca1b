"""The commands that hold the simulator against measurements."""

from typing import Annotated

from typer import Argument, Exit, Option

from .app import AsJson, Out, app


@app.command()
def validate(
    names: Annotated[
        list[str] | None, Argument(metavar="[EXPERIMENT]...", help="[default: every one]")
    ] = None,
    quick: Annotated[bool, Option("--quick", help="Only the short experiments.")] = False,
    accept_known: Annotated[
        bool, Option("--accept-known", help="Exit with 0 if every miss is a known one.")
    ] = False,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Reproduce measurements of real Xeons; exit with 1 if a figure is missed."""
    from ..runs.folder import write_json
    from ..studies.reports.page import write_page
    from ..validation.scorecard import chosen_experiments, score
    from ..validation.scorecard_findings import scorecard_findings
    from ..validation.scorecard_page import scorecard_page
    from .findings_view import show_findings
    from .terminal import Job, print_json, progress_bar

    with Job() as job:
        chosen = chosen_experiments(names or (), quick)
        folder = job.choose_folder(out, "validation")
        with progress_bar("validating") as progress:
            card = score(chosen, progress)
        write_json(folder / "scorecard.json", card)
        print_json(card) if as_json else show_findings(scorecard_findings(card), titled=True)
        write_page(scorecard_page(card), folder / "report.html")
    verdicts = card["verdicts"]
    raise Exit(1 if verdicts["missed"] or (verdicts["known miss"] and not accept_known) else 0)
