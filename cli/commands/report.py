"""The commands that write files for people: a report, and a study to start from."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..app import AsJson, app


@app.command()
def report(
    folder: Annotated[
        Path, Argument(metavar="DIR", help="The folder of a run, a study or a validation.")
    ],
    export: Annotated[
        list[str] | None,
        Option(metavar="FORMAT", help="Also save each chart, with its CSV: pdf, png or svg."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write DIR/report.html, which opens offline."""
    from ...studies.reports.folders import PAGES, write_report
    from ...studies.results.records import read_record
    from ...validation.diff.page import diff_page
    from ...validation.published.scorecard_page import scorecard_page
    from ...validation.testbed.report import page_of
    from ..terminal import CommandRun, print_json

    with CommandRun():
        pages = {
            **PAGES,
            "testbed.json": lambda at: page_of(read_record(at / "testbed.json")),
            "diff.json": lambda at: diff_page(read_record(at / "diff.json")),
            "scorecard.json": lambda at: scorecard_page(read_record(at / "scorecard.json")),
        }
        formats = ",".join(export or ()).replace(",", " ").split()
        written = [str(file) for file in write_report(folder, formats, pages)]
        print_json(written) if as_json else print(*written, sep="\n")


@app.command()
def init(
    scenario: Annotated[
        str, Argument(metavar="NAME", help="A bundled scenario, from `waylab list`.")
    ],
    folder: Annotated[
        Path, Argument(metavar="[DIR]", help="Where to write. No file is replaced.")
    ] = Path(),
) -> None:
    """Copy a bundled scenario, with a starter policy, its test and a schema for editors."""
    from ..starting import next_steps, start_study
    from ..terminal import CommandRun

    with CommandRun():
        written = start_study(scenario, folder)
        print(*(f"Wrote {file}" for file in written), sep="\n")
        print(next_steps(written[0]))
