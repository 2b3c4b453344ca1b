"""The commands that run scenarios."""

from typing import Annotated

from typer import Argument, Option

from ..app import POLICY_HELP, AsJson, BackendName, Exact, Out, Overrides, ScenarioName, Seed, app


@app.command()
def run(
    scenario: ScenarioName,
    policy: Annotated[str | None, Option(metavar="P", help=POLICY_HELP)] = None,
    overrides: Overrides = None,
    seed: Seed = None,
    exact: Exact = False,
    backend: BackendName = "sim",
    dry_run: Annotated[
        bool, Option("--dry-run", help="On the host: observe, and print what would be changed.")
    ] = False,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Run one policy on a scenario."""
    from ... import scenarios
    from ..terminal import CommandRun, parse_overrides, print_json, progress_bar
    from ..views.run import show_run

    with CommandRun() as job:
        loaded = scenarios.load(scenario, parse_overrides(overrides))
        loaded = loaded if policy is None else loaded.with_policy(policy)
        folder = job.choose_folder(out, loaded.name)
        duration = loaded.settings.duration
        with progress_bar(loaded.name, duration and duration.seconds) as progress:
            summary = scenarios.run(
                loaded,
                seed=seed,
                exact=exact,
                backend=backend,
                out=folder,
                progress=progress,
                dry_run=dry_run,
            )
        job.warn(summary["warnings"])
        (print_json if as_json else show_run)(summary)


@app.command("list")
def list_bundled(
    name: Annotated[
        str | None, Argument(metavar="[NAME]", help="A section such as policies, or one entry.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the bundled scenarios, policies, platforms and workloads."""
    from ..terminal import CommandRun, print_json
    from ..views.listing import catalog, narrowed, show_catalog, show_entries

    with CommandRun():
        found = narrowed(catalog(), name.lower()) if name else catalog()
        show = show_entries if name and name.lower() not in found else show_catalog
        (print_json if as_json else show)(found)
