"""L3 domains that must be simulated together: they share memory, or I/O crosses between them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import inf

import numpy as np

from ..models import Allocation, RunError, WayMask, _native
from ..models.keys import key_for
from ..models.parsing.units import LINE_BYTES
from ..models.platform import Platform
from ..models.sample import Sample
from .counts import COLUMN, CountedPort, PortCounts, Vector
from .native_config import geometry_of, mba_delay_ns, timing_of
from .owners import Owners
from .rate_limit import RateLimits
from .readout import Readout
from .sampling.drift import Block
from .sampling.error_estimate import ErrorEstimate
from .sampling.sets import SetSample
from .sampling.time_skipping import Cycles, Steadiness
from .slices import SliceLayout
from .tenants.catalog import tenant_class_for
from .tenants.cpu_moves import move_to_cpus, on_cpus
from .tenants.spec import Program
from .tenants.tenant import SimContext
from .thread_timing import ThreadTimings

# Cores take turns in steps, which must stay well below the time in which a way turns over.
_EXACT_STEP_NS, _LONGEST_STEP_NS = 10_000, 80_000
_FIRST_LOOK_NS = 20_000
_LONGEST_LOOK_WORK = 2_000_000  # some tens of milliseconds, after which Ctrl-C is heard
_LONGEST_SKIP_NS = 1_000_000_000  # for the same reason, since queues go on
_LEAST_ACCESSES = 2_000_000  # that a run simulates, since with fewer the errors of chance show
_SHORT_RUN_NS = 100_000_000  # its cold start counts, and every set costs little even at a high rate
_NO_DDIO = WayMask(0)


@dataclass(frozen=True)
class Shortcuts:
    coarsest_sample: int
    skips_time: bool
    warmup_ns: int
    duration_ns: int | None

    @property
    def longest_ns(self) -> float:
        return self.duration_ns or inf


class SocketGroup:
    """Read a sample before each change, since the counts in between belong to one set of ports."""

    def __init__(
        self,
        platform: Platform,
        sockets: Sequence[int],
        seed: int,
        sample: SetSample,
        shortcuts: Shortcuts,
    ) -> None:
        self.sockets = list(sockets)
        self.one_set_in = sample.one_set_in
        self.now_ns = self.sampled_at_ns = 0
        self._platform = platform
        core_by_cpu = {
            cpu: index
            for cores in platform.limits().cores
            for index, core in enumerate(cores)
            for cpu in core
        }
        self._shortcuts = shortcuts
        sets = sample.simulated(platform.l2.sets)
        addresses = _native.AddressSpace(geometry_of(platform), sets)
        self._engine = _native.Engine(
            addresses, timing_of(platform), _EXACT_STEP_NS, len(sockets), key_for(seed, sockets[0])
        )
        self.context = SimContext(
            self._engine,
            addresses,
            self.one_set_in > 1,
            shortcuts.skips_time,
            platform,
            SliceLayout(platform),
            core_by_cpu,
        )
        self._sim_tenants = self.context.sim_tenants
        self._cpus_of_core = {
            cpu: core for cores in platform.limits().cores for core in cores for cpu in core
        }
        self._domain_by_cpu = {
            cpu: domain for domain, l3 in enumerate(sockets) for cpu in platform.limits().cpus(l3)
        }
        self._device_domains: dict[str, int] = {}
        self._owners = Owners()
        self._slice_counts = np.zeros((len(sockets), platform.llc.slices, _native.SLICE_COUNTERS))
        self._classes: dict[tuple[str, int, int], tuple[WayMask, float]] = {}
        self._rate_limits = RateLimits(self.sockets)
        self._simulated_ns = self._looked_ns = 0  # since the last sample, and in all
        self._simulated_accesses, self._has_skipped = 0.0, False
        self._estimate = ErrorEstimate()
        self._counts: Vector
        self._recount()

    @property
    def awaits_traces(self) -> bool:
        return any(r.program.workload.ends and not r.finished for r in self._sim_tenants.values())

    def start(self, program: Program) -> None:
        tenant, caches = program.tenant, self._engine.caches
        self._owners.arrive(program.owner_names, lambda: self._lines_held().sum(axis=0))
        cores, switch = self._ports_for(program), program.workload.switch
        device = []
        if program.device:
            name, domain = program.device[0], self._device_domain(program)
            self._device_domains[name] = domain
            parts = (caches.device(domain, *self._owners.class_and_id(name, n)) for n in range(2))
            device = [_native.make_port(part, domain) for part in parts]
        sim_tenant = tenant_class_for(type(program.workload))(self.context, program, device)
        self._sim_tenants[tenant.name] = sim_tenant
        waits = switch is not None and not self._sim_tenants[switch].cores
        sim_tenant.threads_on_core = self._threads_on_core(
            program, {*self._busy_cpus(), *tenant.cpus}
        )
        sim_tenant.occupy(program, [] if waits else cores)
        self._recount()

    def change(self, program: Program) -> None:
        sim_tenant = self._sim_tenants[program.tenant.name]
        before = sim_tenant.program
        program = on_cpus(program, before.tenant.cpus)
        if (program.workload.kind, program.device) != (before.workload.kind, before.device):
            self.stop(program.tenant.name)
            self.start(program)
            return
        if sim_tenant.cores:
            sim_tenant.change(program)
        else:
            sim_tenant.occupy(program, [])
        self._recount()

    def stop(self, name: str) -> None:
        """Its lines stay in the caches until they are evicted."""
        if (sim_tenant := self._sim_tenants.pop(name)).cores:
            sim_tenant.stop()
        self._owners.depart(sim_tenant.program.owner_names)
        self._classes.clear()
        self._recount()

    def allocate(self, allocation: Allocation) -> None:
        if move_to_cpus(self._sim_tenants, allocation, self._ports_for):
            self._recount()
        for name, sim_tenant in self._sim_tenants.items():
            program, group = sim_tenant.program, allocation.group_of(name)
            delay_ns = mba_delay_ns(self._platform, group.bandwidth_percent)
            domains = {self._domain_by_cpu[cpu] for cpu in program.tenant.cpus}
            for domain in domains:
                self._set_class(name, 0, domain, group.mask, delay_ns)
            for core in sim_tenant.cores:
                core.mba_delay_ns = delay_ns
            if program.device and (wiring := program.workload.device):
                device, socket = program.device
                domain = self._device_domains[device]
                mask = wiring.ddio_mask or allocation.sockets[socket].ddio
                pollers = {self._domain_by_cpu[cpu] for cpu in self._polling_cpus(program)}
                if mask and wiring.socket is None and pollers != {domain}:
                    raise RunError(f"under io_alloc, {name} and its device must stay in one L3")
                self._set_class(device, 0, domain, _NO_DDIO if wiring.ddio_mode == "off" else mask)
                caches_payload = wiring.ddio_mode not in ("off", "headers")
                self._set_class(device, 1, domain, mask if caches_payload else _NO_DDIO)
        if self._rate_limits.enforce(allocation, self._owners.ids, self._port_counts.ports):
            self._unsettle()

    def connect_memory(
        self, socket: int, imported_bytes_per_ns: float, remote_ns: Mapping[str, float]
    ) -> None:
        """`remote_ns` is the latency of each tenant whose memory is on another socket."""
        self._engine.import_traffic(self.sockets.index(socket), imported_bytes_per_ns)
        for name, sim_tenant in self._sim_tenants.items():
            for core in sim_tenant.cores:
                core.remote_memory_ns = remote_ns.get(name, 0)

    def add_owner(self, name: str) -> tuple[int, int]:
        """A class and an owner, for something that is about to act on the caches by itself."""
        ids = self._owners.class_and_id(name)
        self._recount()
        return ids

    def owner_id(self, name: str) -> int | None:
        return self._owners.ids.get(name)

    def advance(self, until_ns: int, tick: Callable[[], None], until_traces_end: bool) -> None:
        """`tick` is called every few tens of milliseconds, and may raise to stop."""
        started_ns, counted = self.now_ns, self._counts.copy()
        while self.now_ns < until_ns and (not until_traces_end or self.awaits_traces):
            from_ns, sim_tenants = self.now_ns, self._sim_tenants.values()
            left_ns = int(min([until_ns - from_ns, *(each.steady_ns for each in sim_tenants)]))
            skippable_ns = self._steadiness.skippable_ns() if self._shortcuts.skips_time else 0
            if not self._sim_tenants:
                self._engine.skip(left_ns)
                self.now_ns = until_ns
            elif skippable_ns > 0:
                self._skip(min(left_ns, skippable_ns, _LONGEST_SKIP_NS))
            else:
                self._look(int(min(left_ns, self._longest_look_ns())))
            if sum(each.elapse(self.now_ns - from_ns) for each in sim_tenants):
                self._unsettle()
            tick()
        if self.now_ns > max(started_ns, self._shortcuts.warmup_ns):
            running = (n for each in self._sim_tenants.values() for n in each.program.owner_names)
            owners = {name: self._owners.ids[name] for name in running}
            counts, lines = self._counts - counted, self._lines_by_part().sum(axis=0)
            self._estimate.add(self._port_counts, counts, lines, owners, self.now_ns - started_ns)
            self._port_counts.add_by_domain(counts, self._slice_counts)

    def catch_up(self, until_ns: int, tick: Callable[[], None]) -> None:
        """Passes time for which another group has given the samples."""
        for end_ns in min(until_ns, self._shortcuts.warmup_ns), until_ns:
            if end_ns > self.now_ns:
                self.advance(end_ns, tick, until_traces_end=False)
                self.sample()

    def needed_sample(self) -> int | None:
        """A finer sample of the sets, if this one's error would end outside a tolerance, or if the
        run is so short that more sets cost next to nothing."""
        run_ns = self._shortcuts.duration_ns or self.now_ns
        share_done = self._estimate.elapsed_ns / max(run_ns - self._shortcuts.warmup_ns, 1)
        needed = self._estimate.needed_sample(self.one_set_in, min(share_done, 1))
        busy_ns = self._looked_ns + run_ns - self.now_ns  # not the time before a tenant's start
        is_all_simulated = self._simulated_accesses and not self._has_skipped
        knows_rate = self._looked_ns >= busy_ns / 8 or busy_ns <= _SHORT_RUN_NS
        if self._shortcuts.duration_ns and is_all_simulated and knows_rate:
            every_access = self._simulated_accesses * self.one_set_in * busy_ns / self._looked_ns
            while needed > 1 and every_access / needed < _LEAST_ACCESSES / 2:
                needed //= 2
        return needed if needed < self.one_set_in else None

    def estimated_errors(self) -> dict[str, float]:
        return self._estimate.errors(self.one_set_in)

    def slices(self) -> list[list[dict[str, int]]]:
        """By domain and slice: what it holds now, and its lookups after warm-up."""
        held_bytes = self._lines_by_part().sum(axis=(2, 3)) * LINE_BYTES
        hits, misses = (self._slice_counts[..., first::2].sum(axis=2) for first in (0, 1))
        table = np.stack([held_bytes, hits, misses], axis=2).round()
        names = "occupancy_bytes", "hits", "misses"
        return [[dict(zip(names, map(int, row), strict=True)) for row in rows] for rows in table]

    def sample(self) -> Sample:
        """What happened since the last call."""
        elapsed_ns = self.now_ns - self.sampled_at_ns
        readout = Readout(
            self._port_counts, self._counts, self._owners.ids, elapsed_ns, self._platform
        )
        sample = readout.sample(
            [sim_tenant.program for sim_tenant in self._sim_tenants.values()],
            self.sockets,
            self._steadiness.llc_lines(self._lines_held()[0]) * LINE_BYTES,
            self._simulated_ns,
        )
        self._counts = self._counts * 0
        self.sampled_at_ns, self._simulated_ns = self.now_ns, 0
        for sim_tenant in self._sim_tenants.values():
            sample = sim_tenant.amend(sample)
        return sample

    def _skip(self, time_ns: int) -> None:
        counts, errors = self._steadiness.skip(time_ns)
        self._engine.skip(time_ns)
        self._has_skipped = True
        self._counts += self._port_counts.take_skipped(counts)
        self.now_ns += time_ns
        if self.now_ns > self._shortcuts.warmup_ns:
            self._estimate.add_skip(errors, time_ns)

    def _longest_look_ns(self) -> float:
        """What is brought up to date only between looks needs short ones after a change."""
        lags = self._thread_timings.has_siblings or self._rate_limits.has_limits
        lags = lags or any(each.lags_by_a_look for each in self._sim_tenants.values())
        short_ns = max(_FIRST_LOOK_NS, (self._looked_ns - self._changed_at_ns) / 2)
        return min(self._steadiness.longest_look_ns(), short_ns if lags else inf)

    def _look(self, most_ns: int) -> None:
        playing = len(self._passes())
        time_ns, work = self._engine.run(most_ns, self._look_work)
        counts = self._port_counts.take()
        self._counts += counts
        self.now_ns += time_ns
        self._simulated_ns += time_ns
        self._looked_ns += time_ns
        counters = self._port_counts.counters(counts)
        self._simulated_accesses += counters[:, COLUMN["simulated_accesses"]].sum()
        self._rate_limits.follow(self._port_counts.by_port(counts), time_ns)
        halted = set(self._thread_timings.halted_cpus)
        self._thread_timings.follow(self._port_counts, counts, time_ns)
        passes = self._passes()
        if halted != self._thread_timings.halted_cpus:
            self._share_cores(self._busy_cpus() - self._thread_timings.halted_cpus)
            self._unsettle()
        elif len(passes) < playing:
            self._unsettle()
        else:
            evictions = self._port_counts.evictions(counts)
            line_ns = self._lines_held() * time_ns
            look = Block(time_ns, work, counts, counters, evictions.sum(axis=0), line_ns)
            self._steadiness.add(look, passes)

    def _lines_held(self) -> Vector:
        owners = len(self._owners.ids)
        return self._engine.occupancy(owners).reshape(2, owners) * self.one_set_in

    def _lines_by_part(self) -> Vector:
        """In the LLC, by domain, slice, stripe and owner."""
        owners = len(self._owners.ids)
        shape = len(self.sockets), self._platform.llc.slices, _native.STRIPES, owners
        return self._engine.occupancy_by_part(owners).reshape(shape) * self.one_set_in

    def _passes(self) -> list[int]:
        return [passes for each in self._replaying for passes in each.passes]

    def _ports_for(self, program: Program) -> list[_native.Port]:
        caches, ids = self._engine.caches, self._owners.class_and_id(program.tenant.name)
        places = (
            (self._domain_by_cpu[n], self.context.core_by_cpu[n]) for n in program.tenant.cpus
        )
        return [_native.make_port(caches.thread(l3, core, *ids), l3) for l3, core in places]

    def _device_domain(self, program: Program) -> int:
        """That of the first CPU that polls it, unless the scenario wires it to another."""
        wiring = program.workload.device
        if wiring and wiring.socket is not None:
            return self.sockets.index(wiring.socket)
        return self._domain_by_cpu[self._polling_cpus(program)[0]]

    def _polling_cpus(self, program: Program) -> tuple[int, ...]:
        switch = program.workload.switch
        return (self._sim_tenants[switch].program if switch else program).tenant.cpus

    def _busy_cpus(self) -> set[int]:
        return {cpu for each in self._sim_tenants.values() for cpu in each.cpus}

    def _threads_on_core(self, program: Program, busy_cpus: set[int]) -> int:
        cpus = program.tenant.cpus
        siblings = {each for cpu in cpus for each in self._cpus_of_core[cpu] if each != cpu}
        return 2 if siblings & busy_cpus else 1

    def _share_cores(self, busy_cpus: set[int]) -> None:
        for each in self._sim_tenants.values():
            if each.cores:
                each.share_cores(self._threads_on_core(each.program, busy_cpus))

    def _set_class(
        self, name: str, part: int, domain: int, mask: WayMask, delay_ns: float = 0
    ) -> None:
        if self._classes.get((name, part, domain)) != (mask, delay_ns):
            self._classes[name, part, domain] = mask, delay_ns
            service_class = self._owners.class_and_id(name, part)[0]
            self._engine.caches.set_mask(domain, service_class, mask.bits)
            self._unsettle()

    def _recount(self) -> None:
        self._replaying = [each for each in self._sim_tenants.values() if each.passes]
        ports, pollers, ids = [], set(), self._owners.ids
        self._share_cores(self._busy_cpus())
        for name, sim_tenant in self._sim_tenants.items():
            program = sim_tenant.program
            for thread, port in enumerate(sim_tenant.cores):
                cpu, slices = program.tenant.cpus[thread], sim_tenant.slices_of(thread)
                domain, core = self._domain_by_cpu[cpu], self.context.core_by_cpu[cpu]
                ports.append(CountedPort(port, ids[name], domain, core, slices, cpu))
            if program.device:
                owner, domain = ids[program.device[0]], self._device_domains[program.device[0]]
                ports += [CountedPort(part, owner, domain) for part in sim_tenant.device]
            if sim_tenant.polls:
                pollers |= {ids[each] for each in program.owner_names}
        self._port_counts = PortCounts(ports, len(ids), self._platform.llc.slices, pollers)
        self._thread_timings = ThreadTimings(self._platform, self.context.layout, ports)
        self._rate_limits.rewire(ids, ports)
        self._counts = self._port_counts.take()
        self._unsettle()

    def _unsettle(self) -> None:
        sim_tenants = self._sim_tenants.values()
        self._engine.note_change()
        self._changed_at_ns = self._looked_ns
        for sim_tenant in sim_tenants:
            sim_tenant.note_change()
        l2, llc = self._platform.l2, self._platform.llc
        cores = sum(len(sim_tenant.cores) for sim_tenant in sim_tenants)
        l3s = max(len({each.domain for each in self._port_counts.ports}), 1)
        lines = cores * l2.sets * l2.ways + l3s * llc.slices * llc.sets * llc.ways
        lines //= self.one_set_in
        gaps = {
            self._owners.ids[name]: each.gap_instructions
            for name, each in self._sim_tenants.items()
            if each.cores and each.gap_instructions < inf
        }
        period_ns = max((each.period_ns for each in sim_tenants), default=0)
        cycles = Cycles(self._passes(), period_ns, gaps)
        run_ns = (
            self._shortcuts.duration_ns or self._shortcuts.warmup_ns + 1
        ) - self._shortcuts.warmup_ns
        self._steadiness = Steadiness(self._port_counts, lines, self.one_set_in, run_ns, cycles)
        self._look_work = min(_LONGEST_LOOK_WORK, lines // 2 if self.one_set_in > 1 else lines)
        shares = any(each.shares_lines for each in sim_tenants)
        self._engine.step_ns = min(
            _EXACT_STEP_NS * (1 if shares else self.one_set_in), _LONGEST_STEP_NS
        )
