"""A tenant on the simulated machine: its ports, its memory and what runs there."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

from ..models import _native
from ..traces.workload import StreamWorkload
from .program import Program


@dataclass(frozen=True)
class Site:
    """The parts of the machine that a resident builds on."""

    engine: _native.Engine
    addresses: _native.AddressSpace
    sampled: bool
    residents: dict[str, "Resident"] = field(default_factory=dict)


class Resident(ABC):
    def __init__(
        self, site: Site, program: Program, cores: list[_native.Port], device: list[_native.Port]
    ) -> None:
        """`device` is empty, or its ports for headers and for payload."""
        self.site = site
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
    def finished(self) -> bool:
        return False

    @property
    def passes(self) -> list[int]:
        """How often each recording that it is still playing has been played."""
        return []

    def map_memory(self) -> list[_native.Region]:
        regions = []
        for index, (mapping, frames) in enumerate(self.program.memory()):
            key = index, mapping.shared
            if key not in self._regions or not mapping.size_bytes:
                self._regions[key] = _native.Region(self.site.addresses, frames, mapping.shared)
            self._regions[key].grow(frames, mapping.size_bytes)
            regions.append(self._regions[key])
        return regions


class StreamResident(Resident):
    def start(self) -> None:
        workload, engine = self.program.workload, self.site.engine
        assert isinstance(workload, StreamWorkload)
        regions = self.map_memory()
        sharers = len(self.cores) // len(regions)
        streams = [
            (region, stream)
            for region in regions
            for stream in workload.streams(region, sharers, self.program.key, self.site.sampled)
        ]
        pace = workload.loads_in_flight, workload.own_stalls_per_instruction
        self._running = [
            (stream, _native.StreamCore(engine.world, port, region, stream, *pace))
            for port, (region, stream) in zip(self.cores, streams, strict=True)
        ]
        for _, core in self._running:
            engine.add(core)

    def stop(self) -> None:
        for _, core in self._running:
            self.site.engine.remove(core)

    @property
    def finished(self) -> bool:
        return all(core.finished for _, core in self._running)

    @property
    def passes(self) -> list[int]:
        playing = (stream.passes for stream, core in self._running if not core.finished)
        return [passes for passes in playing if passes >= 0]
