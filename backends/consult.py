"""Asking a policy for a decision, and holding it to the contract."""

import traceback
from collections.abc import Iterable
from pathlib import Path

from ..models import Decision, Duration, InputError, Need, Observation, RunError
from ..models.validator import IllegalAllocation, validate
from ..policies.policy import Policy, as_decision
from ..runs.recorder import Call

_WAYLAB = Path(__file__).parents[1]


def check_needs(policy: Policy, offers: frozenset[Need]) -> None:
    if lacking := _lacking(policy.needs, offers):
        raise InputError(f"{type(policy).__name__} needs {lacking}, which this backend lacks")


def consult(policy: Policy, call: Call, seen: Observation, offers: frozenset[Need]) -> Decision:
    """Raises RunError if the policy fails, or asks for what cannot be done."""
    who = f"{type(policy).__name__}.{call} at {Duration.from_ns(seen.time_ns)}"
    try:
        decision = as_decision(getattr(policy, call)(seen))
    except Exception as error:
        raise RunError(f"{who} failed:\n{users_traceback(error)}") from error
    if decision.wake_after is not None and not (
        isinstance(decision.wake_after, int) and decision.wake_after > 0
    ):
        raise RunError(f"{who}: wake_after must be a Duration above 0, not {decision.wake_after!r}")
    if decision.allocation is not None:
        try:
            validate(
                decision.allocation, seen.limits, seen.tenants, [job.name for job in seen.queue]
            )
        except IllegalAllocation as error:
            raise RunError(f"{who} returned an illegal allocation: {error}") from error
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
    return file.parent.parent == _WAYLAB and (file.parent / "py.typed").exists()


def _lacking(needs: Iterable[Need], offers: frozenset[Need]) -> str:
    return " and ".join(sorted(set(needs) - offers))
