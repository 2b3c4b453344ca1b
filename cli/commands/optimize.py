"""The command that advises on an allocation."""

from typing import Annotated

from typer import Option

from ..app import (
    AsJson,
    Exact,
    Overrides,
    Resumable,
    ScenarioName,
    Scheduler,
    Seed,
    WorkerCount,
    app,
)

_GOAL_HELP = "throughput, fairness, or another figure, such as memory, web.p99 or batch.ipc."


@app.command()
def optimize(
    scenario: ScenarioName,
    goal: Annotated[str, Option(metavar="FIGURE", help=_GOAL_HELP)] = "throughput",
    at_most: Annotated[
        list[str] | None,
        Option(metavar="FIGURE=LIMIT", help="Such as web.p99=2ms, drops=0 or slowdown=1.2."),
    ] = None,
    at_least: Annotated[
        list[str] | None, Option(metavar="FIGURE=LIMIT", help="Such as batch.ipc=0.5.")
    ] = None,
    search: Annotated[
        str, Option(metavar="KNOBS", help="What may change. On EPYC, add placement.")
    ] = "ways,ddio,bandwidth",
    runs: Annotated[
        int | None, Option(help="Allocations to try. [default: 50 for each tenant or group]")
    ] = None,
    trials: Annotated[
        int, Option(help="Variations of what is assumed, in which the best few are tried.")
    ] = 20,
    least_gain: Annotated[
        str, Option(metavar="SHARE", help="Advise no change for this gain or less.")
    ] = "2%",
    allow_harm: Annotated[
        bool, Option("--allow-harm", help="Let critical tenants fare worse than they do now.")
    ] = False,
    workers: WorkerCount = None,
    scheduler: Scheduler = None,
    overrides: Overrides = None,
    seed: Seed = None,
    exact: Exact = False,
    out: Resumable = None,
    as_json: AsJson = False,
) -> None:
    """Search for the best static allocation, and say how sure that is."""
    from ... import scenarios, studies
    from ...models import RunError
    from ...studies.reports.advice_findings import advice_findings
    from ...studies.results.metrics import parse_number
    from ...studies.search.goals import parse_limits
    from ..resuming import study_folder
    from ..terminal import CommandRun, parse_overrides, print_json, progress_bar
    from ..views.findings import show_findings

    with CommandRun() as job:
        loaded = scenarios.load(scenario, parse_overrides(overrides))
        with (
            study_folder(job, out, f"{loaded.name}-advice") as folder,
            progress_bar(loaded.name) as progress,
        ):
            advice = studies.optimize(
                loaded,
                goal,
                at_most=parse_limits(at_most or ()),
                at_least=parse_limits(at_least or ()),
                search=search.lower().replace(",", " ").split(),
                runs=runs,
                trials=trials,
                least_gain=parse_number(least_gain),
                protect_critical=not allow_harm,
                seed=seed,
                exact=exact,
                out=folder,
                workers=workers,
                scheduler=scheduler,
                progress=progress,
            )
        findings = advice_findings(advice)
        print_json(advice) if as_json else show_findings(findings)
        job.warn(findings.warnings)
        if not advice["feasible"]:
            raise RunError("no allocation that was tried keeps to the limits")
