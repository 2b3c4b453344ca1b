"""The kinds of workload."""

from functools import cache

from ..models.plugins import defined_in
from .workload import Workload


@cache
def workload_kinds() -> dict[str, type[Workload]]:
    return {
        found.model_fields["kind"].default: found
        for found in defined_in(__package__, Workload)
        if not found.model_fields["kind"].is_required()
    }
