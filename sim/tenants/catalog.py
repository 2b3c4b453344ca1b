"""Which kind of simulated tenant runs a workload."""

from functools import cache
from typing import Any

from ...models.plugins import defined_in
from ...traces.workload import Workload
from .tenant import SimTenant


@cache
def tenant_class_for(kind: type[Workload]) -> type[SimTenant[Any]]:
    """The one in this package that `runs` the kind's nearest base class."""
    by_workload = {each.runs: each for each in defined_in(str(__package__), SimTenant)}
    found: type[SimTenant[Any]] = next(by_workload[b] for b in kind.__mro__ if b in by_workload)
    return found
