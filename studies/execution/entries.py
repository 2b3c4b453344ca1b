"""The policies and seeds that a study sets against each other."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...models import InputError
from ...scenarios import Scenario
from ...scenarios.schema.policy_choice import PolicyChoice, PolicyLike, choose_policy
from ...scenarios.variants import with_parameters
from . import best_static
from .applicable import ALL, obstacles

MOST_SEEDS = 1000


def default_policies(base: Scenario) -> list[str]:
    return list(dict.fromkeys(["shared", "equal", "static", base.policy.name]))


def labelled(base: Scenario, policies: Sequence[PolicyLike]) -> dict[str, Scenario]:
    """The scenario under each policy, by the policy as it was written or by its `LABEL=`.

    `all` stands for each bundled policy that applies, and is not given besides.
    """
    contenders: dict[str, Scenario] = {}
    for written in _expanded(base, [policies] if isinstance(policies, str) else policies):
        named = re.fullmatch(r"([^,=:/]+)=(.+)", written) if isinstance(written, str) else None
        contender = _under(base, named[2] if named else written)
        label = written if isinstance(written, str) else label_of(contender.policy)
        label = named[1].strip() if named else label
        if label in contenders:
            raise InputError(f"policy {label} is given twice")
        contenders[label] = contender
    return contenders


def left_out(base: Scenario, policies: Sequence[PolicyLike]) -> dict[str, str]:
    """The policies that `all` does not stand for, with the reasons."""
    given = [policies] if isinstance(policies, str) else policies
    reasons = obstacles(base) if ALL in given else {}
    return {name: why for name, why in reasons.items() if why and name not in given}


def _expanded(base: Scenario, policies: Sequence[PolicyLike]) -> Iterator[PolicyLike]:
    for policy in policies:
        if policy == ALL:
            yield from (n for n, why in obstacles(base).items() if not why and n not in policies)
        else:
            yield policy


def label_of(choice: PolicyChoice) -> str:
    return ",".join([choice.name, *(f"{key}={value}" for key, value in choice.parameters.items())])


def _under(base: Scenario, policy: PolicyLike) -> Scenario:
    if policy == base.policy.name:  # a file's path is then relative to the scenario
        return base
    if not isinstance(policy, str) or policy.partition(",")[0].strip().lower() != best_static.NAME:
        return base.with_policy(policy)
    given = choose_policy("".join(["static", *policy.partition(",")[1:]]), base.folder)
    reference = PolicyChoice(best_static.NAME, best_static.BestStatic, {"seed": base.timeline.seed})
    return with_parameters(replace(base, policy=reference), given.parameters)


def seed_range(base: Scenario, seeds: int, first: int | None) -> range:
    if not 1 <= seeds <= MOST_SEEDS:
        raise InputError(f"seeds = {seeds}: allowed: 1 to {MOST_SEEDS}")
    first = base.timeline.seed if first is None else first
    for seed in first, first + seeds - 1:
        base.with_seed(seed)
    return range(first, first + seeds)
