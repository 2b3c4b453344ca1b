"""The kinds of workload."""

from collections.abc import Mapping
from functools import cache
from inspect import get_annotations
from typing import Annotated

from pydantic import PlainValidator, SerializeAsAny, ValidationInfo

from ..models.errors import suggest
from ..models.parsing.settings import BadKey
from ..models.plugins import defined_in
from .workload import Workload


@cache
def workload_kinds() -> dict[str, type[Workload]]:
    """A subclass that only inherits its `kind` is part of another workload."""
    return {
        found.model_fields["kind"].default: found
        for found in defined_in(f"{__package__}.workloads", Workload)
        if "kind" in get_annotations(found)
    }


def parse_workload(written: object, info: ValidationInfo) -> Workload:
    if not isinstance(written, Mapping):
        raise ValueError("expected keys and values, such as {kind: random, size: 8MiB}")
    kinds, kind = workload_kinds(), str(written.get("kind") or "").strip().lower()
    if kind not in kinds:
        raise BadKey("kind", ("" if kind else "is required; ") + suggest(kind, kinds))
    return kinds[kind].model_validate({**written, "kind": kind}, context=info.context)


AnyWorkload = SerializeAsAny[Annotated[Workload, PlainValidator(parse_workload)]]
