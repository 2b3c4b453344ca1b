"""The vocabulary that policies, backends and results share, and the native cache."""

from .allocation import DEFAULT_GROUP, Allocation, Group, SocketAllocation, Stressor
from .cache import Cache
from .counters import DdioCounters, DeviceCounters, Latencies, SocketCounters, TenantCounters
from .decision import Decision, Need, Sanitize
from .errors import InputError, RunError
from .limits import Limits
from .mask import WayMask
from .observation import Observation, SeenTenant
from .parsing.units import Duration
from .tenant import Tenant

__all__ = [
    "DEFAULT_GROUP",
    "Allocation",
    "Cache",
    "DdioCounters",
    "Decision",
    "DeviceCounters",
    "Duration",
    "Group",
    "InputError",
    "Latencies",
    "Limits",
    "Need",
    "Observation",
    "RunError",
    "Sanitize",
    "SeenTenant",
    "SocketAllocation",
    "SocketCounters",
    "Stressor",
    "Tenant",
    "TenantCounters",
    "WayMask",
]
