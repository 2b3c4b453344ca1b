"""The files that let someone repeat a run: its resolved scenario, policy source and hashes."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import yaml

from ..models.parsing.settings import find_file, lasting_name
from ..policies.policy import Policy, parameters_of
from ..runs.summary import FORMAT
from .scenario import Scenario

_PROVENANCE = "provenance.json"


def inputs_of(scenario: Scenario, policy: Policy, exact: bool) -> dict[str, bytes]:
    choice, timeline = scenario.policy, scenario.timeline
    provenance = {
        "format": FORMAT,
        "waylab": version("waylab"),
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
        "scenario": scenario.name,
        "exact": exact,
        "given_parameters": sorted(choice.parameters),
        "trace_sha256": {lasting_name(file): sha256_of(file) for file in timeline.files},
    }
    resolved = yaml.safe_dump(_resolved(scenario, policy), sort_keys=False, allow_unicode=True)
    return {
        "scenario.yaml": resolved.encode(),
        _PROVENANCE: f"{json.dumps(provenance, indent=2)}\n".encode(),
        **({"policy.py": choice.source} if choice.source else {}),
    }


def changed_inputs(scenario: Scenario) -> Iterator[str]:
    """Warnings, if it is the scenario of a run folder and would not repeat that run."""
    recorded: dict[str, str] = {}
    with suppress(OSError, ValueError, LookupError, TypeError):  # it is in no run folder
        recorded = dict(_provenance(scenario.folder)["trace_sha256"])
    for file in scenario.timeline.files if recorded else ():
        if (before := recorded.get(lasting_name(file))) and before != sha256_of(file):
            yield f"{lasting_name(file)} has changed since the run in {scenario.folder} read it"


def given_parameters(folder: Path) -> list[str] | None:
    """Those of a run's policy that were not left at their defaults. None if it does not say."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        return list(_provenance(folder)["given_parameters"])
    return None


def _provenance(folder: Path) -> Any:
    return json.loads((folder / _PROVENANCE).read_bytes())


def _resolved(scenario: Scenario, policy: Policy) -> dict[str, Any]:
    """Every default written out, and every path absolute, so that it runs from the run folder."""
    choice, timeline = scenario.policy, scenario.timeline
    name = f"policy.py:{choice.policy_class.__name__}" if choice.source else choice.name
    tree = scenario.settings.model_dump(mode="json", exclude_none=True, exclude={"policy"})
    for event in tree["events"]:
        event["set"] = _with_absolute_files(event["set"], scenario.folder)
    return tree | {
        "platform": timeline.platform.model_dump(mode="json", exclude_none=True),
        "seed": timeline.seed,
        "policy": {"name": name, **parameters_of(policy)},
    }


def _with_absolute_files(tree: dict[str, Any], folder: Path) -> dict[str, Any]:
    def resolve(key: str, value: Any) -> Any:
        if isinstance(value, list):
            return [resolve("", each) for each in value]
        if isinstance(value, dict):
            return _with_absolute_files(value, folder)
        is_file = key.rpartition(".")[2] == "file"
        return lasting_name(find_file(value, folder)) if is_file else value

    return {key: resolve(key, value) for key, value in tree.items()}


def sha256_of(file: Path) -> str:
    status = file.stat()
    return _sha256(file, status.st_ctime_ns, status.st_size)


@lru_cache(maxsize=64)
def _sha256(file: Path, changed_ns: int, size_bytes: int) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
