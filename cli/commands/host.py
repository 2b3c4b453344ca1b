"""The commands that look after a real machine."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from ..app import AsJson, app


@app.command()
def doctor(
    save: Annotated[
        Path | None, Option(metavar="FILE", help="Also save this machine as a platform file.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Say what this machine offers the host backend, and how to get the rest.

    It changes nothing. The exit status is 1 if way masks cannot be set.
    """
    from dataclasses import asdict

    from ...models import Need
    from ..terminal import CommandRun, print_json
    from ..views.host import show_findings

    with CommandRun() as job:
        from ...backends.host.calibrate.platform_file import (
            check_new,
            describe_machine,
            io_masks,
            save_platform,
        )
        from ...backends.host.capabilities import Survey
        from ...backends.host.doctor import examine
        from ...backends.host.emulated import EmulatedKernel, is_emulated
        from ...backends.host.linux.kernel import Kernel

        if save:
            check_new(save)
        survey = Survey(EmulatedKernel() if is_emulated() else Kernel())
        findings = examine(survey)
        if as_json:
            print_json([asdict(finding) for finding in findings])
        else:
            show_findings(findings)
        if save:
            save_platform(describe_machine(survey), save)
            if len({*io_masks(survey)}) > 1:
                job.warn(["the sockets' I/O masks differ, which a platform file cannot say"])
    raise Exit(1 if survey.obstacles[Need.MASKS] else 0)


@app.command()
def calibrate(
    base: Annotated[
        str | None,
        Argument(metavar="[PLATFORM]", help="A preset or file to start from, if not this machine."),
    ] = None,
    out: Annotated[Path, Option(metavar="FILE", help="The new platform file.")] = Path(
        "calibrated.yaml"
    ),
    quick: Annotated[bool, Option("--quick", help="Measure each point a tenth as long.")] = False,
    as_json: AsJson = False,
) -> None:
    """Measure this machine's latencies and bandwidth limits, and write a platform file."""
    import sys
    from dataclasses import asdict

    from ...scenarios.schema.document import Document
    from ...scenarios.schema.presets import parse_platform
    from ..terminal import CommandRun, print_json, progress_bar
    from ..views.host import show_calibration

    with CommandRun() as job:
        from ...backends.host.calibrate import calibration
        from ...backends.host.calibrate.platform_file import (
            check_new,
            describe_machine,
            save_platform,
        )
        from ...backends.host.capabilities import Survey
        from ...backends.host.linux.kernel import Kernel

        check_new(out)
        given = parse_platform(Document("PLATFORM", Path()), base, ()) if base else None
        platform = given or describe_machine(Survey(Kernel()))
        with progress_bar("calibrating") as progress:
            found = calibration.calibrate(Kernel(), 0.02 if quick else 0.2, progress)
        job.warn(found.warnings)
        if as_json:
            print_json(asdict(found))
        else:
            show_calibration(found)
        save_platform(calibration.calibrated(platform, found), out)
        print(f"The platform is in {out}", file=sys.stderr)


@app.command()
def restore(as_json: AsJson = False) -> None:
    """Undo what a killed run left on this machine."""
    from ..terminal import CommandRun, print_json

    with CommandRun() as job:
        from ...backends.host.linux.kernel import Kernel
        from ...backends.host.restore.machine_lock import MachineLock

        machine_lock = MachineLock(Kernel())
        machine_lock.close()
        job.warn(machine_lock.journal.warnings)
        if as_json:
            print_json(machine_lock.recovered)
        else:
            print("\n".join(machine_lock.recovered) or "There was nothing to undo.")
