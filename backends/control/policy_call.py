"""Asking a policy for a decision, and holding it to the contract."""

import traceback
from collections.abc import Iterable
from pathlib import Path

from ...models import Decision, Duration, InputError, Need, Observation, RunError
from ...models.decision import Call
from ...policies.policy import BrokenContract, Policy, checked

_WAYLAB = Path(__file__).parents[2]


def check_needs(policy: Policy, offers: frozenset[Need]) -> None:
    if lacking := _lacking(policy.needs, offers):
        raise InputError(f"{type(policy).__name__} needs {lacking}, which this backend lacks")


def consult(policy: Policy, call: Call, seen: Observation, offers: frozenset[Need]) -> Decision:
    """Raises RunError if the policy fails, or asks for what cannot be done."""
    who = f"{type(policy).__name__}.{call} at {Duration.from_ns(seen.time_ns)}"
    try:
        decision = checked(getattr(policy, call)(seen), seen)
    except BrokenContract as error:
        raise RunError(f"{who} {error}") from error
    except Exception as error:
        raise RunError(f"{who} failed:\n{users_traceback(error)}") from error
    if lacking := _lacking(decision.needs(seen.allocation), offers):
        raise RunError(f"{who} asked for {lacking}, which this backend lacks")
    return decision


def users_traceback(error: BaseException) -> str:
    """The error with the frames outside waylab, or with all of them if it arose in waylab alone."""
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if not _is_waylabs(Path(frame.filename))]
    shown = theirs or ([] if isinstance(error, SyntaxError) else frames[1:])
    return "".join(
        [*traceback.format_list(shown), *traceback.format_exception_only(error)]
    ).rstrip()


def _is_waylabs(file: Path) -> bool:
    return any(up.parent == _WAYLAB and (up / "py.typed").exists() for up in file.parents)


def _lacking(needs: Iterable[Need], offers: frozenset[Need]) -> str:
    return " and ".join(sorted(set(needs) - offers))
