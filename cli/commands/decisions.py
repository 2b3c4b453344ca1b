"""The commands that read a run's decisions."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from ..app import POLICY_HELP, AsJson, app

RunFolder = Annotated[Path, Argument(metavar="RUN", help="A run folder.")]


@app.command()
def replay(
    run: RunFolder,
    policy: Annotated[str, Option(metavar="P", help=POLICY_HELP)],
    as_json: AsJson = False,
) -> None:
    """Feed a run's observations to a policy; exit with 1 if it decides otherwise."""
    import sys
    from contextlib import redirect_stdout

    from ...backends.control.replay import replay as replay_decisions
    from ...runs.decisions import read_decisions
    from ...scenarios.replayed_policy import policy_for_replay
    from ..terminal import CommandRun, print_json
    from ..views.decisions import replay_json, show_replay

    with CommandRun() as job:
        with redirect_stdout(sys.stderr):  # a policy's own prints
            fresh_policy, warnings = policy_for_replay(run, policy)
            matched, difference = replay_decisions(read_decisions(run), fresh_policy)
        _require_decisions(run, bool(matched or difference))
        job.warn(warnings)
        if as_json:
            print_json(replay_json(policy, matched, difference) | {"warnings": warnings})
        else:
            show_replay(policy, matched, difference)
    raise Exit(1 if difference else 0)


@app.command()
def explain(
    run: RunFolder,
    at: Annotated[
        str | None,
        Option(metavar="TIME", help="Such as 12s. [default: list each change of state or ways]"),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show a policy's inputs, state, decision and reason at one time of a run."""
    from ...models import Duration, InputError
    from ...runs.decisions import decisions_at, read_decisions, turning_points
    from ..terminal import CommandRun, print_json
    from ..views.decisions import decision_json, show_decisions, show_turning_points

    with CommandRun():
        if at is None:
            records = list(turning_points(read_decisions(run)))
            _require_decisions(run, bool(records))
            if as_json:
                print_json([decision_json(record) for record in records])
            else:
                show_turning_points(records)
            return
        try:
            time = Duration(at)
        except ValueError as error:
            raise InputError(f"--at {at}: {error}") from None
        records = decisions_at(run, time)
        _require_decisions(run, bool(records), f" up to {time}")
        if as_json:
            *earlier, last = map(decision_json, records)
            print_json(last | {"preceded_by": earlier})
        else:
            show_decisions(records, time)


def _require_decisions(run: Path, found: bool, when: str = "") -> None:
    from ...models import InputError

    if not found:
        raise InputError(f"{run / 'decisions.jsonl'} holds no decision{when}")
