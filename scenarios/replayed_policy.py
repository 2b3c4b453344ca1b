"""The policy to replay a run against."""

from dataclasses import replace
from pathlib import Path

from ..policies.policy import Policy, parameter_names
from .inputs import given_parameters
from .schema.document import read_document
from .schema.policy_choice import choose_policy


def policy_for_replay(folder: Path, written: str) -> tuple[Policy, list[str]]:
    """With warnings. The run's own policy keeps the parameters that are not given anew. A user's
    keeps only those that the run was given, so that an edited default counts."""
    choice, file = choose_policy(written, Path()), folder / "scenario.yaml"
    recorded = read_document(file, str(file)).tree.get("policy") if file.is_file() else None
    if not isinstance(recorded, dict):
        return choice.build(), []
    if recorded.get("name") in (choice.name, f"policy.py:{choice.policy_class.__name__}"):
        current = parameter_names(choice.policy_class)
        given = given_parameters(folder) if choice.source else None
        names = recorded.keys() & current & {*(recorded if given is None else given)}
        kept = {key: recorded[key] for key in names}
        choice = replace(choice, parameters={**kept, **choice.parameters})
    policy = choice.build()
    then, now = recorded.get("interval"), str(policy.interval)
    if then in (None, now):
        return policy, []
    return policy, [f"the observations were recorded at an interval of {then}, not {now}"]
