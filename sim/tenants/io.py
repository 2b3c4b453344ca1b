"""Tenants that poll queues, and the wiring between devices, switches and them.

slicing      NIC > ring > tenant > ring > NIC
aggregation  NIC > ring > switch, copy > ring > tenant > ring > switch, copy > ring > NIC
storage      disk > ring > tenant
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ...models import _native
from ...models.keys import key_for
from ...traces.workloads.device import DeviceWorkload, QueueMemory, lines_in
from ...traces.workloads.forwarder import Forwarder, Function
from ...traces.workloads.switch import Switch
from .spec import Program
from .tenant import SimContext, SimTenant

_PACKETS_IN_BURST = 32
_LUMP_LINES = 1024  # fewer in a burst or a capture hardly press on the caches


def _polling_cores(sim_tenant: SimTenant) -> list[_native.PollingCore]:
    world, key = sim_tenant.context.engine.world, sim_tenant.program.key
    now_cycles = int(_native.now_cycles(world))  # so that a move does not replay the same pauses
    return [
        _native.PollingCore(world, port, key_for(key, "polling", index) ^ now_cycles)
        for index, port in enumerate(sim_tenant.cores)
    ]


class SwitchTenant(SimTenant):
    """Its cores and its clients' take turns in one pipeline."""

    polls = True

    def start(self) -> None:
        self.pollers = _polling_cores(self)
        self.pipeline = _native.Pipeline()
        self.pipeline.cores = self.pollers
        self.context.engine.add(self.pipeline)
        self.change(self.program)

    def stop(self) -> None:
        self.context.engine.remove(self.pipeline)

    def change(self, program: Program) -> None:
        assert isinstance(program.workload, Switch)
        self.program = program
        for poller in self.pollers:
            poller.work_cycles = program.workload.work_cycles

    def least_loaded_core(self) -> int:
        return min(range(len(self.pollers)), key=lambda index: len(self.pollers[index].stages))


@dataclass(frozen=True)
class _Lane:
    """The way of one queue's packets."""

    device: _native.DeviceQueue
    own: _native.Stage
    switched: Sequence[_native.Stage] = ()  # on the way in and on the way out
    switch_core: int = 0


class DeviceTenant(SimTenant):
    polls = True

    def __init__(
        self,
        context: SimContext,
        program: Program,
        cores: list[_native.Port],
        device: list[_native.Port],
    ) -> None:
        super().__init__(context, program, cores, device)
        self._traffic: dict[int, _native.Traffic] = {}  # by queue; it outlives changes and moves

    def start(self) -> None:
        workload, regions = self._workload, self.map_memory()
        via = workload.via if isinstance(workload, Forwarder) else None
        switch = self.context.sim_tenants[via] if via else None
        assert switch is None or isinstance(switch, SwitchTenant)
        self._switch = switch
        memories = zip(workload.queue_memories(len(self.cores)), regions, strict=False)
        rings = [self._rings(memory, region) for memory, region in memories]
        self._pollers, self._lanes = _polling_cores(self), []
        self._pipelines: list[_native.Pipeline] = []
        queues = workload.queue_count(len(self.cores))
        for port, poller in zip(self.cores[:queues], self._pollers, strict=False):
            if switch:
                lane = self._switched_lane(switch, port, next(rings[0]), next(rings[1]))
                switch.pipeline.cores = [*switch.pipeline.cores, poller]
            else:
                lane = self._direct_lane(port, *next(rings[0]))
            poller.stages = [lane.own]
            self._lanes.append(lane)
        for poller in self._pollers[queues if switch else 0 :]:  # one without a queue just spins
            self._pipelines.append(_native.Pipeline())
            self._pipelines[-1].cores = [poller]
            self.context.engine.add(self._pipelines[-1])
        self._load_lanes()

    def stop(self) -> None:
        for pipeline in self._pipelines:
            self.context.engine.remove(pipeline)
        if switch := self._switch:
            switch.pipeline.cores = [c for c in switch.pipeline.cores if c not in self._pollers]
            for lane in self._lanes:
                poller = switch.pollers[lane.switch_core]
                poller.stages = [stage for stage in poller.stages if stage not in lane.switched]

    def change(self, program: Program) -> None:
        """Rings keep their packets, unless they have to be laid out anew."""
        if _wiring(program) == _wiring(self.program):
            self.program = program
            self._load_lanes()
        else:
            super().change(program)

    @property
    def period_ns(self) -> float:
        lumpy = (each for each in self._traffic.values() if each.period_lines > _LUMP_LINES)
        return max((each.period_ns for each in lumpy if self.cores), default=0)

    @property
    def _workload(self) -> DeviceWorkload:
        assert isinstance(self.program.workload, DeviceWorkload)
        return self.program.workload

    def _rings(self, memory: QueueMemory, region: _native.Region) -> Iterator[list[_native.Ring]]:
        """For each queue, its incoming and its outgoing ring."""
        for queue, buffers in enumerate(zip(*memory.buffers(self.program.key), strict=True)):
            yield [
                _native.Ring(
                    region=region,
                    descriptors=memory.descriptors,
                    first_line=memory.ring_line(queue, outgoing),
                    buffer_lines=lines.tolist(),
                    headroom_lines=memory.headroom_lines,
                )
                for outgoing, lines in enumerate(buffers)
            ]

    def _direct_lane(
        self, port: _native.Port, incoming: _native.Ring, outgoing: _native.Ring
    ) -> _Lane:
        world, is_nic = self.context.engine.world, isinstance(self._workload, Forwarder)
        device = _native.DeviceQueue(
            world, self.device[0], self.device[1], [port], waits=not is_nic
        )
        output, burst = (outgoing, _PACKETS_IN_BURST) if is_nic else (None, 1)
        return _Lane(device, _native.Stage(world, device, incoming, output, True, is_nic, burst))

    def _switched_lane(
        self,
        switch: SwitchTenant,
        port: _native.Port,
        own_rings: Sequence[_native.Ring],
        nic_rings: Sequence[_native.Ring],
    ) -> _Lane:
        world, core = self.context.engine.world, switch.least_loaded_core()
        reporters = [port, switch.cores[core]]
        device = _native.DeviceQueue(world, self.device[0], self.device[1], reporters, waits=False)
        path = nic_rings[0], *own_rings, nic_rings[1]
        inward, own, outward = (
            _native.Stage(world, device, path[i], path[i + 1], i == 0, i == 2, _PACKETS_IN_BURST)
            for i in range(3)
        )
        switch.pollers[core].stages = [*switch.pollers[core].stages, inward, outward]
        return _Lane(device, own, (inward, outward), core)

    def _load_lanes(self) -> None:
        workload, world, queues = self._workload, self.context.engine.world, len(self._lanes)
        table_regions = self.map_memory()[len(workload.queue_memories(queues)) :]
        for queue, lane in enumerate(self._lanes):
            key = key_for(self.program.key, "traffic", queue)
            traffic = workload.traffic(queues, queue, key)
            if queue in self._traffic:
                traffic.resume(self._traffic[queue])
            self._traffic[queue] = traffic
            lane.device.set_traffic(world, traffic)
            tables, work_cycles = [], workload.work_cycles
            if isinstance(workload, Forwarder):
                lookups = zip(
                    workload.switch_lookups + workload.own_lookups, table_regions, strict=True
                )
                tables = [_table(workload, each, region, queue, queues) for each, region in lookups]
                work_cycles += sum(function.work_cycles for function in workload.own_lookups)
            for stage, table in zip(lane.switched, tables, strict=False):
                stage.set_treatment(world, _native.Treatment(workload.data_lines, 0, [table]))
            own_tables = tables[len(lane.switched) :]
            lane.own.set_treatment(
                world, _native.Treatment(workload.touched_lines, work_cycles, own_tables)
            )


def _wiring(program: Program) -> object:
    assert isinstance(program.workload, DeviceWorkload)
    return program.workload.queue_memories(program.cores), getattr(program.workload, "via", None)


def _table(
    workload: Forwarder, function: Function, region: _native.Region, queue: int, queues: int
) -> _native.FlowTable:
    """A NIC hashes each flow to one queue."""
    first_flow = workload.flows * queue // queues
    return _native.FlowTable(
        region=region,
        first_flow=first_flow,
        flows=max(workload.flows * (queue + 1) // queues - first_flow, 1),
        first_entry_line=workload.bucket_lines,
        entry_lines=lines_in(function.entry_bytes),
        writes=function.writes,
    )
