"""A tenant on the simulated machine: its cores, its NIC, its memory and what runs there."""

from collections.abc import Iterator
from dataclasses import dataclass

from ..models import Tenant, _native
from ..models.keys import key_for
from ..models.tenant import PageSize
from ..traces.forwarder import Forwarder
from ..traces.workload import Lines, StreamWorkload, Workload
from .hardware import frames_of


@dataclass(frozen=True)
class Program:
    """A tenant with what the simulator needs to run it."""

    tenant: Tenant
    workload: Workload
    pages: PageSize

    def key(self, seed: int) -> int:
        return key_for(seed, self.tenant.name)

    @property
    def nic_socket(self) -> int | None:
        if not isinstance(self.workload, Forwarder):
            return None
        return self.tenant.socket if self.workload.nic_socket is None else self.workload.nic_socket

    @property
    def regions(self) -> int:
        apart = isinstance(self.workload, StreamWorkload) and not self.workload.cores_share_memory
        return len(self.tenant.cpus) if apart else 1

    def frames(self, seed: int, region: int) -> _native.Frames:
        size_bytes = self.workload.mapped_bytes(len(self.tenant.cpus))
        return frames_of(self.key(seed), region, self.pages, size_bytes)

    def surveys(self, seed: int) -> Iterator[tuple[_native.Frames, Lines]]:
        for lines in self.workload.survey(len(self.tenant.cpus), self.key(seed)):
            for region in range(self.regions):
                yield self.frames(seed, region), lines


@dataclass(frozen=True)
class Site:
    """The parts of the machine that a resident builds on."""

    engine: _native.Engine
    addresses: _native.AddressSpace
    seed: int
    sampled: bool


class Resident:
    def __init__(
        self, site: Site, program: Program, cores: list[_native.Port], nic: _native.Port | None
    ) -> None:
        self._site = site
        self.program = program
        self.cores = cores
        self.nic = nic
        self._regions: list[_native.Region] = []
        self._agents: list[_native.Agent] = []
        self._streams: list[_native.Stream] = []
        self._start()

    @property
    def finished(self) -> bool:
        return all(agent.finished for agent in self._agents)

    @property
    def ends(self) -> bool:
        return isinstance(self.program.workload, StreamWorkload) and self.program.workload.ends

    @property
    def passes(self) -> list[int]:
        """How often each of its running traces has been replayed."""
        running = zip(self._streams, self._agents, strict=False)
        return [each.passes for each, agent in running if each.passes >= 0 and not agent.finished]

    def change(self, program: Program) -> None:
        """A buffer that is resized keeps its lines, and a ring its packets."""
        before, after = self.program.workload, program.workload
        self.program = program
        if (
            isinstance(before, Forwarder)
            and isinstance(after, Forwarder)
            and before.same_queues(after)
        ):
            self._offer_load(after)
            return
        self.stop()
        if type(before) is not type(after) or not after.mapped_bytes(len(self.cores)):
            self._regions = []
        self._start()

    def stop(self) -> None:
        for agent in self._agents:
            self._site.engine.remove(agent)
        self._agents, self._streams = [], []

    def _start(self) -> None:
        workload = self.program.workload
        self._map_memory()
        if isinstance(workload, Forwarder):
            self._start_forwarder(workload)
        elif isinstance(workload, StreamWorkload):
            self._start_streams(workload)
        for agent in self._agents:
            self._site.engine.add(agent)

    def _map_memory(self) -> None:
        program = self.program
        shared = program.workload.does_io or program.regions < len(self.cores)
        for index in range(program.regions):
            frames = program.frames(self._site.seed, index)
            if index == len(self._regions):
                self._regions.append(_native.Region(self._site.addresses, frames, shared))
            self._regions[index].grow(frames, program.workload.mapped_bytes(len(self.cores)))

    def _start_streams(self, workload: StreamWorkload) -> None:
        key, ports = self.program.key(self._site.seed), iter(self.cores)
        cores_each = len(self.cores) // len(self._regions)
        for region in self._regions:
            for stream in workload.streams(region, cores_each, key, self._site.sampled):
                self._streams.append(stream)
                self._agents.append(
                    _native.StreamCore(
                        next(ports),
                        region,
                        stream,
                        workload.loads_in_flight,
                        workload.own_stalls_per_instruction,
                    )
                )

    def _start_forwarder(self, workload: Forwarder) -> None:
        assert self.nic
        key = self.program.key(self._site.seed)
        queues = workload.queues(len(self.cores), key)
        self._agents = [
            _native.Forwarder(
                self._site.engine, core, self.nic, self._regions[0], queue, key_for(key, index)
            )
            for index, (core, queue) in enumerate(zip(self.cores, queues, strict=True))
        ]
        self._offer_load(workload)

    def _offer_load(self, workload: Forwarder) -> None:
        for agent in self._agents:
            assert isinstance(agent, _native.Forwarder)
            agent.set_load(workload.load(len(self.cores)))
