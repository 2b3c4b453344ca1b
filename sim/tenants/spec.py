"""A tenant with what the simulator needs to run it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Self

from ...models import Tenant, _native
from ...models.keys import key_for
from ...models.platform import Platform
from ...models.tenant import MemoryPlacement, PageSize
from ...traces.workload import Mapping, SetCounts, Workload
from ..native_config import frames_of


@dataclass(frozen=True)
class Program:
    tenant: Tenant
    workload: Workload
    pages: PageSize
    seed: int
    placement: MemoryPlacement = field(default_factory=MemoryPlacement)
    threads: int | None = None  # None: one for each CPU that it is given

    def on_cpus(self, cpus: tuple[int, ...]) -> Self:
        return replace(self, tenant=replace(self.tenant, cpus=cpus[: self.threads]))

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
        if not (device := self.workload.device):
            return None
        socket = self.tenant.socket if device.socket is None else device.socket
        return f"{self.tenant.name}.{device.kind}", socket

    @property
    def owner_names(self) -> list[str]:
        """Its own and its device's, each of which owns lines."""
        return [self.tenant.name, *([self.device[0]] if self.device else [])]

    def memory(self, platform: Platform) -> list[tuple[Mapping, _native.Frames]]:
        colours = self.placement.colours, platform.page_colours
        return [
            (mapping, frames_of(self.key, index, self.pages, mapping, *colours))
            for index, mapping in enumerate(self.workload.mappings(self.cores))
        ]

    def count_by_set(self, platform: Platform, longest_ns: float) -> Iterator[SetCounts]:
        frames = [frames for _, frames in self.memory(platform)]
        return self.workload.count_by_set(self.cores, self.key, frames, platform, longest_ns)
