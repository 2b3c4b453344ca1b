"""A tenant with what the simulator needs to run it."""

from collections.abc import Iterator
from dataclasses import dataclass

from ...models import Tenant, _native
from ...models.keys import key_for
from ...models.platform import Platform
from ...models.tenant import PageSize
from ...traces.workload import Mapping, SetCounts, Workload
from ...traces.workloads.device import DeviceWorkload
from ...traces.workloads.storage import Storage
from ..native_config import frames_of


@dataclass(frozen=True)
class Program:
    tenant: Tenant
    workload: Workload
    pages: PageSize
    seed: int

    @property
    def key(self) -> int:
        return key_for(self.seed, self.tenant.name)

    @property
    def cores(self) -> int:
        """Hardware threads, each of which runs the workload."""
        return len(self.tenant.cpus)

    @property
    def device(self) -> tuple[str, int] | None:
        """Its device's name, where a dot keeps it apart from tenants' names, and socket."""
        if not isinstance(self.workload, DeviceWorkload) or not self.workload.has_device:
            return None
        name = f"{self.tenant.name}.{'disk' if isinstance(self.workload, Storage) else 'nic'}"
        socket = self.workload.device_socket
        return name, self.tenant.socket if socket is None else socket

    def memory(self) -> list[tuple[Mapping, _native.Frames]]:
        return [
            (mapping, frames_of(self.key, index, self.pages, mapping))
            for index, mapping in enumerate(self.workload.mappings(self.cores))
        ]

    def count_by_set(self, platform: Platform, longest_ns: float) -> Iterator[SetCounts]:
        frames = [frames for _, frames in self.memory()]
        return self.workload.count_by_set(self.cores, self.key, frames, platform, longest_ns)
