"""A service on the simulated machine.

A tail cannot be read off the few milliseconds that a run simulates between skips. So a run that
skips time has two queues. The one that reports runs through all of time, drawing its stalls from
recent simulated lookups. The other makes those lookups, as an even flow at the same mean rate.
"""

from dataclasses import replace
from math import inf
from statistics import mean
from typing import Any

from ...models import _native
from ...models.keys import key_for
from ...models.parsing.units import LINE_BYTES, NS_PER_SECOND
from ...models.sample import Sample
from ...traces.workloads.service import Service
from ..readout import latencies_from
from .spec import Program
from .tenant import EvenFlow, SimTenant

_LOAD_TOLERANCE = 0.03  # by which the even flow may lag, since each change of it ends a skip
_PIECE_INSTRUCTIONS = 200_000
_MOST_WAITING_PIECES = 2**20  # bounds memory
_LEAST_BACKLOG_NS = 500_000  # more than a pause leaves
_LEAST_DRAINING_NS = 20_000


class ServiceTenant(SimTenant[Service]):
    runs = Service

    def __post_init__(self) -> None:
        super().__post_init__()
        context, program = self.context, self.program
        self._world = context.engine.world
        self._has_backlog = False
        now_cycles, key = _native.now_cycles(self._world), key_for(program.key, "requests")
        self._pressing = self._reporting = _native.RequestQueue(now_cycles, True, key)
        if context.skips_time:
            self._reporting = _native.RequestQueue(now_cycles, False, key)
        self._data_settings: object = None
        self._inbox: _native.Inbox | None = None

    def occupy(self, program: Program, cores: list[_native.Port]) -> None:
        """Requests keep coming while it is paused."""
        self.program = program
        self._configure()
        super().occupy(program, cores)

    def change(self, program: Program) -> None:
        self.program = program
        self._configure()

    def start(self) -> None:
        self._set_cores()
        self.context.engine.add(self._pressing)

    def stop(self) -> None:
        self.context.engine.remove(self._pressing)

    @property
    def lags_by_a_look(self) -> bool:
        return self._reporting is not self._pressing

    @property
    def even_flow(self) -> EvenFlow | None:
        if self._pressing is self._reporting or not self.cores:
            return None
        per_second = self._pressing_load * self.workload.peak_per_second
        return EvenFlow(self.workload, len(self.cores), per_second / NS_PER_SECOND)

    @property
    def steady_ns(self) -> float:
        draining_ns = self._pressing.draining_ns(self._world) if self._has_backlog else inf
        return min(self._curve.at(self._age_ns)[1], max(draining_ns, _LEAST_DRAINING_NS))

    def elapse(self, time_ns: int) -> bool:
        super().elapse(time_ns)
        if not self.cores:
            self._set_cores()
            self._pressing.run(self._world, _native.now_cycles(self._world))
        if self._reporting is not self._pressing:
            self._reporting.run(self._world, _native.now_cycles(self._world))
        has_drained = self._follow_backlog()
        return self._follow_load(_LOAD_TOLERANCE) or has_drained

    def note_change(self) -> None:
        for memory in filter(None, (self._store, self._inbox)):
            memory.note_change()

    def amend(self, sample: Sample) -> Sample:
        name, counts = self.program.tenant.name, self._reporting.take_counts()
        queued: dict[str, Any] = {"offered": counts.offered, "drops": counts.drops}
        counters = replace(
            sample.tenants[name],
            **queued,
            completed=counts.completed,
            latencies=latencies_from(counts.latencies),
        )
        work = replace(
            sample.work[name],
            operations=counts.completed,
            busy_seconds=counts.busy_ns / NS_PER_SECOND,
            operation_seconds=counts.summed_latency_ns / NS_PER_SECOND,
            active_seconds=sample.elapsed_ns / NS_PER_SECOND,
        )
        devices = dict(sample.devices)
        if name in devices:
            devices[name] = replace(devices[name], **queued, summed_ring_fill=counts.summed_fill)
        return replace(
            sample,
            tenants={**sample.tenants, name: counters},
            work={**sample.work, name: work},
            devices=devices,
        )

    def _set_cores(self) -> None:
        for queue in self._pressing, self._reporting:
            queue.set_cores(self.cores)

    def _configure(self) -> None:
        service = self.workload
        self._lay_out_data()
        instructions = service.work_cycles / self.context.platform.core.cycles_per_instruction

        def demand(share: float, variation: float, poisson: bool, swaps: bool) -> _native.Demand:
            amounts = instructions * share, service.lookups * share, share
            piece, data = (_PIECE_INSTRUCTIONS, service.piece_lookups), (self._store, self._inbox)
            overlap = service.lookups_in_flight
            return _native.Demand(*amounts, *piece, overlap, variation, poisson, swaps, *data)

        is_poisson = service.arrivals == "poisson"
        whole = demand(1, service.variation, is_poisson, swaps=False)
        self._reporting.configure(whole, service.most_waiting)
        self._pieces = max(
            1, service.lookups / service.piece_lookups, instructions / _PIECE_INSTRUCTIONS
        )
        if self._pressing is not self._reporting:
            waiting_pieces = min(round(service.most_waiting * self._pieces), _MOST_WAITING_PIECES)
            overtakes = self.program.cores > 1 and (is_poisson or service.variation > 0)
            swaps = overtakes and self._inbox is not None
            self._pressing.configure(demand(1 / self._pieces, 0, False, swaps), waiting_pieces)
        self._curve, self._pressing_load = service.load_curve(), -1.0
        self._follow_load(tolerance=0)

    def _lay_out_data(self) -> None:
        """Anew only if it has to be, since that forgets the stalls seen so far."""
        service = self.workload
        mappings = service.mappings(self.program.cores)
        tlbs = {n: self.translation(service.size_bytes, n) for n in {*self.threads_on_cores}}
        by_threads = {n: service.page_walks(tlb) if tlb else (0, 0) for n, tlb in tlbs.items()}
        by_core = [by_threads[n] for n in self.threads_on_cores]
        walks = [mean(each) for each in zip(*by_core, strict=True)]
        store = service.value_lines, service.exponent, service.write_share, *walks, self.program.key
        packets = service.data_lines, service.touched_lines
        if self._data_settings == (mappings, store, packets):
            return
        self._data_settings = mappings, store, packets
        memories = [
            (
                region,
                _native.Footprint(region, mapping.size_bytes, LINE_BYTES, self.context.sampled),
            )
            for region, mapping in zip(self.map_memory(), mappings, strict=True)
        ]
        self._store = _native.Store(*memories[0], *store)
        if self.device:
            self._inbox = _native.Inbox(*memories[1], *packets, *self.device)

    def _follow_load(self, tolerance: float) -> bool:
        """Returns whether the even flow has changed."""
        load = self._curve.at(self._age_ns)[0]
        requests_per_ns = load * self.workload.peak_per_second / NS_PER_SECOND
        self._reporting.set_rate(self._world, requests_per_ns)
        lags = abs(load - self._pressing_load) > tolerance * load
        if lags and self._pressing is not self._reporting:
            self._pressing.set_rate(self._world, requests_per_ns * self._pieces)
            self._pressing_load = load
            return True
        return False

    def _follow_backlog(self) -> bool:
        """Returns whether the even flow has just caught up, and so no longer runs flat out."""
        had_backlog = self._has_backlog
        least_ns = 0 if had_backlog else _LEAST_BACKLOG_NS
        is_even = self._pressing is not self._reporting
        self._has_backlog = is_even and self._pressing.backlog_ns(self._world) > least_ns
        return had_backlog and not self._has_backlog
