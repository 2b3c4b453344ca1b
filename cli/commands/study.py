"""The commands that run many scenarios."""

from functools import partial
from typing import Annotated

from typer import Argument, Option

from ..app import (
    AsJson,
    BackendName,
    Exact,
    Overrides,
    Resumable,
    ScenarioName,
    Scheduler,
    Seed,
    Seeds,
    WorkerCount,
    app,
    policies_option,
)
from ..host_booking import Budget, Check, announcing


@app.command()
def compare(
    scenario: ScenarioName,
    policies: Annotated[
        list[str] | None, policies_option("shared, equal, static and the scenario's")
    ] = None,
    seeds: Seeds = 3,
    workers: WorkerCount = None,
    scheduler: Scheduler = None,
    overrides: Overrides = None,
    seed: Seed = None,
    exact: Exact = False,
    backend: BackendName = "sim",
    budget: Budget = None,
    check: Check = False,
    out: Resumable = None,
    as_json: AsJson = False,
) -> None:
    """Compare policies on the same accesses and physical addresses."""
    from ... import scenarios, studies
    from ...studies.execution.entries import default_policies, left_out
    from ...studies.reports.comparison_findings import comparison_findings
    from ..resuming import study_folder
    from ..terminal import CommandRun, parse_overrides, print_json, progress_bar
    from ..views.findings import show_findings

    with CommandRun() as job, announcing(backend, check, as_json) as announce:
        loaded, failure = scenarios.load(scenario, parse_overrides(overrides)), None
        with study_folder(job, out, f"{loaded.name}-comparison", check) as folder:
            try:
                with progress_bar(loaded.name) as progress:
                    comparison = studies.compare(
                        loaded,
                        policies or default_policies(loaded),
                        seeds=seeds,
                        seed=seed,
                        exact=exact,
                        backend=backend,
                        budget=budget,
                        estimated=announce,
                        out=folder,
                        workers=workers,
                        scheduler=scheduler,
                        progress=progress,
                    )
            except studies.PartlyFailed as error:
                comparison, failure = error.comparison, error
        if comparison:
            findings = comparison_findings(comparison, left_out(loaded, policies or ()))
            job.warn(findings.warnings)
            print_json(comparison) if as_json else show_findings(findings)
        if failure:
            raise failure


@app.command()
def sweep(
    scenario: ScenarioName,
    vary: Annotated[
        list[str] | None,
        Option(metavar="KEY=VALUES", help="A key and its values: A,B,C or 1..11 or 1..64MiB:x2."),
    ] = None,
    policies: Annotated[list[str] | None, policies_option("the scenario's")] = None,
    seeds: Seeds = 1,
    slowdown: Annotated[
        bool, Option("--slowdown", help="Also run each tenant alone, for slowdown and throughput.")
    ] = False,
    keep_runs: Annotated[bool, Option("--keep-runs", help="Keep each cell's run folder.")] = False,
    workers: WorkerCount = None,
    scheduler: Scheduler = None,
    overrides: Overrides = None,
    seed: Seed = None,
    exact: Exact = False,
    backend: BackendName = "sim",
    budget: Budget = None,
    check: Check = False,
    out: Resumable = None,
    as_json: AsJson = False,
) -> None:
    """Run every combination of some keys, policies and seeds."""
    from ... import scenarios, studies
    from ...studies.reports.sweep_findings import sweep_findings
    from ...studies.sweep_values import keys_beneath, parse_vary
    from ..resuming import study_folder
    from ..terminal import CommandRun, parse_overrides, progress_bar
    from ..views.findings import show_study

    with CommandRun() as job, announcing(backend, check, as_json) as announce:
        fixed, varied = parse_overrides(overrides), parse_vary(vary or ())
        loaded, failure = scenarios.load(scenario, fixed), None
        with study_folder(job, out, f"{loaded.name}-sweep", check) as folder:
            try:
                with progress_bar(loaded.name) as progress:
                    studies.sweep(
                        loaded,
                        {**varied, **keys_beneath(varied, fixed)},
                        policies or (),
                        seeds=seeds,
                        seed=seed,
                        exact=exact,
                        backend=backend,
                        budget=budget,
                        estimated=announce,
                        out=folder,
                        slowdown=slowdown,
                        keep_runs=keep_runs,
                        workers=workers,
                        scheduler=scheduler,
                        progress=progress,
                    )
            except studies.SweepFailed as error:
                failure = error
        show_study(job, folder / "sweep.json", partial(sweep_findings, brief=True), as_json)
        if failure:
            raise failure


@app.command()
def mixes(
    pool: Annotated[
        str, Argument(metavar="POOL", help="A scenario whose tenants are drawn: workload-pool.")
    ],
    policies: Annotated[list[str] | None, policies_option("shared, equal")] = None,
    count: Annotated[int, Option(help="How many mixes.")] = 20,
    size: Annotated[int, Option(help="Tenants in each mix.")] = 4,
    workers: WorkerCount = None,
    scheduler: Scheduler = None,
    overrides: Overrides = None,
    seed: Seed = None,
    exact: Exact = False,
    out: Resumable = None,
    as_json: AsJson = False,
) -> None:
    """Compare policies with the first, on equal work, over seeded mixes of workloads."""
    from ... import studies
    from ...scenarios.scenario import find_scenario
    from ...studies.reports.mix_findings import mix_findings
    from ..resuming import study_folder
    from ..terminal import CommandRun, parse_overrides, progress_bar
    from ..views.findings import show_study

    with CommandRun() as job:
        name, failure = find_scenario(pool).stem, None
        with study_folder(job, out, f"{name}-mixes") as folder:
            try:
                with progress_bar(name) as progress:
                    studies.mixes(
                        pool,
                        policies or ["shared", "equal"],
                        count=count,
                        size=size,
                        overrides=parse_overrides(overrides),
                        seed=seed,
                        exact=exact,
                        out=folder,
                        workers=workers,
                        scheduler=scheduler,
                        progress=progress,
                    )
            except studies.SweepFailed as error:
                failure = error
        show_study(job, folder / "mixes.json", mix_findings, as_json)
        if failure:
            raise failure
