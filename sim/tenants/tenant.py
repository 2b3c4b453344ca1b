"""A tenant on the simulated machine: its ports, its memory and what runs there."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import inf
from typing import Any, ClassVar, Generic, TypeVar, cast

from ...models import _native
from ...models.parsing.units import NS_PER_SECOND
from ...models.platform import Platform
from ...models.sample import Sample
from ...traces.translation import Translation
from ...traces.workload import Workload
from ...traces.workloads.service import Service
from ..slices import SliceLayout
from .spec import Program

WorkloadKind = TypeVar("WorkloadKind", bound=Workload)


@dataclass(frozen=True)
class SimContext:
    """The parts of the machine that a tenant builds on."""

    engine: _native.Engine
    addresses: _native.AddressSpace
    sampled: bool
    skips_time: bool
    platform: Platform
    layout: SliceLayout
    core_by_cpu: Mapping[int, int]  # within its L3 domain
    sim_tenants: dict[str, "SimTenant[Any]"] = field(default_factory=dict)


@dataclass(frozen=True)
class EvenFlow:
    """Requests whose lookups reach the caches at an even pace, and not as they arrive."""

    service: Service
    cores: int
    requests_per_ns: float


@dataclass(eq=False)
class SimTenant(ABC, Generic[WorkloadKind]):
    """A subclass in any file of this package runs the workloads that derive from its `runs`."""

    runs: ClassVar[type[Workload]]
    polls: ClassVar[bool] = False  # its cores and its device count skipped time for themselves

    context: SimContext
    program: Program
    device: list[_native.Port]  # none, or its ports for headers and for payload

    def __post_init__(self) -> None:
        self.cores: list[_native.Port] = []  # none while it is paused
        self.shared_cpus: frozenset[int] = frozenset()  # those of its own whose sibling is busy
        self._age_ns = 0
        self._regions: dict[tuple[int, bool], _native.Region] = {}

    @property
    def workload(self) -> WorkloadKind:
        return cast("WorkloadKind", self.program.workload)

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def stop(self) -> None: ...

    def change(self, program: Program) -> None:
        """To another workload of the same kind. Memory that is resized keeps its lines."""
        self.stop()
        self.program = program
        self.start()

    def take_over(self, earlier: "SimTenant[Any]") -> None:
        """The age and the memory of the same tenant's earlier workload, before this one starts.
        Another class of tenant may use a private region from another core, so it gets none."""
        self._age_ns = earlier._age_ns
        if all(each.size_bytes for each in earlier.workload.mappings(earlier.program.cores)):
            self._regions = {
                (index, shared): region
                for (index, shared), region in earlier._regions.items()
                if shared or type(earlier) is type(self)
            }

    @property
    def cpus(self) -> tuple[int, ...]:
        return self.program.tenant.cpus if self.cores else ()

    def occupy(self, program: Program, cores: list[_native.Port]) -> None:
        """After `vacate`. With no cores it stays paused."""
        self.program, self.cores = program, cores
        if cores:
            self.start()

    def vacate(self) -> None:
        """Leaves its cores, to move or to pause."""
        if self.cores:
            self.stop()
        for core in self.cores:
            _native.flush_private_lines(self.context.engine.world, core)
        self.cores = []

    @property
    def lags_by_a_look(self) -> bool:
        """Whether what it reports is worked out only after each stretch of simulated time."""
        return False

    @property
    def even_flow(self) -> EvenFlow | None:
        return None

    @property
    def steady_ns(self) -> float:
        """How long its load stays as it is."""
        return inf

    def elapse(self, time_ns: int) -> bool:
        """Follows time, simulated or skipped. Returns whether it now acts otherwise."""
        self._age_ns += time_ns
        return False

    def note_change(self) -> None:
        """What it has learnt of the caches no longer holds."""
        return

    def amend(self, sample: Sample) -> Sample:
        """Adds what its ports have not counted. Time spent paused counts against its rate."""
        return sample if self.cores or self.finished else self._active_throughout(sample)

    def _active_throughout(self, sample: Sample, but_for_seconds: float = 0) -> Sample:
        name, seconds = self.program.tenant.name, sample.elapsed_ns / NS_PER_SECOND
        active_seconds = min(max(seconds - but_for_seconds, 0), seconds)
        work = replace(sample.work[name], active_seconds=active_seconds)
        return replace(sample, work={**sample.work, name: work})

    @property
    def finished(self) -> bool:
        return False

    @property
    def passes(self) -> list[int]:
        """How often each recording that it is still playing has been played."""
        return []

    @property
    def period_ns(self) -> float:
        """After which its traffic repeats, if it comes in lumps."""
        return 0

    @property
    def shares_lines(self) -> bool:
        """Whether its cores work in one buffer, so that the order of their accesses matters."""
        return False

    @property
    def gap_instructions(self) -> float:
        """How far apart its cores start, if they follow each other round one buffer."""
        return inf

    def share_cores(self, shared_cpus: frozenset[int]) -> None:
        """Hyperthreads split their core's TLBs."""
        if shared_cpus != self.shared_cpus:
            self.shared_cpus = shared_cpus
            self.change(self.program)

    @property
    def threads_on_cores(self) -> list[int]:
        """For each of its CPUs, its own and any other's."""
        return [1 + (cpu in self.shared_cpus) for cpu in self.program.tenant.cpus]

    def translation(self, size_bytes: int, threads_on_core: int) -> Translation | None:
        if not (tlb := self.context.platform.tlb).enabled:
            return None
        empty = Translation.of(tlb, self.program.pages, size_bytes, threads_on_core)
        return empty.under(self.workload.page_visits(empty.page_bytes))

    def slices_of(self, thread: int) -> tuple[int, ...]:
        """Those of the memory that this one of its threads uses: here, the first one's."""
        return self._slices_near(0)

    def map_memory(self) -> list[_native.Region]:
        regions, memory = [], self.program.memory(self.context.platform)
        for index, (mapping, frames) in enumerate(memory):
            # Shared lines stay in an L2 that their tenant leaves, where a leak audit must see them.
            shared = mapping.shared or self.program.tenant.secure or (index, True) in self._regions
            key = index, shared
            if key not in self._regions or not mapping.size_bytes:
                slices = self.slices_of(index * self.program.cores // len(memory))
                self._regions[key] = _native.Region(
                    self.context.addresses, frames, shared, self.context.layout.spread(slices)
                )
            self._regions[key].grow(frames, mapping.size_bytes)
            regions.append(self._regions[key])
        return regions

    def _slices_near(self, thread: int) -> tuple[int, ...]:
        cpu = self.program.tenant.cpus[thread]
        return self.context.layout.slices_for(cpu, self.program.placement.nearest_slices)
