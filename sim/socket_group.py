"""Sockets that must be simulated together: one, unless I/O crosses between them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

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
from .readout import Readout
from .sampling.sets import SetSample
from .sampling.time_skipping import Steadiness, Stretch
from .tenants.cpu_moves import on_cpus, reseat, switch_of
from .tenants.io import DeviceResident, SwitchResident
from .tenants.service import ServiceResident
from .tenants.spec import Program
from .tenants.tenant import Resident, Site, StreamResident

# Cores take turns in steps, which must stay well below the time in which a way turns over.
_EXACT_STEP_NS, _LONGEST_STEP_NS = 10_000, 80_000
_LONGEST_LOOK_WORK = 2_000_000  # some tens of milliseconds, after which Ctrl-C is heard
_NO_DDIO = WayMask(0)


@dataclass(frozen=True)
class Shortcuts:
    sets: SetSample
    skips_time: bool


class Domain:
    """Read a sample before each change, since the counts in between belong to one set of ports."""

    def __init__(
        self, platform: Platform, sockets: Sequence[int], seed: int, shortcuts: Shortcuts
    ) -> None:
        self.sockets = list(sockets)
        self.one_set_in = shortcuts.sets.one_set_in
        self.now_ns = 0
        self._platform = platform
        self.core_by_cpu = {
            cpu: index
            for cores in platform.limits().cores
            for index, core in enumerate(cores)
            for cpu in core
        }
        self._skips_time = shortcuts.skips_time
        sets = shortcuts.sets.simulated(platform.l2.sets)
        addresses = _native.AddressSpace(geometry_of(platform), slice_hash_for(platform.llc), sets)
        step_ns = min(_EXACT_STEP_NS * self.one_set_in, _LONGEST_STEP_NS)
        self._engine = _native.Engine(
            addresses, timing_of(platform), step_ns, len(sockets), key_for(seed, sockets[0])
        )
        self.site = Site(self._engine, addresses, self.one_set_in > 1, self._skips_time, platform)
        self._residents = self.site.residents
        self._owners: dict[str, int] = {}  # of tenants and devices, in the order of their ids
        self._departed: list[str] = []
        self._classes: dict[tuple[str, int], tuple[WayMask, float]] = {}
        self._sampled_at_ns = self._simulated_ns = 0
        self._counts: Vector
        self._recount()

    @property
    def awaits_traces(self) -> bool:
        return any(r.program.workload.ends and not r.finished for r in self._residents.values())

    def start(self, program: Program) -> None:
        tenant, workload, caches = program.tenant, program.workload, self._engine.caches
        self._reuse_owners(program)
        cores, switch = self._ports_for(program), switch_of(program)
        device = []
        if program.device:
            name, socket = program.device[0], self.sockets.index(program.device[1])
            parts = (caches.device(socket, *self._ids(name, part)) for part in range(2))
            device = [_native.make_port(part, socket) for part in parts]
        kind: type[Resident] = StreamResident
        if isinstance(workload, Service):
            kind = ServiceResident
        elif workload.does_io:
            kind = SwitchResident if isinstance(workload, Switch) else DeviceResident
        self._residents[tenant.name] = kind(self.site, program, [], device)
        waits = switch is not None and not self._residents[switch].cores
        self._residents[tenant.name].seat(program, [] if waits else cores)
        self._recount()

    def change(self, program: Program) -> None:
        resident = self._residents[program.tenant.name]
        before = resident.program
        program = on_cpus(program, before.tenant.cpus)
        if (program.workload.kind, program.device) != (before.workload.kind, before.device):
            self.stop(program.tenant.name)
            self.start(program)
            return
        if resident.cores:
            resident.change(program)
        else:
            resident.seat(program, [])
        self._recount()

    def stop(self, name: str) -> None:
        """Its lines stay in the caches until they are evicted."""
        if (resident := self._residents.pop(name)).cores:
            resident.stop()
        self._departed += _owner_names(resident.program)
        self._classes.clear()
        self._recount()

    def allocate(self, allocation: Allocation) -> None:
        if reseat(self._residents, allocation, self._ports_for):
            self._recount()
        for name, resident in self._residents.items():
            program, group = resident.program, allocation.group_of(name)
            delay_ns = mba_delay_ns(self._platform, group.bandwidth_percent)
            self._set_class(name, 0, program.tenant.socket, group.mask, delay_ns)
            for core in resident.cores:
                core.mba_delay_ns = delay_ns
            if program.device and isinstance(program.workload, DeviceWorkload):
                (device, socket), ddio = program.device, program.workload.ddio
                mask = (
                    _NO_DDIO if ddio.mode == "off" else ddio.mask or allocation.sockets[socket].ddio
                )
                self._set_class(device, 0, socket, mask)
                self._set_class(device, 1, socket, _NO_DDIO if ddio.mode == "headers" else mask)

    def connect_memory(
        self, socket: int, imported_bytes_per_ns: float, remote_ns: Mapping[str, float]
    ) -> None:
        """`remote_ns` is the latency of each tenant whose memory is on another socket."""
        _native.import_traffic(self._engine, self.sockets.index(socket), imported_bytes_per_ns)
        for name, resident in self._residents.items():
            for core in resident.cores:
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
        while self.now_ns < until_ns and (not until_traces_end or self.awaits_traces):
            from_ns, residents = self.now_ns, self._residents.values()
            left_ns = int(min([until_ns - from_ns, *(each.steady_ns for each in residents)]))
            if not self._residents:
                self.now_ns = until_ns
            elif (skip_ns := min(left_ns, self._steadiness.skippable_ns())) > 0:
                self._counts += self._steadiness.skip(skip_ns)
                self.now_ns += skip_ns
            else:
                self._look(left_ns)
            if sum(each.elapse(self.now_ns - from_ns) for each in residents):
                self._unsettle()
            tick()

    def sample(self) -> Sample:
        """What happened since the last call."""
        elapsed_ns = self.now_ns - self._sampled_at_ns
        lines = self._steadiness.mean_llc_lines
        if lines is None:
            lines = self._lines_held()[0]
        readout = Readout(self._ledger, self._counts, self._owners, elapsed_ns, self._platform)
        sample = readout.sample(
            [resident.program for resident in self._residents.values()],
            self.sockets,
            lines * self.one_set_in * LINE_BYTES,
            self._simulated_ns,
        )
        self._counts = self._counts * 0
        self._sampled_at_ns, self._simulated_ns = self.now_ns, 0
        for resident in self._residents.values():
            sample = resident.amend(sample)
        return sample

    def _look(self, most_ns: int) -> None:
        playing = len(self._passes())
        time_ns, work = self._engine.run(most_ns, self._look_work)
        counts = self._ledger.take()
        self._counts += counts
        self.now_ns += time_ns
        self._simulated_ns += time_ns
        passes = self._passes()
        if len(passes) < playing:
            self._unsettle()
        elif self._skips_time:
            line_ns = self._lines_held() * time_ns
            self._steadiness.add(Stretch(time_ns, work, counts, line_ns), passes)

    def _lines_held(self) -> Vector:
        owners = len(self._owners)  # an empty way counts as owner 0's, even where there is none
        return self._engine.occupancy(max(owners, 1)).reshape(2, -1)[:, :owners]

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
        self._replaying = [each for each in self._residents.values() if each.passes]
        ports = []
        for name, resident in self._residents.items():
            ports += [(self._owners[name], core) for core in resident.cores]
            if device := resident.program.device:
                ports += [(self._owners[device[0]], part) for part in resident.device]
        self._ledger = Ledger(self._engine, len(self.sockets), ports, len(self._owners))
        self._counts = self._ledger.take()
        self._unsettle()

    def _unsettle(self) -> None:
        for resident in self._residents.values():
            resident.note_change()
        l2, llc = self._platform.l2, self._platform.llc
        cores = sum(len(resident.cores) for resident in self._residents.values())
        lines = cores * l2.sets * l2.ways + len(self.sockets) * llc.slices * llc.sets * llc.ways
        lines //= self.one_set_in
        self._steadiness = Steadiness(self._ledger, lines, self.one_set_in, self._passes())
        self._look_work = _LONGEST_LOOK_WORK
        if self._skips_time:
            self._look_work = min(_LONGEST_LOOK_WORK, lines // 2)


def _owner_names(program: Program) -> list[str]:
    return [program.tenant.name, *([program.device[0]] if program.device else [])]
