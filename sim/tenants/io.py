"""Tenants that poll queues, and the wiring between devices, switches and them.

slicing      NIC > ring > tenant > ring > NIC
aggregation  NIC > ring > switch, copy > ring > tenant > ring > switch, copy > ring > NIC
storage      disk > ring > tenant
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, cast

from ...models import _native
from ...models.keys import key_for
from ...models.sample import Sample
from ...traces.workloads.device import (
    BURST_PACKETS,
    USUAL_LOADS_IN_FLIGHT,
    DeviceWorkload,
    QueueMemory,
)
from ...traces.workloads.switch import Switch
from .spec import Program
from .tenant import SimTenant

_LUMP_LINES = 1024  # fewer in a burst or a capture hardly press on the caches


def _polling_cores(sim_tenant: SimTenant[Any]) -> list[_native.PollingCore]:
    world, key = sim_tenant.context.engine.world, sim_tenant.program.key
    now_cycles = int(_native.now_cycles(world))  # so that a move does not replay the same pauses
    return [
        _native.PollingCore(world, port, key_for(key, "polling", index) ^ now_cycles)
        for index, port in enumerate(sim_tenant.cores)
    ]


def _packets_per_ns(workload: DeviceWorkload, queues: int) -> float:
    flows = (workload.traffic(queues, queue, key=0) for queue in range(queues))
    return sum(each.period_packets / each.period_ns for each in flows)


class SwitchTenant(SimTenant[Switch]):
    """Its cores and its clients' take turns in one pipeline."""

    runs = Switch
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
        self.program = program
        for poller in self.pollers:
            poller.work_cycles = self.workload.work_cycles
            poller.loads_in_flight = USUAL_LOADS_IN_FLIGHT

    def least_loaded_core(self) -> int:
        return min(range(len(self.pollers)), key=lambda index: len(self.pollers[index].stages))


@dataclass(frozen=True)
class _Lane:
    """The way of one queue's packets."""

    device: _native.DeviceQueue
    own: _native.Stage
    switched: Sequence[_native.Stage] = ()  # on the way in and on the way out
    switch_core: int = 0


class DeviceTenant(SimTenant[DeviceWorkload]):
    runs = DeviceWorkload
    polls = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._flows: list[_native.Traffic] = []  # by queue; they outlive changes and moves
        self._latest_flows: dict[int, _native.Traffic] = {}  # of queues that it has lost, too
        self._waiting_packets = 0.0  # that its rings have taken since it was paused
        self._packets_per_ns = cache(_packets_per_ns)  # a capture takes long to go through

    def start(self) -> None:
        self._waiting_packets = 0
        workload = self.workload
        switch = self.context.sim_tenants[workload.switch] if workload.switch else None
        self._switch = switch = cast("SwitchTenant | None", switch)
        memories = workload.queue_memories(len(self.cores))
        self._held_buffers = memories[-1].held_buffers
        rings = [
            self._rings(memory, region, copies=index > 0)
            for index, (memory, region) in enumerate(zip(memories, self.map_memory(), strict=False))
        ]
        self._wiring = memories, workload.switch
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
        self._load_traffic(is_new=True)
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
        workload = cast("DeviceWorkload", program.workload)
        if self._wiring == (workload.queue_memories(program.cores), workload.switch):
            self.program = program
            self._load_traffic(is_new=False)
            self._load_lanes()
        else:
            super().change(program)

    def amend(self, sample: Sample) -> Sample:
        """A NIC's packets keep coming while nobody polls. They are counted at their mean rate."""
        sample, workload = super().amend(sample), self.workload
        if self.cores or not (workload.device and workload.ring_descriptors):
            return sample
        queues, name = workload.queue_count(self.program.cores), self.program.tenant.name
        offered = sample.elapsed_ns * self._packets_per_ns(workload, queues)
        taken = min(offered, max(queues * workload.ring_descriptors - self._waiting_packets, 0))
        self._waiting_packets += taken
        counts: dict[str, Any] = {"offered": offered, "drops": offered - taken}
        nic = replace(sample.devices[name], **counts, summed_ring_fill=offered - taken / 2)
        return replace(
            sample,
            tenants={**sample.tenants, name: replace(sample.tenants[name], **counts)},
            devices={**sample.devices, name: nic},
        )

    @property
    def period_ns(self) -> float:
        lumpy = (each for each in self._flows if each.period_lines > _LUMP_LINES)
        return max((each.period_ns for each in lumpy if self.cores), default=0)

    def _rings(
        self, memory: QueueMemory, region: _native.Region, copies: bool
    ) -> Iterator[list[_native.Ring]]:
        """For each queue, its incoming ring and any outgoing one. A switch `copies` into that."""
        kinds = _native.RingBuffers
        wanted = (
            (memory.descriptors, kinds.posted),
            (memory.send_descriptors, kinds.taken if copies else kinds.carried),
        )
        for queue, lines in enumerate(memory.buffers(self.program.key)):
            pool = _native.BufferPool(region, lines.tolist(), memory.usual_buffers)
            yield [
                _native.Ring(
                    region, size, memory.ring_line(queue, index), pool, kind, memory.headroom_lines
                )
                for index, (size, kind) in enumerate(wanted)
                if size
            ]

    def _device_queue(self, reporters: list[_native.Port], waits: bool) -> _native.DeviceQueue:
        world, (headers, payload) = self.context.engine.world, self.device
        return _native.DeviceQueue(world, headers, payload, reporters, waits, self._held_buffers)

    def _direct_lane(
        self, port: _native.Port, incoming: _native.Ring, outgoing: _native.Ring | None = None
    ) -> _Lane:
        world, sends = self.context.engine.world, outgoing is not None
        device, burst = self._device_queue([port], waits=not sends), BURST_PACKETS if sends else 1
        return _Lane(device, _native.Stage(world, device, incoming, outgoing, True, sends, burst))

    def _switched_lane(
        self,
        switch: SwitchTenant,
        port: _native.Port,
        own_rings: Sequence[_native.Ring],
        nic_rings: Sequence[_native.Ring],
    ) -> _Lane:
        world, core = self.context.engine.world, switch.least_loaded_core()
        device = self._device_queue([port, switch.cores[core]], waits=False)
        path = nic_rings[0], *own_rings, nic_rings[1]
        inward, own, outward = (
            _native.Stage(world, device, path[i], path[i + 1], i == 0, i == 2, BURST_PACKETS)
            for i in range(3)
        )
        switch.pollers[core].stages = [*switch.pollers[core].stages, inward, outward]
        return _Lane(device, own, (inward, outward), core)

    def _load_traffic(self, is_new: bool) -> None:
        """`is_new` is whether the lanes are."""
        world, queues = self.context.engine.world, len(self._lanes)
        before, self._flows = self._flows, []
        for queue, lane in enumerate(self._lanes):
            key = key_for(self.program.key, "traffic", queue)
            self._flows.append(traffic := self.workload.traffic(queues, queue, key))
            if queue in self._latest_flows:
                traffic.resume(self._latest_flows[queue])
            self._latest_flows[queue] = traffic
            lane.device.set_traffic(world, traffic)
        is_retimed = [e.period_ns for e in before] != [e.period_ns for e in self._flows]
        if self._flows[0].is_recorded and (is_new or is_retimed):
            self._deal_capture(sent=sum(each.sent for each in before))

    def _deal_capture(self, sent: int) -> None:
        """The queues take its next packets in turn, so that a burst reaches them all at once."""
        flows = self._flows
        passes, rest = divmod(sent, round(sum(each.period_packets for each in flows)))
        for queue, each in enumerate(flows):
            each.sent = passes * round(each.period_packets) + len(range(queue, rest, len(flows)))
        first_ns = min(each.next_at_ns for each in flows)
        for lane, each in zip(self._lanes, flows, strict=True):
            lane.device.await_next_packet(self.context.engine.world, each.next_at_ns - first_ns)

    def _load_lanes(self) -> None:
        workload, world, queues = self.workload, self.context.engine.world, len(self._lanes)
        table_regions = self.map_memory()[len(workload.queue_memories(queues)) :]
        for poller in self._pollers:
            poller.loads_in_flight = workload.overlapped_loads
        for queue, lane in enumerate(self._lanes):
            regions, lookups = iter(table_regions), []
            for tables in workload.tables():
                lookups.append([each.for_queue(next(regions), queue, queues) for each in tables])
            own = lookups.pop(len(lookups) // 2)
            treatment = _native.Treatment(workload.touched_lines, workload.work_cycles, own)
            lane.own.set_treatment(world, treatment)
            for stage, looked_up in zip(lane.switched, lookups, strict=True):
                stage.set_treatment(world, _native.Treatment(workload.data_lines, 0, looked_up))
