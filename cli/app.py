"""The application, and the arguments that several commands take."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

app = typer.Typer(
    help="Compare last-level-cache policies on a simulated Xeon.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

POLICY_HELP = "A bundled name or file.py:Class, with parameters: equal,interval=100ms."

ScenarioName = Annotated[
    str, Argument(metavar="SCENARIO", help="A scenario file, or a name from `waylab list`.")
]
Overrides = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a key: tenants.scan.workload.size=10MiB."),
]
Seed = Annotated[int | None, Option(help="In place of the scenario's seed.")]
Exact = Annotated[
    bool, Option("--exact", help="Simulate every set and every instant. Slow; the reference.")
]
BackendName = Annotated[str, Option("--backend", metavar="NAME", help="Where to run.")]
Out = Annotated[
    Path | None,
    Option(metavar="DIR", help="A new or empty folder for results. [default: under waylab-runs]"),
]
AsJson = Annotated[bool, Option("--json", help="Print one JSON value and nothing else.")]
Seeds = Annotated[int, Option(help="Runs of each, counted up from the seed, for 95 % intervals.")]
Resumable = Annotated[
    Path | None,
    Option(
        "--out",
        metavar="DIR",
        help="A new or empty folder, or an earlier one to resume. [default: under waylab-runs]",
    ),
]
WorkerCount = Annotated[
    int | None, Option("--workers", help="How many local processes. [default: use every CPU]")
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster: tcp://head:8786.")
]


def policies_option(default: str) -> Any:
    return Option("--policy", metavar="P", help=f"{POLICY_HELP} [default: {default}]")
