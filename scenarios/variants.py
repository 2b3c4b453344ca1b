"""Scenarios made from other scenarios, for studies that try many."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

from .scenario import Scenario, from_document
from .schema.document import Document, Tree
from .schema.overrides import set_from_outside
from .schema.policy_choice import PolicyChoice


def tree_of(scenario: Scenario) -> Tree:
    """The keys that were written, which a file could hold."""
    return scenario.settings.model_dump(mode="json", exclude_unset=True)


def variant(scenario: Scenario, changes: Mapping[str, Any], origin: str = "--set") -> Scenario:
    """With dotted keys set anew, and the same policy and seed. A tenant's name may hold a `*`."""
    document = Document(scenario.name, scenario.folder, tree_of(scenario))
    for pattern, value in changes.items():
        for key in keys_matching(pattern, scenario.timeline.tenants):
            set_from_outside(document, key, value, origin)
    return _compiled(document, scenario.name, scenario.policy).with_seed(scenario.timeline.seed)


def alternative(
    scenario: Scenario, index: int, changes: Mapping[str, Any] | None = None
) -> Scenario:
    """Its own keys win over the further `changes`."""
    both = {**(changes or {}), **scenario.settings.alternatives[index]}
    return variant(scenario, both, f"alternative {index + 1}")


def _compiled(document: Document, name: str, policy: PolicyChoice) -> Scenario:
    """The policy is kept as it was loaded, since its file may have changed since."""
    document.tree = {key: value for key, value in document.tree.items() if key != "policy"}
    return replace(from_document(document, name), policy=policy)


def with_parameters(scenario: Scenario, parameters: Mapping[str, Any]) -> Scenario:
    choice = replace(scenario.policy, parameters={**scenario.policy.parameters, **parameters})
    choice.build()
    return replace(scenario, policy=choice)


def names_matching(pattern: str, names: Iterable[str]) -> list[str]:
    """A name that is itself written with a `*` matches only itself."""
    known = list(names)
    return [pattern] if pattern in known else [n for n in known if fnmatchcase(n, pattern)]


def keys_matching(pattern: str, tenants: Iterable[str]) -> list[str]:
    match pattern.split(".", 2):
        case ["tenants", name, rest] if matched := names_matching(name, tenants):
            return [f"tenants.{each}.{rest}" for each in matched]
    return [pattern]
