"""A virtual switch between NICs and tenants."""

from pydantic import Field

from .device import WorkCycles
from .workload import Workload


class Switch(Workload):
    """Owns the NIC queues of the forwarders that name it in `via`, and copies their packets."""

    does_io = True

    kind: str = "switch"
    work_cycles: WorkCycles = Field(0, alias="work")
