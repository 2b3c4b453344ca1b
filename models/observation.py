"""Everything that a policy may know: what hardware can measure, and what tenants report."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from .allocation import Allocation, only_socket
from .counters import DdioCounters, DeviceCounters, SocketCounters, TenantCounters
from .limits import Limits
from .tenant import Tenant


@dataclass(frozen=True, kw_only=True)
class SeenTenant(Tenant, TenantCounters):
    """A tenant's declaration together with its counters."""


@dataclass(frozen=True, kw_only=True)
class Observation:
    """Counts cover the `elapsed_ns` since the policy's last step."""

    time_ns: int
    elapsed_ns: int
    tenants: Mapping[str, SeenTenant]
    sockets: tuple[SocketCounters, ...]
    allocation: Allocation  # as read back, not as last requested
    limits: Limits
    devices: Mapping[str, DeviceCounters] = field(default_factory=dict)
    queue: tuple[Tenant, ...] = ()  # jobs that wait for admission, oldest first
    reserved_cpus: tuple[int, ...] = ()  # of tenants that are yet to start: not for jobs

    @property
    def ddio(self) -> DdioCounters:
        """Shorthand for a machine with one socket."""
        return only_socket(self.sockets).ddio
