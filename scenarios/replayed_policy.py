"""The policy to replay a run against."""

import ast
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from ..models import InputError
from ..policies.policy import Policy, parameter_names
from .schema.document import read_document
from .schema.policy_choice import choose_policy


def policy_for_replay(folder: Path, written: str) -> tuple[Policy, list[str]]:
    """With warnings. The run's own policy keeps the parameters that are not given anew, unless
    their defaults have been edited."""
    choice, file = choose_policy(written, Path()), folder / "scenario.yaml"
    recorded = read_document(file, str(file)).tree.get("policy") if file.is_file() else None
    if not isinstance(recorded, dict):
        return choice.build(), []
    warnings = []
    if recorded.get("name") in (choice.name, f"policy.py:{choice.policy_class.__name__}"):
        current = parameter_names(choice.policy_class)
        kept = {key: value for key, value in recorded.items() if key in current}
        for key in _edited(folder / "policy.py", choice.source, kept.keys() - choice.parameters):
            value = kept.pop(key)
            warnings.append(f"{key} has a new default, which replaces the run's {key}={value}")
        choice = replace(choice, parameters={**kept, **choice.parameters})
    policy = choice.build()
    then, now = recorded.get("interval"), str(policy.interval)
    if then not in (None, now):
        warnings.append(f"the observations were recorded at an interval of {then}, not {now}")
    return policy, warnings


def _edited(recorded: Path, source: bytes | None, names: Collection[str]) -> list[str]:
    """The parameters whose defaults are written otherwise than in the run's copy of the policy,
    which is read and not run."""
    if not (source and recorded.is_file()):
        return []
    try:
        then, now = _defaults(recorded.read_bytes()), _defaults(source)
    except (OSError, SyntaxError) as error:
        raise InputError(f"{recorded} cannot be read: {error}") from None
    return sorted(name for name in names if then[name] != now[name])


def _defaults(source: bytes) -> defaultdict[str, set[str]]:
    """By attribute, what the file's classes set it to, with the file's constants spelt out."""
    module = ast.parse(source)
    constants = {name: ast.dump(value) for name, value in _assignments(module.body)}
    defaults = defaultdict(set)
    for each in filter(lambda node: isinstance(node, ast.ClassDef), ast.walk(module)):
        for name, value in _assignments(ast.iter_child_nodes(each)):
            used = (constants.get(n.id, "") for n in ast.walk(value) if isinstance(n, ast.Name))
            defaults[name].add(ast.dump(value) + "".join(used))
    return defaults


def _assignments(statements: Iterable[ast.AST]) -> Iterator[tuple[str, ast.expr]]:
    for each in statements:
        if isinstance(each, ast.Assign):
            yield ast.unparse(each.targets[0]), each.value
        elif isinstance(each, ast.AnnAssign) and each.value:
            yield ast.unparse(each.target), each.value
