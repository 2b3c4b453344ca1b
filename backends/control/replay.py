"""Feeding a run's recorded observations to a policy."""

from collections.abc import Iterable
from dataclasses import dataclass

from ...models import Need
from ...models.changes import changes
from ...policies import Policy
from ...runs.decisions import DecisionRecord, record_of
from .policy_call import consult


@dataclass(frozen=True)
class Difference:
    recorded: DecisionRecord
    replayed: DecisionRecord
    details: list[str]


def replay(records: Iterable[DecisionRecord], policy: Policy) -> tuple[int, Difference | None]:
    """How many decisions matched before the first that differs, and that one."""
    matched = 0
    for recorded in records:
        decision = consult(policy, recorded.call, recorded.inputs, frozenset(Need))
        replayed = record_of(recorded.call, recorded.inputs, decision)
        if details := _differences(recorded, replayed):
            return matched, Difference(recorded, replayed, details)
        matched += 1
    return matched, None


def _differences(recorded: DecisionRecord, replayed: DecisionRecord) -> list[str]:
    """Reasons may be reworded, and states are compared only if both policies report one."""
    old, new = recorded.decision, replayed.decision
    details = changes(recorded.allocation, replayed.allocation)
    if old.state and new.state and old.state != new.state:
        details.append(f"state: {old.state} -> {new.state}")
    if old.wake_after != new.wake_after:
        waits = (each.wake_after or "its interval" for each in (old, new))
        details.append("wakes after: {} -> {}".format(*waits))
    if old.sanitize != new.sanitize:
        details.append(f"sanitizes: {list(old.sanitize)} -> {list(new.sanitize)}")
    return details
