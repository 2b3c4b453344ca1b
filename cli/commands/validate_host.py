"""`validate --backend host`: its options, and carrying it out."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

Calibrated = Annotated[
    str | None,
    Option("--platform", metavar="FILE", help="On the host: use this, and do not calibrate."),
]
Disk = Annotated[
    Path | None,
    Option(metavar="FILE", help="On the host: a disk or large file to read, as a source of DMA."),
]
Traffic = Annotated[
    str | None, Option(metavar="COMMAND", help="On the host: a program that makes DMA instead.")
]
UntriedDdio = Annotated[
    bool, Option("--untried-ddio", help="On the host: write MSR 0xC8B on any Intel model.")
]


def validate_host(platform: str | None, out: Path | None, as_json: bool, **chosen: Any) -> bool:
    """Whether it passed. `chosen` are the procedure's other choices."""
    from ...scenarios.schema.document import Document
    from ...scenarios.schema.presets import parse_platform
    from ...studies.reports.page import write_page
    from ...validation.testbed.report import findings_of, page_of, passed
    from ..terminal import CommandRun, print_json, progress_bar
    from ..views.findings import show_findings

    with CommandRun() as job:
        from ...backends.host.linux.kernel import Kernel
        from ...validation.testbed.procedure import Choices, Procedure

        given = parse_platform(Document("--platform", Path()), platform, ()) if platform else None
        choices = Choices(platform=given, **chosen)
        folder = job.choose_folder(out, "testbed")
        with progress_bar("validating") as progress:
            record = Procedure(Kernel(), choices, folder, progress).run()
        job.warn(record["warnings"])
        print_json(record) if as_json else show_findings(findings_of(record), titled=True)
        write_page(page_of(record), folder / "report.html")
    return passed(record)
