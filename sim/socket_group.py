"""L3 domains that must be simulated together: they share memory, or I/O crosses between them."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any
from weakref import finalize, proxy

from ..models import Allocation, RunError, WayMask, _native
from ..models.keys import key_for
from ..models.platform import Platform
from ..models.sample import Sample
from .counts import CountedPort, PortCounts, Vector
from .native_config import geometry_of, mba_delay_ns, timing_of
from .owners import Owners
from .rate_limit import RateLimits
from .readout import Readout
from .sampling.sets import SetSample
from .sampling.stepping import Shortcuts, Stepper
from .sampling.turns import EXACT_STEP_NS
from .slices import SliceLayout
from .tenants.catalog import tenant_class_for
from .tenants.cpu_moves import move_to_cpus
from .tenants.spec import Program
from .tenants.tenant import SimContext, SimTenant
from .thread_timing import ThreadTimings

_NO_DDIO = WayMask(0)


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
        self.shortcuts = shortcuts
        self._sampled_at_ns = 0
        self._platform = platform
        core_by_cpu = {
            cpu: index
            for cores in platform.limits().cores
            for index, core in enumerate(cores)
            for cpu in core
        }
        sets = sample.simulated(platform.l2.sets)
        addresses = _native.AddressSpace(geometry_of(platform), sets)
        self._engine = _native.Engine(
            addresses, timing_of(platform), EXACT_STEP_NS, len(sockets), key_for(seed, sockets[0])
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
        self._classes: dict[tuple[str, int, int], tuple[WayMask, float]] = {}
        self._mba_percents: dict[int, int] = {}  # by CPU
        self._rate_limits = RateLimits(self.sockets)
        # A reference cycle would keep the caches in memory until the next full collection.
        follow = partial(SocketGroup._follow, proxy(self))
        finalize(self, self._sim_tenants.clear)
        self.time = Stepper(
            self.context, self._owners, len(sockets), self.one_set_in, shortcuts, follow
        )
        self._recount()

    @property
    def now_ns(self) -> int:
        return self.time.now_ns

    def start(self, program: Program, earlier: SimTenant[Any] | None = None) -> None:
        """`earlier` is the same tenant, as it ran a workload of another kind until now."""
        tenant, caches = program.tenant, self._engine.caches
        self._owners.arrive(program.owner_names, lambda: self.time.lines_held().sum(axis=0))
        cores, switch = self._ports_for(program), program.workload.switch
        device = []
        if program.device:
            name, domain = program.device[0], self._device_domain(program)
            self._device_domains[name] = domain
            parts = (caches.device(domain, *self._owners.class_and_id(name, n)) for n in range(2))
            device = [_native.make_port(part, domain) for part in parts]
        sim_tenant = tenant_class_for(type(program.workload))(self.context, program, device)
        if earlier:
            sim_tenant.take_over(earlier)
        self._sim_tenants[tenant.name] = sim_tenant
        waits = switch is not None and not self._sim_tenants[switch].cores
        sim_tenant.shared_cpus = self._shared_cpus(program, {*self._busy_cpus(), *tenant.cpus})
        sim_tenant.occupy(program, [] if waits else cores)
        self._begin_laps(program)
        self._recount()

    def change(self, program: Program) -> None:
        sim_tenant = self._sim_tenants[program.tenant.name]
        before = sim_tenant.program
        program = program.on_cpus(before.tenant.cpus)
        if (program.workload.kind, program.device) != (before.workload.kind, before.device):
            self.stop(program.tenant.name)
            self.start(program, earlier=sim_tenant)
            return
        if sim_tenant.cores:
            sim_tenant.change(program)
        else:
            sim_tenant.occupy(program, [])
        self._begin_laps(program)
        self._recount()

    def stop(self, name: str) -> None:
        """Its lines stay in the caches until they are evicted."""
        if (sim_tenant := self._sim_tenants.pop(name)).cores:
            sim_tenant.stop()
        self.time.first_laps.forget(self._owners.ids[name])
        self._owners.depart(sim_tenant.program.owner_names)
        self._classes.clear()
        self._recount()

    def allocate(self, allocation: Allocation) -> None:
        if move_to_cpus(self._sim_tenants, allocation, self._ports_for):
            self._recount()
        self._mba_percents = {
            cpu: allocation.bandwidth(name)
            for name, sim_tenant in self._sim_tenants.items()
            for cpu in sim_tenant.cpus
        }
        delays_ns = self._throttle()
        for name, sim_tenant in self._sim_tenants.items():
            program, group = sim_tenant.program, allocation.group_of(name)
            own_delays_ns = [delays_ns[cpu] for cpu in sim_tenant.cpus]
            domains = {self._domain_by_cpu[cpu] for cpu in program.tenant.cpus}
            for domain in domains:
                self._set_class(name, 0, domain, group.mask, sum(own_delays_ns))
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

    def catch_up(self, until_ns: int, tick: Callable[[], None]) -> None:
        """Passes time for which another group has given the samples."""
        for end_ns in min(until_ns, self.shortcuts.warmup_ns), until_ns:
            if end_ns > self.now_ns:
                self.time.advance(end_ns, tick, until_traces_end=False)
                self.sample()

    def sample(self) -> Sample:
        """What happened since the last call."""
        elapsed_ns, self._sampled_at_ns = self.now_ns - self._sampled_at_ns, self.now_ns
        counts, held_bytes, simulated_ns = self.time.take()
        readout = Readout(self._port_counts, counts, self._owners.ids, elapsed_ns, self._platform)
        programs = [sim_tenant.program for sim_tenant in self._sim_tenants.values()]
        sample = readout.sample(programs, self.sockets, held_bytes, simulated_ns)
        for sim_tenant in self._sim_tenants.values():
            sample = sim_tenant.amend(sample)
        return sample

    def _follow(self, counts: Vector, time_ns: int) -> bool:
        """Returns whether a hyperthread has halted or woken."""
        self._rate_limits.follow(self._port_counts.by_port(counts), time_ns)
        halted = set(self._thread_timings.halted_cpus)
        self._thread_timings.follow(self._port_counts, counts, time_ns)
        if has_changed := halted != self._thread_timings.halted_cpus:
            self._share_cores(self._busy_cpus() - self._thread_timings.halted_cpus)
            self._throttle()
        return has_changed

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

    def _shared_cpus(self, program: Program, busy_cpus: set[int]) -> frozenset[int]:
        cpus = program.tenant.cpus
        return frozenset(cpu for cpu in cpus if busy_cpus & {*self._cpus_of_core[cpu]} - {cpu})

    def _share_cores(self, busy_cpus: set[int]) -> None:
        for each in self._sim_tenants.values():
            if each.cores:
                each.share_cores(self._shared_cpus(each.program, busy_cpus))

    def _throttle(self) -> dict[int, float]:
        """Sets and returns each CPU's delay. A hyperthread that runs throttles its sibling too."""
        percents, delays_ns = self._mba_percents, {}
        running = percents.keys() - self._thread_timings.halted_cpus
        slowing = set() if self._platform.memory.mba_per_thread else running
        for sim_tenant in self._sim_tenants.values():
            for cpu, core in zip(sim_tenant.cpus, sim_tenant.cores, strict=True):
                threads = cpu, *slowing.intersection(self._cpus_of_core[cpu])
                strictest = min(percents.get(each, 100) for each in threads)
                core.mba_delay_ns = delays_ns[cpu] = mba_delay_ns(self._platform, strictest)
        return delays_ns

    def _set_class(
        self, name: str, part: int, domain: int, mask: WayMask, delay_ns: float = 0
    ) -> None:
        if self._classes.get((name, part, domain)) != (mask, delay_ns):
            self._classes[name, part, domain] = mask, delay_ns
            service_class = self._owners.class_and_id(name, part)[0]
            self._engine.caches.set_mask(domain, service_class, mask.bits)
            if name in self._sim_tenants:
                self._begin_laps(self._sim_tenants[name].program)
            self._unsettle()

    def _begin_laps(self, program: Program) -> None:
        owner = self._owners.ids[program.tenant.name]
        self.time.first_laps.begin(owner, program.workload.laps, program.cores)

    def _recount(self) -> None:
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
        self.time.rewire(self._port_counts)
        self._unsettle()

    def _unsettle(self) -> None:
        self.time.note_change(self._thread_timings.has_siblings or self._rate_limits.has_limits)
