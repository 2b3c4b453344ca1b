"""Those who run where the scenario did not put them: tenants on another socket, and stressors."""

from collections.abc import Callable
from dataclasses import replace
from operator import methodcaller

import numpy as np

from ...models import Allocation, RunError, Stressor, Tenant
from ...models.platform import Platform
from ...models.sample import Sample
from ...traces.stressors import NOT_MODELLED, stressor_workload
from ..machine import Machine
from .spec import Program


class Migrations:
    """Memory stays on the socket where its tenant started.

    Sockets run apart, so each learns of the others' memory traffic one sample late.
    """

    def __init__(self, machine: Machine, platform: Platform, seed: int) -> None:
        self._machine, self._platform, self._seed = machine, platform, seed
        self._programs: dict[str, Program] = {}  # with the socket where each runs now
        self._homes: dict[str, int] = {}
        self._unstarted: set[str] = set()  # no time has passed for them yet
        self._stressors: dict[Stressor, Program] = {}
        self._bytes_per_ns: dict[str | int, float] = {}  # lately, by tenant and by socket

    def start(self, program: Program) -> None:
        self._homes[program.tenant.name] = program.tenant.socket
        self._unstarted.add(program.tenant.name)
        self._place(program)

    def change(self, program: Program) -> None:
        name = program.tenant.name
        self._programs[name] = program = replace(program, tenant=self._programs[name].tenant)
        self._machine.make(program.tenant.socket, lambda group: group.change(program))

    def stop(self, name: str) -> None:
        del self._homes[name]
        self._stop(self._programs.pop(name))

    def has_ended(self, name: str) -> bool:
        return (
            self._machine.group_of(self._programs[name].tenant.socket)
            .context.sim_tenants[name]
            .finished
        )

    def allocate(self, allocation: Allocation, enforce: Callable[[Allocation], None]) -> Allocation:
        """Returns it as read back: without the stressors that are not modelled."""
        for socket, held in enumerate(allocation.sockets):
            for name in (name for group in held.groups for name in group.tenants):
                if self._programs[name].tenant.socket != socket:
                    self._move(name, socket, allocation.cpus[name])
        enforce(self._with_stressors_as_tenants(allocation))
        self._connect_memories()
        modelled = (each for each in allocation.stressors if each.kind not in NOT_MODELLED)
        return replace(allocation, stressors=tuple(modelled), why="")

    def amend(self, sample: Sample) -> Sample:
        """Without the stressors, and with traffic counted where the memory is."""
        sockets = []
        if not sample.elapsed_ns:
            return sample
        self._unstarted.clear()
        tenants = {name: each for name, each in sample.tenants.items() if name in self._programs}
        work = {name: each for name, each in sample.work.items() if name in self._programs}
        self._bytes_per_ns = {
            n: each.memory_bytes / sample.elapsed_ns for n, each in tenants.items()
        }
        for socket, counted in enumerate(sample.sockets):
            memory_bytes = counted.memory_bytes + self._imported(socket) * sample.elapsed_ns
            sockets.append(replace(counted, memory_bytes=max(memory_bytes, 0)))
            self._bytes_per_ns[socket] = memory_bytes / sample.elapsed_ns
        if self._away:
            self._connect_memories()
        return replace(sample, tenants=tenants, work=work, sockets=tuple(sockets))

    @property
    def _away(self) -> dict[str, tuple[int, int]]:
        """For each tenant that has left its memory: where that is, and where the tenant is."""
        places = {n: (self._homes[n], each.tenant.socket) for n, each in self._programs.items()}
        return {
            name: (home, now) for name, (home, now) in places.items() if now not in self._near(home)
        }

    def _near(self, socket: int) -> range:
        """The L3 domains that share its memory."""
        first = socket - socket % self._platform.l3_domains
        return range(first, first + self._platform.l3_domains)

    def _place(self, program: Program) -> None:
        self._programs[program.tenant.name] = program
        self._start(program)

    def _start(self, program: Program) -> None:
        self._machine.make(program.tenant.socket, lambda group: group.start(program))

    def _stop(self, program: Program) -> None:
        self._machine.make(program.tenant.socket, lambda group: group.stop(program.tenant.name))

    def _move(self, name: str, socket: int, cpus: tuple[int, ...]) -> None:
        """It starts with cold caches."""
        program = self._programs[name]
        needed = self._machine.refiner_of(program.tenant.socket).needed_sample
        is_placed = name in self._unstarted and socket in self._near(program.tenant.socket)
        if program.workload.switch or program.workload.is_switch:
            raise RunError(f"{name} is wired to a switch or is one, and cannot change sockets")
        if (program.workload.does_io or program.workload.ends) and not is_placed:
            raise RunError(f"{name} does I/O or plays a trace once, and cannot change sockets")
        if not self._machine.refiner_of(socket).refine(needed):
            raise RunError(f"socket {socket} simulates too few sets for {name}; use --exact")
        self._stop(program)
        self._place(replace(program, tenant=replace(program.tenant, socket=socket)).on_cpus(cpus))

    def _with_stressors_as_tenants(self, allocation: Allocation) -> Allocation:
        for stressor in [each for each in self._stressors if each not in allocation.stressors]:
            self._stop(self._stressors.pop(stressor))
        for stressor in allocation.stressors:
            if not (work := stressor_workload(stressor.kind, self._platform)):
                continue
            name = f"{stressor.beside}.{stressor.kind}-stressor-{stressor.cpus[0]}"
            socket, group = (
                allocation.socket_of(stressor.beside),
                allocation.group_of(stressor.beside),
            )
            if stressor not in self._stressors:
                tenant = Tenant(name=name, socket=socket, cpus=stressor.cpus)
                self._stressors[stressor] = Program(tenant, *work, self._seed)
                self._start(self._stressors[stressor])
            joined = replace(group, tenants=(*group.tenants, name))
            allocation = allocation.with_group(joined, socket=socket).with_cpus(name, stressor.cpus)
        return allocation

    def _imported(self, socket: int) -> float:
        """What other sockets' cores ask of its memory, less what its own cores ask of theirs."""
        return sum(
            self._bytes_per_ns.get(name, 0) * ((home == socket) - (now == socket))
            for name, (home, now) in self._away.items()
        )

    def _connect_memories(self) -> None:
        if self._platform.sockets == 1:
            return
        memory = self._platform.memory
        rates, latencies_ns = zip(*memory.loaded_latency, strict=True)

        def from_afar_ns(home: int) -> float:
            traffic = sum(self._bytes_per_ns.get(each, 0) for each in self._near(home))
            loaded_ns = np.interp(traffic * 1e9, rates, latencies_ns)
            return float(loaded_ns + max(memory.other_socket_latency - latencies_ns[0], 0))

        remote_ns = {name: from_afar_ns(home) for name, (home, _) in self._away.items()}
        for socket in range(0, self._platform.domains, self._platform.l3_domains):
            imported = sum(map(self._imported, self._near(socket)))
            connect = methodcaller("connect_memory", socket, imported, remote_ns)
            self._machine.make(socket, connect)
