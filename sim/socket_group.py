"""L3 domains that must be simulated together: they share memory, or I/O crosses between them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import inf

import numpy as np

from ..models import Allocation, WayMask, _native
from ..models.keys import key_for
from ..models.parsing.units import LINE_BYTES
from ..models.platform import Platform
from ..models.sample import Sample
from ..models.slice_hash import slice_hash_for
from ..traces.workloads.device import DeviceWorkload
from ..traces.workloads.service import Service
from ..traces.workloads.switch import Switch
from .counts import Ledger, Vector
from .native_config import geometry_of, mba_delay_ns, timing_of
from .rate_limit import RateLimits
from .readout import Readout
from .sampling.drift import Block
from .sampling.error_estimate import ErrorEstimate
from .sampling.sets import SetSample
from .sampling.time_skipping import Cycles, Steadiness
from .tenants.cpu_moves import on_cpus, reseat, switch_of
from .tenants.io import DeviceTenant, SwitchTenant
from .tenants.service import ServiceTenant
from .tenants.spec import Program
from .tenants.tenant import SimContext, SimTenant, StreamTenant

# Cores take turns in steps, which must stay well below the time in which a way turns over.
_EXACT_STEP_NS, _LONGEST_STEP_NS = 10_000, 80_000
_LONGEST_LOOK_WORK = 2_000_000  # some tens of milliseconds, after which Ctrl-C is heard
_LONGEST_SKIP_NS = 1_000_000_000  # for the same reason, since queues go on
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
        self.core_by_cpu = {
            cpu: index
            for cores in platform.limits().cores
            for index, core in enumerate(cores)
            for cpu in core
        }
        self._shortcuts = shortcuts
        sets = sample.simulated(platform.l2.sets)
        addresses = _native.AddressSpace(geometry_of(platform), slice_hash_for(platform.llc), sets)
        self._engine = _native.Engine(
            addresses, timing_of(platform), _EXACT_STEP_NS, len(sockets), key_for(seed, sockets[0])
        )
        self.context = SimContext(
            self._engine, addresses, self.one_set_in > 1, shortcuts.skips_time, platform
        )
        self._sim_tenants = self.context.sim_tenants
        self._owners: dict[str, int] = {}  # of tenants and devices, in the order of their ids
        self._departed: list[str] = []
        self._classes: dict[tuple[str, int], tuple[WayMask, float]] = {}
        self._rate_limits = RateLimits(self.sockets, self._sim_tenants)
        self._simulated_ns = 0
        self._estimate = ErrorEstimate()
        self._counts: Vector
        self._recount()

    @property
    def awaits_traces(self) -> bool:
        return any(r.program.workload.ends and not r.finished for r in self._sim_tenants.values())

    def start(self, program: Program) -> None:
        tenant, workload, caches = program.tenant, program.workload, self._engine.caches
        self._reuse_owners(program)
        cores, switch = self._ports_for(program), switch_of(program)
        device = []
        if program.device:
            name, socket = program.device[0], self.sockets.index(program.device[1])
            parts = (caches.device(socket, *self._ids(name, part)) for part in range(2))
            device = [_native.make_port(part, socket) for part in parts]
        kind: type[SimTenant] = StreamTenant
        if isinstance(workload, Service):
            kind = ServiceTenant
        elif workload.does_io:
            kind = SwitchTenant if isinstance(workload, Switch) else DeviceTenant
        self._sim_tenants[tenant.name] = kind(self.context, program, [], device)
        waits = switch is not None and not self._sim_tenants[switch].cores
        self._sim_tenants[tenant.name].seat(program, [] if waits else cores)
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
            sim_tenant.seat(program, [])
        self._recount()

    def stop(self, name: str) -> None:
        """Its lines stay in the caches until they are evicted."""
        if (sim_tenant := self._sim_tenants.pop(name)).cores:
            sim_tenant.stop()
        self._departed += _owner_names(sim_tenant.program)
        self._classes.clear()
        self._recount()

    def allocate(self, allocation: Allocation) -> None:
        if reseat(self._sim_tenants, allocation, self._ports_for):
            self._recount()
        for name, sim_tenant in self._sim_tenants.items():
            program, group = sim_tenant.program, allocation.group_of(name)
            delay_ns = mba_delay_ns(self._platform, group.bandwidth_percent)
            self._set_class(name, 0, program.tenant.socket, group.mask, delay_ns)
            for core in sim_tenant.cores:
                core.mba_delay_ns = delay_ns
            if program.device and isinstance(program.workload, DeviceWorkload):
                (device, socket), ddio = program.device, program.workload.ddio
                mask = (
                    _NO_DDIO if ddio.mode == "off" else ddio.mask or allocation.sockets[socket].ddio
                )
                self._set_class(device, 0, socket, mask)
                self._set_class(device, 1, socket, _NO_DDIO if ddio.mode == "headers" else mask)
        if self._rate_limits.enforce(allocation):
            self._unsettle()

    def connect_memory(
        self, socket: int, imported_bytes_per_ns: float, remote_ns: Mapping[str, float]
    ) -> None:
        """`remote_ns` is the latency of each tenant whose memory is on another socket."""
        _native.import_traffic(self._engine, self.sockets.index(socket), imported_bytes_per_ns)
        for name, sim_tenant in self._sim_tenants.items():
            for core in sim_tenant.cores:
                _native.set_remote_memory(core, remote_ns.get(name, 0))

    def enrol(self, name: str) -> tuple[int, int]:
        """A class and an owner, for something that is about to act on the caches by itself."""
        ids = self._ids(name, 0)
        self._recount()
        return ids

    def owner_id(self, name: str) -> int | None:
        return self._owners.get(name)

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
                self._look(int(min(left_ns, self._steadiness.longest_look_ns())))
            if sum(each.elapse(self.now_ns - from_ns) for each in sim_tenants):
                self._unsettle()
            tick()
        if self.now_ns > max(started_ns, self._shortcuts.warmup_ns):
            running = (n for each in self._sim_tenants.values() for n in _owner_names(each.program))
            owners = {name: self._owners[name] for name in running}
            self._estimate.add(
                self._ledger, self._counts - counted, owners, self.now_ns - started_ns
            )

    def catch_up(self, until_ns: int, tick: Callable[[], None]) -> None:
        """Passes time for which another group has given the samples."""
        for end_ns in min(until_ns, self._shortcuts.warmup_ns), until_ns:
            if end_ns > self.now_ns:
                self.advance(end_ns, tick, until_traces_end=False)
                self.sample()

    def needed_sample(self) -> int | None:
        """A finer sample of the sets, if this one's error would end outside a tolerance."""
        run_ns = self._shortcuts.duration_ns or self.now_ns
        share_done = self._estimate.elapsed_ns / max(run_ns - self._shortcuts.warmup_ns, 1)
        needed = self._estimate.needed_sample(self.one_set_in, min(share_done, 1))
        return needed if needed < self.one_set_in else None

    def estimated_errors(self) -> dict[str, float]:
        return self._estimate.errors(self.one_set_in)

    def sample(self) -> Sample:
        """What happened since the last call."""
        elapsed_ns = self.now_ns - self.sampled_at_ns
        readout = Readout(self._ledger, self._counts, self._owners, elapsed_ns, self._platform)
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
        self._counts += self._ledger.take_skipped(counts)
        self.now_ns += time_ns
        if self.now_ns > self._shortcuts.warmup_ns:
            self._estimate.add_skip(errors, time_ns)

    def _look(self, most_ns: int) -> None:
        playing = len(self._passes())
        time_ns, work = self._engine.run(most_ns, self._look_work)
        counts = self._ledger.take()
        self._counts += counts
        self.now_ns += time_ns
        self._simulated_ns += time_ns
        counters = self._ledger.counters(counts)
        self._rate_limits.follow(counters, self._owners, time_ns)
        passes = self._passes()
        if len(passes) < playing:
            self._unsettle()
        else:
            evictions = self._ledger.evictions(counts)
            line_ns = self._lines_held() * time_ns
            look = Block(time_ns, work, counts, counters, evictions.sum(axis=0), line_ns)
            self._steadiness.add(look, passes)

    def _lines_held(self) -> Vector:
        owners = len(self._owners)  # an empty way counts as owner 0's, even where there is none
        return self._engine.occupancy(max(owners, 1)).reshape(2, -1)[:, :owners] * self.one_set_in

    def _passes(self) -> list[int]:
        return [passes for each in self._replaying for passes in each.passes]

    def _ports_for(self, program: Program) -> list[_native.Port]:
        tenant, caches = program.tenant, self._engine.caches
        socket, ids = self.sockets.index(tenant.socket), self._ids(tenant.name, 0)
        threads = (caches.thread(socket, self.core_by_cpu[cpu], *ids) for cpu in tenant.cpus)
        return [_native.make_port(thread, socket) for thread in threads]

    def _reuse_owners(self, program: Program) -> None:
        """Takes over the ids of those who left and have no line left, since the books grow with
        the square of the ids, and a run may see thousands of jobs."""
        names = _owner_names(program)
        self._departed = [name for name in self._departed if name not in names]
        lines = self._lines_held().sum(axis=0) if self._departed else np.zeros(0)
        drained = [name for name in self._departed if not lines[self._owners[name]]]
        heirs = dict(zip(drained, (n for n in names if n not in self._owners), strict=False))
        self._departed = [name for name in self._departed if name not in heirs]
        self._owners = {heirs.get(name, name): owner for name, owner in self._owners.items()}

    def _ids(self, name: str, part: int) -> tuple[int, int]:
        """A class and an owner. The validator enforces the class limit, so the kernel can give
        each owner classes of its own: two, for a device's headers and payload."""
        owner = self._owners.setdefault(name, len(self._owners))
        return 2 * owner + part, owner

    def _set_class(
        self, name: str, part: int, socket: int, mask: WayMask, delay_ns: float = 0
    ) -> None:
        if self._classes.get((name, part)) != (mask, delay_ns):
            self._classes[name, part] = mask, delay_ns
            service_class = self._ids(name, part)[0]
            self._engine.caches.set_mask(self.sockets.index(socket), service_class, mask.bits)
            self._unsettle()

    def _recount(self) -> None:
        self._replaying = [each for each in self._sim_tenants.values() if each.passes]
        ports, pollers = [], set()
        for name, sim_tenant in self._sim_tenants.items():
            ports += [(self._owners[name], core) for core in sim_tenant.cores]
            if device := sim_tenant.program.device:
                ports += [(self._owners[device[0]], part) for part in sim_tenant.device]
            if sim_tenant.polls:
                pollers |= {self._owners[each] for each in _owner_names(sim_tenant.program)}
        self._ledger = Ledger(ports, len(self._owners), self._platform.llc.slices, pollers)
        self._counts = self._ledger.take()
        self._unsettle()

    def _unsettle(self) -> None:
        sim_tenants = self._sim_tenants.values()
        self._engine.note_change()
        for sim_tenant in sim_tenants:
            sim_tenant.note_change()
        l2, llc = self._platform.l2, self._platform.llc
        cores = sum(len(sim_tenant.cores) for sim_tenant in sim_tenants)
        l3s = max(len({each.program.tenant.socket for each in sim_tenants}), 1)
        lines = cores * l2.sets * l2.ways + l3s * llc.slices * llc.sets * llc.ways
        lines //= self.one_set_in
        cycles = Cycles(self._passes(), max((each.period_ns for each in sim_tenants), default=0))
        run_ns = (
            self._shortcuts.duration_ns or self._shortcuts.warmup_ns + 1
        ) - self._shortcuts.warmup_ns
        self._steadiness = Steadiness(self._ledger, lines, self.one_set_in, run_ns, cycles)
        self._look_work = min(_LONGEST_LOOK_WORK, lines // 2 if self.one_set_in > 1 else lines)
        shares = any(each.shares_lines for each in sim_tenants)
        self._engine.step_ns = min(
            _EXACT_STEP_NS * (1 if shares else self.one_set_in), _LONGEST_STEP_NS
        )


def _owner_names(program: Program) -> list[str]:
    return [program.tenant.name, *([program.device[0]] if program.device else [])]
