"""From summaries to a tidy table: a row for each run and tenant."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from ...runs.summary_types import Summary, named

Row = dict[str, Any]

_NOT_RESULTS = "format", "policy", "seed", "complete"
_GROUPS = "ddio", "jobs", "policy_results"


def tenant_rows(summary: Summary) -> Iterator[Row]:
    """The machine's figures repeat on each row. A tenant's of the same name gets a prefix."""
    machine = {key: value for key, value in _scalars(summary).items() if key not in _NOT_RESULTS}
    for group in _GROUPS:
        machine |= {f"{group}_{k}": v for k, v in _scalars(named(summary, group) or {}).items()}
    for name, tenant in summary["tenants"].items() or [(None, {})]:
        own = {f"tenant_{k}" if k in machine else k: v for k, v in _scalars(tenant).items()}
        yield {"tenant": name, **own, **machine}


def as_column(values: Sequence[Any]) -> list[Any]:
    """Numbers if they all are, and otherwise text."""
    texts = [
        json.dumps(value, default=str) if isinstance(value, dict | list) else str(value)
        for value in values
    ]
    for number in int, float:
        with suppress(ValueError):
            numbers = [number(text) for text in texts]
            if all(abs(each) < 2**63 for each in numbers):
                return numbers
    return texts


def _scalars(tree: Mapping[str, object]) -> Row:
    return {key: value for key, value in tree.items() if not isinstance(value, dict | list)}
