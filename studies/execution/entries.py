"""The policies and seeds that a study sets against each other."""

from collections.abc import Sequence
from dataclasses import replace

from ...models import InputError
from ...scenarios import Scenario
from ...scenarios.schema.policy_choice import PolicyChoice, PolicyLike, choose_policy
from ...scenarios.variants import with_parameters
from . import best_static

MOST_SEEDS = 1000


def default_policies(base: Scenario) -> list[str]:
    return list(dict.fromkeys(["shared", "equal", "static", base.policy.name]))


def labelled(base: Scenario, policies: Sequence[PolicyLike]) -> dict[str, Scenario]:
    """The scenario under each policy, by the policy as it was written."""
    contenders: dict[str, Scenario] = {}
    for policy in [policies] if isinstance(policies, str) else policies:
        contender = _under(base, policy)
        label = policy if isinstance(policy, str) else label_of(contender.policy)
        if label in contenders:
            raise InputError(f"policy {label} is given twice")
        contenders[label] = contender
    return contenders


def label_of(choice: PolicyChoice) -> str:
    return ",".join([choice.name, *(f"{key}={value}" for key, value in choice.parameters.items())])


def _under(base: Scenario, policy: PolicyLike) -> Scenario:
    if policy == base.policy.name:  # a file's path is then relative to the scenario
        return base
    if not isinstance(policy, str) or policy.partition(",")[0].strip().lower() != best_static.NAME:
        return base.with_policy(policy)
    given = choose_policy("".join(["static", *policy.partition(",")[1:]]), base.folder)
    yardstick = PolicyChoice(best_static.NAME, best_static.BestStatic, {"seed": base.timeline.seed})
    return with_parameters(replace(base, policy=yardstick), given.parameters)


def seed_range(base: Scenario, seeds: int, first: int | None) -> range:
    if not 1 <= seeds <= MOST_SEEDS:
        raise InputError(f"seeds = {seeds}: allowed: 1 to {MOST_SEEDS}")
    first = base.timeline.seed if first is None else first
    for seed in first, first + seeds - 1:
        base.with_seed(seed)
    return range(first, first + seeds)
