"""A tenant on the simulated machine: its ports, its memory and what runs there."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from math import inf
from typing import ClassVar

from ...models import _native
from ...models.keys import key_for
from ...models.parsing.units import NS_PER_SECOND
from ...models.platform import Platform
from ...models.sample import Sample
from ...traces.workload import StreamWorkload, Workload
from .spec import Program

_Running = tuple[_native.Stream, _native.StreamCore]


@dataclass(frozen=True)
class SimContext:
    """The parts of the machine that a tenant builds on."""

    engine: _native.Engine
    addresses: _native.AddressSpace
    sampled: bool
    skips_time: bool
    platform: Platform
    sim_tenants: dict[str, "SimTenant"] = field(default_factory=dict)


class SimTenant(ABC):
    polls: ClassVar[bool] = False  # its cores and its device count skipped time for themselves

    def __init__(
        self,
        context: SimContext,
        program: Program,
        cores: list[_native.Port],
        device: list[_native.Port],
    ) -> None:
        """`cores` is empty while it is paused. `device` is empty, or its ports for headers and
        for payload."""
        self.context = context
        self.program = program
        self.cores = cores
        self.device = device
        self._regions: dict[tuple[int, bool], _native.Region] = {}

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def stop(self) -> None: ...

    def change(self, program: Program) -> None:
        """To another workload of the same kind. Memory that is resized keeps its lines."""
        self.stop()
        self.program = program
        self.start()

    @property
    def cpus(self) -> tuple[int, ...]:
        return self.program.tenant.cpus if self.cores else ()

    def seat(self, program: Program, cores: list[_native.Port]) -> None:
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
    def steady_ns(self) -> float:
        """How long its load stays as it is."""
        return inf

    def elapse(self, time_ns: int) -> bool:
        """Follows time, simulated or skipped. Returns whether it now acts otherwise."""
        return False

    def note_change(self) -> None:
        """What it has learnt of the caches no longer holds."""
        return

    def amend(self, sample: Sample) -> Sample:
        """Adds what its ports have not counted. Time spent paused counts against its rate."""
        if self.cores or self.finished:
            return sample
        name, seconds = self.program.tenant.name, sample.elapsed_ns / NS_PER_SECOND
        paused = replace(sample.work[name], active_seconds=seconds)
        return replace(sample, work={**sample.work, name: paused})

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

    def map_memory(self) -> list[_native.Region]:
        regions, memory = [], self.program.memory()
        for index, (mapping, frames) in enumerate(memory):
            # Shared lines stay in an L2 that their tenant leaves, where a leak audit must see them.
            shared = mapping.shared or self.program.tenant.secure or (index, True) in self._regions
            key = index, shared
            if key not in self._regions or not mapping.size_bytes:
                first_slice = self._first_slice(index / len(memory))
                self._regions[key] = _native.Region(
                    self.context.addresses, frames, shared, first_slice
                )
            self._regions[key].grow(frames, mapping.size_bytes)
            regions.append(self._regions[key])
        return regions

    def _first_slice(self, share_of_cpus: float) -> int:
        """Under sub-NUMA clustering, memory is on the node of the core that first uses it: each
        copy of a stream's on its own core's, and any other on the first core's."""
        tenant, llc = self.program.tenant, self.context.platform.llc
        if llc.nodes == 1:
            return 0
        has_copies = isinstance(self.program.workload, StreamWorkload)
        cpu = tenant.cpus[round(share_of_cpus * len(tenant.cpus)) if has_copies else 0]
        cores = self.context.platform.limits().cores[tenant.socket]
        core = next(index for index, cpus in enumerate(cores) if cpu in cpus)
        return core * llc.nodes // len(cores) * llc.node_slices


class StreamTenant(SimTenant):
    def __init__(
        self,
        context: SimContext,
        program: Program,
        cores: list[_native.Port],
        device: list[_native.Port],
    ) -> None:
        super().__init__(context, program, cores, device)
        self._running: list[_Running] = []
        self._copies = 0
        # Recordings keep their place through moves and pauses: by core, and cores that share one.
        self._begun: dict[tuple[Workload, int, int], _Running] = {}

    def start(self) -> None:
        workload, engine = self.program.workload, self.context.engine
        assert isinstance(workload, StreamWorkload)
        regions = self.map_memory()
        self._copies, sharers = len(regions), len(self.cores) // len(regions)
        streams = [
            (region, stream)
            for copy, region in enumerate(regions)
            for stream in workload.streams(
                region, sharers, key_for(self.program.key, copy), self.context.sampled
            )
        ]
        pace = workload.loads_in_flight, workload.own_stalls_per_instruction
        self._running = [
            (stream, _native.StreamCore(engine.world, port, region, stream, *pace))
            for port, (region, stream) in zip(self.cores, streams, strict=True)
        ]
        self._begun = {key: each for key, each in self._begun.items() if key[0] == workload}
        for index, port in enumerate(self.cores):
            if (fresh := self._running[index])[0].passes >= 0:
                self._running[index] = self._begun.setdefault((workload, index, sharers), fresh)
            _native.move_stream(self._running[index][1], engine.world, port)
            engine.add(self._running[index][1])

    def stop(self) -> None:
        for _, core in self._running:
            self.context.engine.remove(core)

    @property
    def shares_lines(self) -> bool:
        return len(self._running) > self._copies

    @property
    def finished(self) -> bool:
        return bool(self._running) and all(core.finished for _, core in self._running)

    @property
    def passes(self) -> list[int]:
        playing = (stream.passes for stream, core in self._running if not core.finished)
        return [passes for passes in playing if passes >= 0 and self.cores]
