"""The counts that a policy has not seen yet."""

from collections.abc import Mapping
from typing import TypeVar

from ...models import (
    Allocation,
    DeviceCounters,
    Limits,
    Observation,
    SeenTenant,
    SocketCounters,
    Tenant,
    TenantCounters,
)
from ...models.counters import Counts
from ...models.sample import Sample

_Counts = TypeVar("_Counts", bound=Counts)


def _summed(earlier: Mapping[str, _Counts], later: Mapping[str, _Counts]) -> dict[str, _Counts]:
    return {name: earlier[name] + new if name in earlier else new for name, new in later.items()}


class Window:
    """Samples can come faster than a policy steps. An empty window has every counter missing."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._elapsed_ns = 0
        self._tenants: dict[str, TenantCounters] = {}
        self._devices: dict[str, DeviceCounters] = {}
        self._sockets = (SocketCounters(),) * limits.sockets

    def add(self, sample: Sample) -> None:
        self._tenants = _summed(self._tenants, sample.tenants)
        self._devices = _summed(self._devices, sample.devices)
        both = zip(self._sockets, sample.sockets, strict=True)
        self._sockets = tuple(old + new if self._elapsed_ns else new for old, new in both)
        self._elapsed_ns += sample.elapsed_ns

    def observe(
        self, time_ns: int, tenants: Mapping[str, Tenant], allocation: Allocation
    ) -> Observation:
        missing = TenantCounters()
        return Observation(
            time_ns=time_ns,
            elapsed_ns=self._elapsed_ns,
            tenants={
                name: SeenTenant(**vars(tenant), **vars(self._tenants.get(name, missing)))
                for name, tenant in tenants.items()
            },
            sockets=self._sockets,
            devices=self._devices,
            allocation=allocation,
            limits=self._limits,
        )
