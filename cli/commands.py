"""The commands that run scenarios."""

from typing import Annotated

from typer import Option

from .app import POLICY_HELP, AsJson, BackendName, Exact, Out, Overrides, ScenarioName, Seed, app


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
    from .. import scenarios
    from .run_table import show_run
    from .terminal import Job, parse_overrides, print_json, progress_bar

    with Job() as job:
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


@app.command()
def compare(
    scenario: ScenarioName,
    policies: Annotated[
        list[str] | None,
        Option("--policy", metavar="P", help=f"{POLICY_HELP} [default: shared, equal, static]"),
    ] = None,
    seeds: Annotated[int, Option(help="Runs of each policy, for the 95 % intervals.")] = 3,
    overrides: Overrides = None,
    seed: Seed = None,
    exact: Exact = False,
    backend: BackendName = "sim",
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Compare policies on the same workloads and frames."""
    from .. import scenarios, studies
    from ..studies.comparison import PartlyFailed
    from .comparison_table import show_comparison
    from .terminal import Job, parse_overrides, print_json, progress_bar

    show = print_json if as_json else show_comparison
    with Job() as job:
        loaded = scenarios.load(scenario, parse_overrides(overrides))
        folder = job.choose_folder(out, f"{loaded.name}-comparison")
        try:
            with progress_bar(loaded.name) as progress:
                comparison = studies.compare(
                    loaded,
                    policies or ["shared", "equal", "static"],
                    seeds=seeds,
                    seed=seed,
                    exact=exact,
                    backend=backend,
                    out=folder,
                    progress=progress,
                )
        except PartlyFailed as failure:
            if failure.comparison:
                show(failure.comparison)
            raise
        job.warn(f"{name}: {each}" for name, of in comparison.items() for each in of["warnings"])
        show(comparison)


@app.command("list")
def list_bundled(as_json: AsJson = False) -> None:
    """List the bundled scenarios, policies, platforms and workloads."""
    from .listing import catalog, show_catalog
    from .terminal import print_json

    (print_json if as_json else show_catalog)(catalog())
