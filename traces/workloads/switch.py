"""A virtual switch between NICs and tenants."""

from pydantic import Field

from ..workload import Workload
from .device import WorkCycles


class Switch(Workload):
    """Owns the NIC queues of the forwarders that name it in `via`, and copies their packets."""

    does_io = True
    usual_priority = "switch"

    kind: str = "switch"
    work_cycles: WorkCycles = Field(0, alias="work")
    """Further cycles for each packet."""
