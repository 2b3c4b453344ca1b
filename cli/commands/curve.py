"""The commands that draw a workload's curve, and fit a workload to a measured one."""

import re
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ..app import AsJson, Exact
from .trace import FormatName, trace

PlatformName = Annotated[
    str, Option("--platform", metavar="NAME", help="A preset from `waylab list`, or a file.")
]
Chart = Annotated[
    Path | None,
    Option("--out", "-o", metavar="FILE", help="Save a chart (.html, .pdf, .png, .svg) or a .csv."),
]
RunLength = Annotated[
    str, Option("--duration", metavar="TIME", help="Of each run of a workload that is no trace.")
]


@trace.command()
def curve(
    source: Annotated[
        str,
        Argument(
            metavar="TRACE|WORKLOAD",
            help="A trace file, or a workload such as '{kind: zipf, size: 32MiB}'.",
        ),
    ],
    platform: PlatformName = "xeon-gold-6140",
    ways: Annotated[
        str | None, Option(metavar="LIST", help="Such as 1..11 or 2,4,8. [default: all]")
    ] = None,
    pages: Annotated[str, Option(metavar="SIZE", help="4K, thp, 2M or 1G.")] = "4K",
    cores: Annotated[int, Option(help="For a trace's threads, or copies of it.")] = 1,
    form: FormatName = None,
    cold: Annotated[bool, Option("--cold", help="Count from an empty cache.")] = False,
    duration: RunLength = "8s",
    seed: Annotated[int, Option(help="Chooses the frames.")] = 1,
    exact: Exact = False,
    out: Chart = None,
    as_json: AsJson = False,
) -> None:
    """Misses and IPC against ways, for a trace or a workload alone."""
    from ...studies.curve import CurveSetup, workload_of
    from ...studies.curve import curve as simulate
    from ..options import parse_duration
    from ..terminal import CommandRun, print_json, progress_bar
    from ..views.trace import show_curve

    with CommandRun():
        tenant = {"workload": workload_of(source, form), "pages": pages, "cores": cores}
        bench = CurveSetup(platform, tenant, seed)
        _check_chart(out, [Path(platform), *bench.files])
        counts = _way_counts(
            ways or f"{bench.limits.least_ways}..{bench.limits.ways}", bench.limits.ways
        )
        with progress_bar("curve") as progress:
            length = parse_duration("--duration", duration)
            points = simulate(bench, counts, length, cold=cold, exact=exact, progress=progress)
        title = f"{source} on {bench.platform.name}"
        if as_json:
            print_json({"workload": source, "platform": bench.platform.name, "points": points})
        else:
            show_curve(title, points)
        if out:
            _save(title, {source: points}, out)


@trace.command()
def fit(
    file: Annotated[
        Path, Argument(metavar="CURVE", help="A CSV with the columns ways, mpki and ipc.")
    ],
    program: Annotated[
        str | None, Option(metavar="NAME", help="Which one, if the table holds several.")
    ] = None,
    platform: Annotated[
        str, Option(metavar="NAME", help="The preset or file that the curve was measured on.")
    ] = "xeon-gold-6138",
    duration: RunLength = "8s",
    out: Chart = None,
    as_json: AsJson = False,
) -> None:
    """Fit a profile workload to a measured curve, and check the fit by simulating it."""
    from ...studies.profile_check import check_profile
    from ..options import parse_duration
    from ..terminal import CommandRun, print_json, progress_bar
    from ..views.trace import show_fit

    with CommandRun():
        _check_chart(out, [Path(platform), file])
        with progress_bar("checking the fit") as progress:
            result = check_profile(
                file, program, platform, parse_duration("--duration", duration), progress
            )
        title = f"{program or file.name} on {result['platform']}"
        if as_json:
            print_json(result)
        else:
            show_fit(title, result)
        if out:
            _save(title, {name: result[name] for name in ("measured", "simulated")}, out)


def _save(title: str, curves: dict[str, Any], out: Path) -> None:
    from ...studies.reports.charts.curve import save_curves

    if (table := save_curves(title, curves, out)) != out:
        print(f"The chart is in {out}, and its numbers in {table}", file=sys.stderr)


def _check_chart(out: Path | None, inputs: list[Path]) -> None:
    from ...models.output import check_is_no_input

    if out:
        check_is_no_input(out, inputs)
    if out and out.suffix.lower() != ".csv":
        from ...studies.reports.charts.export import check_format

        check_format(out.suffix)


def _way_counts(written: str, most: int) -> list[int]:
    from ...models import InputError

    counts: set[int] = set()
    for part in written.split(","):
        found = re.fullmatch(r"\s*(\d{1,3})\s*(?:(?:\.\.|-)\s*(\d{1,3})\s*)?", part)
        if not found or not 1 <= int(found[1]) <= int(found[2] or found[1]) <= most:
            raise InputError(f"--ways {written}: expected 1 to {most}, as in 1..{most} or 1,2,4")
        counts.update(range(int(found[1]), int(found[2] or found[1]) + 1))
    return sorted(counts)
