"""The command that holds one result against another."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from ..app import AsJson, app


@app.command()
def diff(
    first: Annotated[
        Path, Argument(metavar="A", help="A run, an imported log, a folder of repeats or a study.")
    ],
    second: Annotated[Path, Argument(metavar="B", help="The reference: usually the measured one.")],
    tolerance: Annotated[
        list[str] | None,
        Option(
            metavar="[FIGURE=]SHARE", help="Such as ipc=10%, misses=2% or, for all ratios, 20%."
        ),
    ] = None,
    ignore: Annotated[
        list[str] | None, Option(metavar="FIGURE", help="Leave it out; or decisions, or ranking.")
    ] = None,
    offset: Annotated[
        str | None, Option(metavar="TIME", help="How far into A's time B starts; may be negative.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Also write diff.json, and a report with charts.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Compare two runs or two studies; exit with 1 if they differ."""
    from ...runs.folder import write_json
    from ...validation.diff import compare
    from ...validation.diff.findings import diff_findings
    from ...validation.diff.metrics import Criteria
    from ..options import parse_duration
    from ..terminal import CommandRun, print_json
    from ..views.findings import show_findings

    with CommandRun() as job:
        offset_seconds = 0.0
        if offset:
            size = parse_duration("--offset", offset.removeprefix("-"))
            offset_seconds = -size.seconds if offset.startswith("-") else size.seconds
        criteria = Criteria.parse(tolerance or (), ignore or ())
        record = compare.diff(first, second, criteria, offset_seconds)
        folder = out and job.choose_folder(out, "diff")
        job.warn(record["warnings"])
        print_json(record) if as_json else show_findings(diff_findings(record))
        if folder:
            from ...studies.reports.page import write_page
            from ...validation.diff.page import diff_page

            write_json(folder / "diff.json", record)
            write_page(diff_page(record), folder / "report.html")
    raise Exit(0 if record["alike"] else 1)
