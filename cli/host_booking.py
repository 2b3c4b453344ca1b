"""The options and the estimate of a study on a real machine."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import timedelta
from math import ceil
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

if TYPE_CHECKING:
    from ..studies.execution.host_budget import Estimated, TimeEstimate

Budget = Annotated[
    str | None, Option(metavar="TIME", help="On the host: stop within this time, such as 90min.")
]
Check = Annotated[
    bool,
    Option("--check", help="For the host: check and estimate, on any machine, and run nothing."),
]


class _Checked(Exception):
    """Ends a study before its first run. It carries the estimate."""


@contextmanager
def announcing(backend: str, only_check: bool, as_json: bool) -> Iterator["Estimated"]:
    """Gives what a study tells its estimate to."""
    from ..models import InputError
    from .terminal import print_json

    if only_check and backend == "sim":
        raise InputError("--check goes with --backend host")

    def announce(estimate: "TimeEstimate") -> None:
        if only_check:
            raise _Checked(estimate)
        print(_in_words(estimate), file=sys.stderr)

    try:
        yield announce
    except _Checked as checked:
        (estimate,) = checked.args
        print_json(asdict(estimate)) if as_json else print(_in_words(estimate))
        raise Exit from None


def _in_words(estimate: "TimeEstimate") -> str:
    text = f"Runs to make: {estimate.runs}, in about {timedelta(seconds=ceil(estimate.seconds))}"
    if estimate.open_ended_runs:
        text += f", plus the time that traces take in {estimate.open_ended_runs} of them"
    if estimate.runs_within_budget < estimate.runs:
        text += f". The budget has room for about {estimate.runs_within_budget}"
    return "\n".join([f"{text}.", *(f"note: {note}" for note in estimate.notes)])
