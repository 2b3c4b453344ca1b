"""Writing and reading `decisions.jsonl`: each call of the policy, with all that it saw."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from ..models import Allocation, Decision, InputError, Observation
from ..models.decision import Call
from ..models.parsing.settings import first_problem
from ..models.parsing.units import NS_PER_SECOND

FORMAT = 1


@dataclass(frozen=True, kw_only=True)
class DecisionRecord:
    """One line. The fields before `decision` repeat what is inside, for people and for `jq`."""

    format: int = 1
    time_seconds: float
    call: Call
    state: str | None = None
    reason: str
    changed: bool
    decision: Decision
    inputs: Observation

    @property
    def allocation(self) -> Allocation:
        """The one in force after the decision."""
        return self.decision.allocation or self.inputs.allocation


@cache
def _adapter() -> TypeAdapter[DecisionRecord]:
    return TypeAdapter(DecisionRecord)


def record_of(call: Call, seen: Observation, decision: Decision) -> DecisionRecord:
    return DecisionRecord(
        format=FORMAT,
        time_seconds=seen.time_ns / NS_PER_SECOND,
        call=call,
        state=decision.state,
        reason=decision.reason,
        changed=decision.allocation not in (None, seen.allocation),
        decision=decision,
        inputs=seen,
    )


def encode_decision(call: Call, seen: Observation, decision: Decision) -> bytes:
    """A line without its end. Missing counters become null."""
    return _adapter().dump_json(record_of(call, seen, decision), warnings=False)


def as_json(record: DecisionRecord) -> dict[str, Any]:
    return dict(json.loads(_adapter().dump_json(record, warnings=False)))


def read_decisions(folder: Path) -> Iterator[DecisionRecord]:
    """A run's records in order, one at a time. The torn last line of a killed run is left out."""
    file = folder / "decisions.jsonl"
    try:
        lines = file.open("rb")
    except OSError as error:
        inside = next(folder.glob("*/**/decisions.jsonl"), None)
        hint = f"; name one of the runs inside, such as {inside.parent}" if inside else ""
        raise InputError(f"{folder} is no run folder: {file}: {error.strerror}{hint}") from None
    with lines:
        for number, line in enumerate(lines, 1):
            try:
                tree = json.loads(line, object_hook=_without_nulls)
            except ValueError as error:
                if line.strip() and line.endswith(b"\n"):
                    raise InputError(f"{file}:{number}: is not JSON: {error}") from None
            else:
                yield _parse(tree, f"{file}:{number}")


def decisions_at(folder: Path, time_ns: int) -> list[DecisionRecord]:
    """Those of the last instant, up to this time, at which the policy was called."""
    found: list[DecisionRecord] = []
    for record in read_decisions(folder):
        if record.inputs.time_ns > time_ns:
            break
        found = [each for each in found if each.inputs.time_ns == record.inputs.time_ns] + [record]
    return found


def turning_points(records: Iterable[DecisionRecord]) -> Iterator[DecisionRecord]:
    """The first record, and each that changes the allocation or the state, or sanitizes."""
    state = None
    for index, record in enumerate(records):
        acts = record.changed or record.decision.sanitize
        if not index or acts or record.state not in (None, state):
            yield record
        state = record.state or state


def _without_nulls(tree: dict[str, Any]) -> dict[str, Any]:
    """Whatever can be null has that as its default: None, or NaN for a counter."""
    return {key: value for key, value in tree.items() if value is not None}


def _parse(tree: Any, place: str) -> DecisionRecord:
    if isinstance(tree, dict) and tree.get("format", FORMAT) != FORMAT:
        raise InputError(
            f"{place}: has format {tree['format']}, and this waylab reads {FORMAT}; "
            "a higher format needs a newer waylab"
        )
    try:
        record = _adapter().validate_python(tree)
    except ValidationError as error:
        path, _, problem = first_problem(error)
        raise InputError(f"{place}: {'.'.join(map(str, path)) or 'record'}: {problem}") from None
    seen = record.inputs
    if not len(seen.sockets) == len(seen.allocation.sockets) == seen.limits.sockets:
        raise InputError(f"{place}: its counters, allocation and limits differ in their sockets")
    placed = {name for each in seen.allocation.sockets for g in each.groups for name in g.tenants}
    if strays := placed ^ seen.tenants.keys():
        raise InputError(f"{place}: {min(strays)} is in only one of its tenants and its allocation")
    # Format 1 may also name a device as `router.nic`.
    devices = {name.partition(".")[0]: each for name, each in seen.devices.items()}
    return replace(record, inputs=replace(seen, devices=devices))
