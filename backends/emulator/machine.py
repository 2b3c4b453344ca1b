"""The emulated machine: what its files say, and the allocation that they stand for."""

import errno
import os
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from functools import partial
from math import isfinite
from pathlib import Path
from threading import RLock

from ...models import Allocation, Group, Observation, SeenTenant, WayMask
from ...models.allocation import DEFAULT_GROUP
from ...models.parsing.cpu_list import format_cpus
from ...models.parsing.units import NS_PER_SECOND
from ...models.validator import mask_problem
from ..host.ddio import IIO_LLC_WAYS
from ..host.emulated import folder_name
from ..host.linux.kernel import Kernel
from ..host.linux.processes import status_of
from ..host.linux.resctrl import ROOT
from ..plan.timeline import Timeline
from .resctrl.filesystem import ResctrlModel
from .resctrl.hardware import LOCAL_BYTES, OCCUPANCY, TOTAL_BYTES, RdtHardware
from .sysfs import Sysfs
from .tree import File, FileTree, Folder, Registers, constant, os_error

_RMIDS_PER_SLICE = 8
_COUNTS = "instructions", "cycles", "llc_references", "llc_misses", "offered", "completed", "drops"
_LATEST: dict[str, Callable[[SeenTenant], float]] = {
    "ipc": lambda tenant: tenant.ipc,
    "llc_miss_ratio": lambda tenant: tenant.miss_ratio,
    "llc_occupancy_bytes": lambda tenant: tenant.llc_occupancy_bytes,
    "p50_latency_seconds": lambda tenant: tenant.tail_seconds(50),
    "p99_latency_seconds": lambda tenant: tenant.tail_seconds(99),
}


class _LivingThreads(Collection[int]):
    def __contains__(self, thread: object) -> bool:
        return Path(f"/proc/{thread}").exists()

    def __iter__(self) -> Iterator[int]:
        return (int(thread.name) for thread in Path("/proc").glob("[0-9]*/task/*"))

    def __len__(self) -> int:
        return sum(1 for _ in self)


class EmulatedMachine(FileTree):
    """Its tree holds all but resctrl. Whoever uses either, or calls a method, holds `lock`."""

    def __init__(self, timeline: Timeline, caller: Callable[[], int]) -> None:
        platform, limits = timeline.platform, timeline.limits
        self.lock = RLock()
        self.placeholders: Mapping[str, int] = {}  # processes, by tenant
        self.warnings: dict[str, None] = {}
        self._limits, self._sysfs = limits, Sysfs(platform)
        hardware = RdtHardware(
            domains=tuple(range(limits.sockets)),
            cpus=self._sysfs.cpu_count,
            ways=limits.ways,
            way_bytes=limits.way_bytes,
            shareable_bits=limits.default_ddio.bits,
            mba="%" if limits.classes_with_mba else None,
            cache_closids=limits.classes,
            mba_closids=limits.classes_with_mba,
            rmids=max(_RMIDS_PER_SLICE * platform.llc.slices, 2 * limits.classes),
        )
        self.resctrl = ResctrlModel(hardware, _LivingThreads, caller)
        self._cpus = {plan.tenant.name: plan.tenant.cpus for plan in timeline.plans}
        self._ddio = [limits.default_ddio] * limits.sockets
        self._ddio_in_force = list(self._ddio)
        self._dev: Folder = {str(cpu): self._devices(cpu) for cpu in self._sysfs.places}
        self._seen: Observation | None = None
        self._totals = {name: Counter[str]() for name in self._cpus}
        self._shown_since_ns, self._accrued_share = 0, 1.0

    def root(self) -> Folder:
        return {
            "cpu": self._sysfs.cpus,
            "node": self._sysfs.nodes,
            "dev": self._dev,
            "cpuinfo": File(self._sysfs.cpuinfo),
            "mounts": File(_mounts),
            "filesystems": File(_filesystems),
            "tenants": {
                ".time_seconds": constant(
                    (self._seen.time_ns if self._seen else 0) / NS_PER_SECOND
                ),
                **{folder_name(name): partial(self._tenant, name) for name in self._cpus},
            },
        }

    def show(self, seen: Observation) -> None:
        """Counts that have just been simulated. Their traffic accrues as their time passes."""
        self.accrue(to_the_end=True)
        if seen.elapsed_ns:
            self._seen, self._shown_since_ns, self._accrued_share = seen, time.monotonic_ns(), 0
            for name, tenant in seen.tenants.items():
                self._totals[name].update({count: getattr(tenant, count) for count in _COUNTS})
        for socket, held in enumerate(seen.allocation.sockets):
            if held.ddio != self._ddio_in_force[socket]:  # the scenario has set it
                self._ddio[socket] = self._ddio_in_force[socket] = held.ddio

    def accrue(self, to_the_end: bool = False) -> None:
        """Brings the groups' counters up to date. It must come before any change to the groups."""
        if (seen := self._seen) is None:
            return
        counts = self.resctrl.groups.counts
        passed = (time.monotonic_ns() - self._shown_since_ns) / seen.elapsed_ns
        share = (1 if to_the_end else min(passed, 1)) - self._accrued_share
        self._accrued_share += share
        for key in [key for key in counts if key[2] == OCCUPANCY]:
            del counts[key]

        def add(group: str, socket: int, event: str, amount: float) -> None:
            counts[group, socket, event] = float(counts.get((group, socket, event), 0)) + amount

        devices_bytes = [socket.memory_bytes for socket in seen.sockets]
        for name, tenant in seen.tenants.items():
            group = self._group_of(name, self.resctrl.groups.monitor_group_of)
            add(group, tenant.socket, OCCUPANCY, tenant.llc_occupancy_bytes)
            for event in TOTAL_BYTES, LOCAL_BYTES:
                add(group, tenant.socket, event, tenant.memory_bytes * share)
            devices_bytes[tenant.socket] -= tenant.memory_bytes
        for socket, moved_bytes in enumerate(devices_bytes):
            for event in TOTAL_BYTES, LOCAL_BYTES:
                add(ROOT, socket, event, max(moved_bytes, 0) * share)

    def allocation(self, in_force: Allocation) -> Allocation:
        """As the files now have it. A tenant whose placeholder is stopped is paused."""
        groups, sockets = self.resctrl.groups, []
        homes = {name: self._group_of(name, groups.control_group_of) for name in in_force.cpus}
        for socket, held in enumerate(in_force.sockets):
            classes = []
            for name, group in groups.controls.items():
                members = (t for t in homes if (homes[t], in_force.socket_of(t)) == (name, socket))
                mask, percent = (
                    group.schemata["L3"][socket],
                    group.schemata.get("MB", {}).get(socket),
                )
                label = f"/{name}" if name == DEFAULT_GROUP else name or DEFAULT_GROUP
                classes.append(Group(label, WayMask(mask), tuple(members), percent or 100))
            in_use = (classes[0], *(each for each in classes[1:] if each.tenants))
            sockets.append(replace(held, ddio=self._ddio[socket], groups=in_use))
        self._ddio_in_force = list(self._ddio)
        statuses = {name: status_of(Kernel(), self.placeholders[name]) for name in homes}
        paused = sorted(name for name, status in statuses.items() if status and status.state == "T")
        return replace(in_force, sockets=tuple(sockets), paused=tuple(paused))

    def _group_of(self, tenant: str, rule: Callable[[int | None, int], str]) -> str:
        found = Counter(rule(self.placeholders.get(tenant), cpu) for cpu in self._cpus[tenant])
        if len(found) > 1:
            self.warnings[f"{tenant}'s CPUs were in several groups; it took that of most"] = None
        return found.most_common(1)[0][0]

    def _tenant(self, name: str) -> Folder:
        files: Folder = {
            "pid": constant(self.placeholders[name]),
            "cpus": constant(format_cpus(self._cpus[name])),
        }
        for count in _COUNTS:
            total = self._totals[name][count]
            files[count] = constant(round(total) if isfinite(total) else "nan")
        tenant = self._seen.tenants.get(name) if self._seen else None
        for figure, of in _LATEST.items():
            files[figure] = constant(f"{of(tenant):.9g}" if tenant else "nan")
        return files

    def _devices(self, cpu: int) -> Folder:
        socket = self._sysfs.places[cpu][0]

        def get(register: int) -> int:
            if register != IIO_LLC_WAYS:
                raise os_error(errno.EIO)
            return self._ddio[socket].bits

        def set_(register: int, value: int) -> None:
            get(register)
            if mask_problem(WayMask(value), self._limits, self._limits.least_ddio_ways):
                raise os_error(errno.EIO)
            self._ddio[socket] = WayMask(value)

        return {"msr": Registers(get=get, set=set_)}


def _mounts() -> str:
    """The real ones, with the emulator's in place of any resctrl."""
    lines = os.fsdecode(Path("/proc/self/mounts").read_bytes()).splitlines(keepends=True)
    others = (line for line in lines if line.split()[2] != "resctrl")
    return "".join(others) + "resctrl /sys/fs/resctrl resctrl rw,relatime 0 0\n"


def _filesystems() -> str:
    real = Path("/proc/filesystems").read_text(encoding="ascii")
    return real if "resctrl" in real.split() else f"{real}nodev\tresctrl\n"
