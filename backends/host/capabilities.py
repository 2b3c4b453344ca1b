"""What this machine can do, found by reading it, and why it cannot do the rest."""

import shutil
from functools import cached_property

from ...models import Limits, Need
from . import ddio
from .linux import perf
from .linux.kernel import Kernel
from .linux.perf_events import Uncore, events_of
from .linux.resctrl import Resctrl
from .linux.topology import discover_topology

OCCUPANCY, TRAFFIC = "llc_occupancy", "mbm_total_bytes"
_BOOT_OPTIONS = {"Skylake": "rdt=cmt,mbmtotal,mbmlocal,l3cat", "Cascade Lake": "rdt=l3cat"}


class Survey:
    def __init__(self, kernel: Kernel, untried_ddio: bool = False) -> None:
        self.kernel, self.untried_ddio = kernel, untried_ddio
        self.topology = discover_topology(kernel)
        self.events = events_of(kernel, self.topology)
        self.resctrl = Resctrl(kernel)
        with self.resctrl.locked(exclusive=False):
            self.features = self.resctrl.features(self.topology.vendor)
            self.others = self.resctrl.control_groups()
            holders = [each for each in self.others if self.resctrl.mode(each) != "pseudo-locked"]
            self.free_monitors = self.features.monitors - 1 - len(self.resctrl.groups())
            assigns = self.features.assigns_counters
            self.free_counters = self.resctrl.free_counters() if assigns else None
        self.free_classes = max(
            self.features.classes - 1 - len(holders) - self.features.io_alloc, 0
        )

    @property
    def ways(self) -> int:
        masks = self.features.all_ways
        return masks.ways if masks else self.topology.caches[max(self.topology.caches)].ways

    def cache_ids(self, limits: Limits) -> list[list[int]]:
        """By socket: resctrl's names for its L3s."""
        domains, sockets = self.topology.domains, range(limits.sockets)
        return [[domains[l3].cache_id for l3 in limits.l3s_of(socket)] for socket in sockets]

    @cached_property
    def resctrl_obstacle(self) -> str | None:
        if self.resctrl.folder:
            writable = self.kernel.may_write(self.resctrl.path("", "tasks"))
            return None if writable else f"changing {self.resctrl.folder} needs root; use sudo"
        if "resctrl" in self.kernel.read("/proc/filesystems").split():
            return "resctrl is not mounted; run `mount -t resctrl resctrl /sys/fs/resctrl`"
        if not self.topology.flags & {"rdt_a", "cat_l3", "cqm"}:
            hidden = "hypervisor" in self.topology.flags
            return f"{'the hypervisor shows' if hidden else 'the CPU has'} no RDT; use bare metal"
        option = _BOOT_OPTIONS.get(self.topology.generation or "")
        booted = f", and boot with `{option}`" if option else ""
        return f"the kernel has no resctrl; use one built with CONFIG_X86_CPU_RESCTRL{booted}"

    @cached_property
    def class_obstacle(self) -> str | None:
        if self.free_classes or not self.features.classes:
            return None
        return f"every class is held, by {', '.join(self.others)}; ask their owners to remove some"

    @cached_property
    def obstacles(self) -> dict[Need, str | None]:
        """None for what the machine offers."""
        features, names = self.features, self.events.core_names
        return {
            Need.MASKS: self._lacks(features.all_ways, "L3 CAT", "l3cat") or self.class_obstacle,
            Need.BANDWIDTH: self._lacks(features.bandwidth_unit, "MBA", "mba")
            or self._bandwidth_obstacle(),
            Need.DDIO_MASK: self.resctrl_obstacle
            if features.has_io_alloc
            else ddio.obstacle(self.kernel, self.topology, self.ways, self.untried_ddio),
            Need.OCCUPANCY: self._lacks(OCCUPANCY in features.events, "CMT", "cmt"),
            Need.CORE_COUNTERS: self.perf_obstacle
            or (None if "llc_misses" in names else self._unknown_cpu),
            Need.STALL_COUNTERS: self.perf_obstacle
            or (None if "stall_cycles" in names else self._unknown_cpu),
            Need.DDIO_COUNTERS: self.uncore_obstacle(self.events.ddio),
            Need.MEMORY_COUNTERS: self._lacks(TRAFFIC in features.events, "MBM", "mbmtotal"),
            Need.STRESSORS: None if shutil.which("stress-ng") else "install stress-ng",
            Need.CPUS: None,
            Need.PAUSES: None,
            Need.ADMISSION: None,
        }

    def uncore_obstacle(self, uncore: Uncore) -> str | None:
        requests = perf.on_uncore(self.kernel, uncore, self.topology.domains[0].cpus)
        return perf.obstacle(self.kernel, requests) if uncore.groups else self._unknown_cpu

    @property
    def _unknown_cpu(self) -> str:
        return f"waylab knows no such events for {self.topology.name}; use a Xeon"

    @cached_property
    def perf_obstacle(self) -> str | None:
        first = self.topology.domains[0].cpus[:1]
        return perf.obstacle(self.kernel, perf.on_cores(self.events.core, first, None))

    def _lacks(self, present: object, feature: str, boot_word: str) -> str | None:
        if present or not self.resctrl.folder:
            return self.resctrl_obstacle
        option = _BOOT_OPTIONS.get(self.topology.generation or "", "")
        if boot_word in option:
            return f"the kernel turns {feature} off on this CPU; boot with `{option}`"
        return f"resctrl shows no {feature}; if the CPU has it, boot with `rdt={boot_word}`"

    def _bandwidth_obstacle(self) -> str | None:
        if self.features.takes_percent:
            return self.class_obstacle
        unit = self.features.bandwidth_unit
        remedy = "mount it without mba_MBps" if unit == "MiB/s" else "use a Xeon"
        return f"resctrl takes bandwidth in {unit} here, not in percent; {remedy}"
