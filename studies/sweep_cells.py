"""Spelling a sweep out: a cell for each setting, policy and seed."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product
from math import prod
from typing import Any

from ..models import InputError
from ..policies.policy import parameters_of
from ..scenarios import Scenario
from ..scenarios.schema.overrides import parents_first, set_the_same
from ..scenarios.schema.policy_choice import PolicyLike
from ..scenarios.variants import keys_matching, variant, with_parameters
from .execution.entries import labelled, seed_range
from .sweep_values import MOST_CELLS, values_of

_PARAMETER = "policy."


@dataclass(frozen=True)
class SweepPoint:
    """A setting under one policy: the cells that differ only in their seed."""

    setting: Mapping[str, Any]
    policy: str
    scenario: Scenario | InputError

    @property
    def label(self) -> str:
        keys = (f"{key}={value}" for key, value in self.setting.items())
        return ", ".join([*keys, f"policy {self.policy}"])


@dataclass(frozen=True)
class SweepPlan:
    varied: Mapping[str, Sequence[Any]]
    points: Sequence[SweepPoint]
    seeds: Sequence[int]


def plan_sweep(
    base: Scenario,
    vary: Mapping[str, str | Iterable[Any]],
    policies: Sequence[PolicyLike],
    seeds: int,
    first_seed: int | None,
) -> SweepPlan:
    """A setting that the scenario refuses becomes a failed cell, unless they all are refused."""
    varied = {key: values_of(key, values) for key, values in vary.items()}
    policies = [*policies, *varied.pop("policy", ()), *varied.pop("policy.name", ())]
    contenders = labelled(base, policies) if policies else {base.policy.name: base}
    chosen_seeds = _seeds(base, varied.pop("seed", None), seeds, first_seed)
    _check_apart(varied, base.timeline.tenants)
    cells = prod(map(len, varied.values())) * len(contenders) * len(chosen_seeds)
    if cells > MOST_CELLS:
        raise InputError(f"this sweep has {cells:,} cells; the limit is {MOST_CELLS:,}")
    points = list(_points(base, varied, contenders))
    refusals = [point.scenario for point in points if isinstance(point.scenario, InputError)]
    if len(refusals) == len(points):
        raise refusals[0]
    return SweepPlan(varied, points, chosen_seeds)


def _check_apart(patterns: Iterable[str], tenants: Sequence[str]) -> None:
    """A key may make an exception to a pattern, as long as that still decides something."""
    for pair in combinations(patterns, 2):
        fewer, more = sorted((keys_matching(pattern, tenants) for pattern in pair), key=len)
        shared = [one for one, other in product(fewer, more) if set_the_same(one, other)]
        if shared and not len(shared) == len(fewer) < len(more):
            raise InputError(f"{' and '.join(pair)} both set {shared[0]}; vary only one of them")


def _general_first(keys: Mapping[str, Any], tenants: Sequence[str]) -> dict[str, Any]:
    in_order = sorted(keys, key=lambda pattern: -len(keys_matching(pattern, tenants)))
    return parents_first({key: keys[key] for key in in_order})


def _seeds(base: Scenario, listed: list[Any] | None, count: int, first: int | None) -> list[int]:
    if listed is None:
        return list(seed_range(base, count, first))
    if count != 1 or first is not None:
        raise InputError("vary the seed or give seeds, not both")
    if not all(str(seed).isdecimal() for seed in listed):
        raise InputError("seed: expected whole numbers")
    return [base.with_seed(int(seed)).timeline.seed for seed in listed]


def _points(
    base: Scenario, varied: Mapping[str, Sequence[Any]], contenders: Mapping[str, Scenario]
) -> Iterator[SweepPoint]:
    """A policy ignores a varied parameter that only other policies have."""
    own = {label: set(parameters_of(each.policy.build())) for label, each in contenders.items()}
    anyones = set().union(*own.values())
    for values in product(*varied.values()):
        setting = dict(zip(varied, values, strict=True))
        keys = {key: value for key, value in setting.items() if not key.startswith(_PARAMETER)}
        parameters = {k.removeprefix(_PARAMETER): v for k, v in setting.items() if k not in keys}
        changed: Scenario | None = None
        for label, contender in contenders.items():
            try:
                changed = changed or variant(base, _general_first(keys, base.timeline.tenants))
                scenario = replace(changed, policy=contender.policy)
                given = {k: v for k, v in parameters.items() if k in own[label] or k not in anyones}
                yield SweepPoint(
                    setting, label, with_parameters(scenario, given) if given else scenario
                )
            except InputError as error:
                yield SweepPoint(setting, label, error)
