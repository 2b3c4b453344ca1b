"""Sockets that must be simulated together: one, unless a NIC serves a tenant on another."""

from collections.abc import Callable, Sequence

from ..models import Allocation, _native
from ..models.keys import key_for
from ..models.platform import Platform
from ..models.sample import Sample
from ..models.slice_hash import slice_hash_for
from ..models.units import LINE_BYTES
from .hardware import geometry_of, mba_delay_ns, timing_of
from .readout import Readout, nic_name
from .resident import Program, Resident, Site
from .sampling import SetSample
from .steadiness import Steadiness, Stretch
from .tally import Ledger, Vector

_EXACT_LOOK_WORK = 2_000_000  # some tens of milliseconds, after which Ctrl-C is heard
_EPOCH_TURNOVERS = 4
_LOOKS_PER_EPOCH = 3


class Domain:
    """Read a sample before each change, since the counts in between belong to one set of ports."""

    def __init__(
        self, platform: Platform, sockets: Sequence[int], seed: int, sample: SetSample, exact: bool
    ) -> None:
        self.sockets = list(sockets)
        self.set_sample = sample
        self.now_ns = 0
        self._platform = platform
        self._exact = exact
        geometry = geometry_of(platform)
        addresses = _native.AddressSpace(
            geometry, slice_hash_for(platform.llc), sample.simulated(platform.l2.sets)
        )
        self._engine = _native.Engine(
            geometry, addresses, timing_of(platform), len(sockets), key_for(seed, sockets[0])
        )
        self._site = Site(self._engine, addresses, seed, sample.one_set_in > 1)
        self._residents: dict[str, Resident] = {}
        self._owners: dict[str, int] = {}  # each is also the number of its own class in the kernel
        self._settings: dict[str, tuple[int, float]] = {}
        self._sampled_at_ns = self._simulated_ns = 0
        self._counts: Vector
        self._recount()

    @property
    def awaits_traces(self) -> bool:
        return any(each.ends and not each.finished for each in self._residents.values())

    def start(self, program: Program) -> None:
        tenant, caches = program.tenant, self._engine.caches
        socket, owner = self.sockets.index(tenant.socket), self._owner(tenant.name)
        cores = [
            _native.make_port(
                caches.thread(socket, cpu % self._platform.cores, owner, owner), socket
            )
            for cpu in tenant.cpus
        ]
        self._residents[tenant.name] = Resident(self._site, program, cores, self._nic(program))
        self._recount()

    def change(self, program: Program) -> None:
        resident = self._residents[program.tenant.name]
        if program.nic_socket == resident.program.nic_socket:
            resident.change(program)
            self._recount()
        else:
            self.stop(program.tenant.name)
            self.start(program)

    def stop(self, name: str) -> None:
        """Its lines stay in the caches until they are evicted."""
        self._residents.pop(name).stop()
        self._settings.pop(name, None)
        self._settings.pop(nic_name(name), None)
        self._recount()

    def allocate(self, allocation: Allocation) -> None:
        for name, resident in self._residents.items():
            group = allocation.group_of(name)
            delay_ns = mba_delay_ns(self._platform, group.bandwidth_percent)
            self._set(name, resident.program.tenant.socket, group.mask.bits, delay_ns)
            for core in resident.cores:
                core.mba_delay_ns = delay_ns
            if (socket := resident.program.nic_socket) is not None:
                self._set(nic_name(name), socket, allocation.sockets[socket].ddio.bits, 0)

    def advance(self, until_ns: int, tick: Callable[[], None], until_traces_end: bool) -> None:
        """`tick` is called every few tens of milliseconds, and may raise to stop."""
        while self.now_ns < until_ns and (self.awaits_traces or not until_traces_end):
            left_ns = until_ns - self.now_ns
            if (skip_ns := min(left_ns, self._steadiness.skippable_ns())) > 0:
                self._counts += self._steadiness.skip(skip_ns)
                self.now_ns += skip_ns
            else:
                self._look(left_ns)
            tick()

    def sample(self) -> Sample:
        """What happened since the last call."""
        elapsed_ns = self.now_ns - self._sampled_at_ns
        lines = self._steadiness.mean_lines
        if lines is None:
            lines = self._engine.occupancy(len(self._owners))
        readout = Readout(self._ledger, self._counts, self._owners, elapsed_ns, self._platform)
        sample = readout.sample(
            [resident.program for resident in self._residents.values()],
            self.sockets,
            lines * self.set_sample.one_set_in * LINE_BYTES,
            self._simulated_ns,
        )
        self._counts = self._counts * 0
        self._sampled_at_ns, self._simulated_ns = self.now_ns, 0
        return sample

    def _look(self, most_ns: int) -> None:
        awaited = len(self._trace_passes())
        time_ns, work = self._engine.run(most_ns, self._look_work)
        counts = self._ledger.take()
        self._counts += counts
        self.now_ns += time_ns
        self._simulated_ns += time_ns
        passes = self._trace_passes()
        if len(passes) < awaited:
            self._unsettle()
        elif not self._exact:
            line_ns = self._engine.occupancy(len(self._owners)) * time_ns
            self._steadiness.add(Stretch(time_ns, work, counts, line_ns), min(passes, default=None))

    def _trace_passes(self) -> list[int]:
        return [passes for each in self._residents.values() for passes in each.passes]

    def _owner(self, name: str) -> int:
        return self._owners.setdefault(name, len(self._owners))

    def _nic(self, program: Program) -> _native.Port | None:
        if program.nic_socket is None:
            return None
        socket = self.sockets.index(program.nic_socket)
        owner = self._owner(nic_name(program.tenant.name))
        return _native.make_port(self._engine.caches.device(socket, owner, owner), socket)

    def _set(self, name: str, socket: int, mask: int, delay_ns: float) -> None:
        if self._settings.get(name) != (mask, delay_ns):
            self._settings[name] = mask, delay_ns
            self._engine.caches.set_mask(self.sockets.index(socket), self._owners[name], mask)
            self._unsettle()

    def _recount(self) -> None:
        ports = []
        for name, resident in self._residents.items():
            ports += [(self._owners[name], core) for core in resident.cores]
            if resident.nic:
                ports.append((self._owners[nic_name(name)], resident.nic))
        self._ledger = Ledger(ports, len(self._owners))
        self._counts = self._ledger.take()
        self._unsettle()

    def _unsettle(self) -> None:
        l2, llc, one_set_in = self._platform.l2, self._platform.llc, self.set_sample.one_set_in
        cores = sum(len(resident.cores) for resident in self._residents.values())
        lines = cores * l2.sets * l2.ways + len(self.sockets) * llc.slices * llc.sets * llc.ways
        epoch_accesses = _EPOCH_TURNOVERS * lines // one_set_in
        self._steadiness = Steadiness(self._ledger, epoch_accesses, one_set_in)
        self._look_work = _EXACT_LOOK_WORK
        if not self._exact:
            self._look_work = min(_EXACT_LOOK_WORK, epoch_accesses // _LOOKS_PER_EPOCH + 1)
