"""The search for the highest rate without packet loss."""

from typing import Annotated, Any

from typer import Exit, Option

from ..app import POLICY_HELP, AsJson, Exact, Overrides, ScenarioName, Seed, app


@app.command("zero-loss")
def search(
    scenario: ScenarioName,
    policy: Annotated[str | None, Option(metavar="P", help=POLICY_HELP)] = None,
    tenants: Annotated[
        list[str] | None,
        Option("--tenant", metavar="NAME", help="Whose rate to vary. [default: every forwarder]"),
    ] = None,
    loss: Annotated[str, Option(metavar="SHARE", help="The loss to allow, such as 0.1%.")] = "0%",
    resolution: Annotated[str, Option(metavar="SHARE", help="Of the result.")] = "2%",
    overrides: Overrides = None,
    seed: Seed = None,
    exact: Exact = False,
    as_json: AsJson = False,
) -> None:
    """Find the highest rate at which no packet is lost (RFC 2544)."""
    from ... import scenarios
    from ...studies.zero_loss import zero_loss
    from ..terminal import CommandRun, parse_overrides, print_json, progress_bar

    with CommandRun():
        loaded = scenarios.load(scenario, parse_overrides(overrides))
        loaded = loaded if policy is None else loaded.with_policy(policy)
        loaded = loaded if seed is None else loaded.with_seed(seed)
        with progress_bar(loaded.name) as progress:
            found = zero_loss(
                loaded,
                tenants or (),
                loss=_share("--loss", loss),
                resolution=_share("--resolution", resolution),
                exact=exact,
                progress=progress,
            )
        (print_json if as_json else _show)(found)
    raise Exit(0 if found["share"] else 1)


def _share(option: str, written: str) -> float:
    from pydantic import TypeAdapter, ValidationError

    from ...models import InputError
    from ...models.parsing.settings import first_problem
    from ...models.parsing.units import Share

    try:
        return float(TypeAdapter(Share).validate_python(written))
    except ValidationError as error:
        raise InputError(f"{option} {written}: {first_problem(error)[2]}") from None


def _show(found: dict[str, Any]) -> None:
    from ..terminal import console
    from ..views.figures import count, percent, table

    trials, out = table("Gb/s", "packets/s", "dropped"), console()
    for trial in found["trials"]:
        gigabits = f"{trial['bits_per_second'] / 1e9:.3f}"
        trials.add_row(gigabits, count(trial["packets_per_second"]), count(trial["drops"]))
    out.print(f"{found['scenario']} under {found['policy']}\n", style="bold")
    out.print(trials)
    if not found["share"]:
        if all(trial["forwards"] for trial in found["trials"]):
            out.print("\nPackets were lost at every rate that was tried.")
        else:
            out.print(
                "\nAt every rate, packets were lost or none got through in the time measured."
            )
        return
    lost = f"at most {found['loss'] * 100:g}% lost" if found["loss"] else "no loss"
    out.print(
        f"\n{found['bits_per_second'] / 1e9:.3f} Gb/s, {count(found['packets_per_second'])} "
        f"packets/s, with {lost}: {percent(found['share'])} of the declared rate."
    )
