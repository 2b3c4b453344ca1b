"""The command that holds the simulated core against this machine's."""

from typing import Annotated

from typer import Argument

from ..app import AsJson, Out, app


@app.command("time-programs")
def time_programs(
    platform: Annotated[
        str, Argument(metavar="PLATFORM", help="This machine's, as `calibrate` writes it.")
    ],
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Time ten programs here and in the simulator; fit the core on half, and judge the rest."""
    from pathlib import Path

    import yaml

    from ...models.output import write_file
    from ...runs.folder import write_json
    from ...scenarios.schema.document import Document
    from ...scenarios.schema.presets import parse_platform
    from ...validation.programs import timing
    from ..terminal import CommandRun, print_json, progress_bar
    from ..views.findings import show_findings

    with CommandRun() as job:
        chosen = parse_platform(Document(platform, Path()), platform, ())
        folder = job.choose_folder(out, "programs")
        with progress_bar("timing") as progress:
            found = timing.time_programs(chosen, progress)
        write_json(folder / "programs.json", found)
        tree = chosen.model_dump(mode="json", exclude_none=True)
        tree["core"] |= found["core"]
        write_file(folder / "platform.yaml", yaml.safe_dump(tree, sort_keys=False))
        print_json(found) if as_json else show_findings(timing.timing_findings(found), titled=True)
