"""The policies and seeds that a study sets against each other."""

from collections.abc import Sequence

from ..models import InputError
from ..scenarios import Scenario
from ..scenarios.policy_choice import PolicyLike

MOST_SEEDS = 1000


def default_policies(base: Scenario) -> list[str]:
    return list(dict.fromkeys(["shared", "equal", "static", base.policy.name]))


def labelled(base: Scenario, policies: Sequence[PolicyLike]) -> dict[str, Scenario]:
    """The scenario under each policy, by the policy as it was written."""
    contenders: dict[str, Scenario] = {}
    for policy in [policies] if isinstance(policies, str) else policies:
        contender = base if policy == base.policy.name else base.with_policy(policy)
        given = [f"{key}={value}" for key, value in contender.policy.parameters.items()]
        label = policy if isinstance(policy, str) else ",".join([contender.policy.name, *given])
        if label in contenders:
            raise InputError(f"policy {label} is given twice")
        contenders[label] = contender
    return contenders


def seed_range(base: Scenario, seeds: int, first: int | None) -> range:
    if not 1 <= seeds <= MOST_SEEDS:
        raise InputError(f"seeds = {seeds}: allowed: 1 to {MOST_SEEDS}")
    first = base.timeline.seed if first is None else first
    for seed in first, first + seeds - 1:
        base.with_seed(seed)
    return range(first, first + seeds)
