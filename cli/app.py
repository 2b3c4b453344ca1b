"""The application, and the arguments that several commands take."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option
from typer.core import TyperGroup

_SECTIONS = {
    "Start": ("list", "init", "run", "compare", "report"),
    "Study": ("sweep", "mixes", "zero-loss", "probe", "trace"),
    "Check a policy": ("explain", "replay", "diff", "emulate"),
    "Advise a live server": ("import", "fit", "optimize"),
    "Use a real machine": ("doctor", "calibrate", "restore"),
    "Check the model": ("validate", "fit-platform", "time-programs"),
}


class _Sectioned(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for title, names in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(n.ljust(12), self.commands[n].get_short_help_str(200)) for n in names]
                )


app = typer.Typer(
    cls=_Sectioned,
    help="Compare last-level-cache policies on a simulated server, and run them on a real one.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"waylab {version('waylab')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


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
