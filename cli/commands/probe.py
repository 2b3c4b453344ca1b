"""The command that probes one tenant."""

from typing import Annotated

from typer import Option

from ..app import AsJson, BackendName, Exact, Out, Overrides, ScenarioName, Seed, app


def _text(metavar: str, help: str, *names: str) -> object:
    return Option(*names, metavar=metavar, help=help)


@app.command()
def probe(
    scenario: ScenarioName,
    tenant: Annotated[
        str | None, _text("NAME", "[default: the first critical one, or else the first]")
    ] = None,
    sensitivity: Annotated[
        bool, Option("--sensitivity", help="Run stressors beside it, in place of the table.")
    ] = False,
    ways: Annotated[
        str | None,
        _text("LIST", "To try: 1-12, 2,4,8. With --sensitivity, isolate it in so many."),
    ] = None,
    bandwidth: Annotated[
        str | None, _text("LIST", "Limits in percent, likewise. [default: 10,20,50,100]")
    ] = None,
    order: Annotated[
        str | None,
        _text("ORDER", "ascending, descending, greedy or full. [default: full]", "--order"),
    ] = None,
    time: Annotated[
        str | None, _text("TIME", "For all the trials. [default: 24s; sensitivity 60s]", "--time")
    ] = None,
    warmup: Annotated[str | None, _text("TIME", "Before the first trial. [default: 3s]")] = None,
    chart: Annotated[str, _text("FORMAT", "html, pdf, png or svg.")] = "html",
    overrides: Overrides = None,
    seed: Seed = None,
    exact: Exact = False,
    backend: BackendName = "sim",
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Measure a tenant over ways and bandwidth, or its sensitivity to stressors."""
    from ... import scenarios
    from ...models import RunError
    from ...runs.figures import method
    from ...studies.probing import probing_scenario
    from ...studies.reports.charts.export import check_format, save_chart
    from ...studies.reports.charts.probes import probe_chart
    from ..terminal import CommandRun, parse_overrides, print_json, progress_bar
    from ..views.jobs import show_probe

    flags = {"tenant": tenant, "ways": ways, "bandwidth": bandwidth, "order": order}
    flags |= {"time": time, "warmup": warmup}
    given = {key: value for key, value in flags.items() if value is not None}
    with CommandRun() as job:
        suffix = check_format(chart)
        loaded = probing_scenario(scenario, parse_overrides(overrides), sensitivity, given)
        folder, duration = job.choose_folder(out, f"{loaded.name}-probe"), loaded.settings.duration
        with progress_bar(loaded.name, duration and duration.seconds) as progress:
            summary = scenarios.run(
                loaded, seed=seed, exact=exact, backend=backend, out=folder, progress=progress
            )
        job.warn(summary["warnings"])
        results = summary["policy_results"]
        if not results["finished"]:
            raise RunError("the probe ran out of time, waiting for a core for its stressor")
        if "chosen" in results and not results["chosen"]:
            raise RunError(
                f"{results['tenant']} did no counted work in some trials, so nothing is chosen; "
                "let it run for the whole probe, or shorten that"
            )
        title = f"{results['tenant']} in {loaded.name}, on {summary['platform']['name']}"
        save_chart(probe_chart(title, results), folder / f"probe.{suffix}")
        if as_json:
            print_json(results)
        else:
            show_probe(title, results, method(summary))
