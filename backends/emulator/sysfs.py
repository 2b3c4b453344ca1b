"""The files in which Linux would describe a platform's CPUs, caches and nodes."""

from collections.abc import Collection

from ...models.parsing.cpu_list import format_cpus
from ...models.parsing.units import KIB, LINE_BYTES, MIB
from ...models.platform import Platform
from .resctrl.parsing import format_cpu_mask
from .tree import Folder, constant

# A platform names no CPU model, but each Xeon generation has an L2 size of its own.
_MODEL_BY_L2_BYTES = {256 * KIB: 0x4F, MIB: 0x55, 1280 * KIB: 0x6A, 2 * MIB: 0x8F}
_FLAGS = "fpu msr cat_l3 mba cqm rdt_a cqm_llc cqm_occup_llc cqm_mbm_total cqm_mbm_local"
_L1_BYTES, _L1_WAYS = 32 * KIB, 8


class Sysfs:
    def __init__(self, platform: Platform) -> None:
        self._platform, self._limits = platform, platform.limits()
        places = {
            cpu: (socket, index, core)
            for socket, cores in enumerate(self._limits.cores)
            for index, core in enumerate(cores)
            for cpu in core
        }
        self.places = dict(sorted(places.items()))  # by CPU: its socket, core number and siblings
        self.cpu_count = max(places) + 1
        self.cpus, self.nodes = self._cpus(), self._nodes()

    def _cpus(self) -> Folder:
        """/sys/devices/system/cpu"""
        lists = dict.fromkeys(("online", "possible", "present"), constant(format_cpus(self.places)))
        empty = dict.fromkeys(("offline", "isolated"), constant(""))
        each = {f"cpu{cpu}": self._cpu(cpu) for cpu in self.places}
        return {**lists, **empty, "kernel_max": constant(8191), **each}

    def _nodes(self) -> Folder:
        """/sys/devices/system/node"""
        sockets = range(self._limits.sockets)
        nodes: Folder = {}
        for socket in sockets:
            cpus = self._limits.cpus(socket)
            nodes[f"node{socket}"] = self._cpu_set("cpumap", "cpulist", cpus)
        names = "online", "possible", "has_cpu", "has_memory"
        return nodes | dict.fromkeys(names, constant(format_cpus(sockets)))

    def cpuinfo(self) -> str:
        platform = self._platform
        blocks = (
            {
                "processor": cpu,
                "vendor_id": "GenuineIntel",
                "cpu family": 6,
                "model": _MODEL_BY_L2_BYTES.get(platform.l2.size_bytes, 0x55),
                "model name": f"{platform.name} (emulated) @ {platform.clock_hz / 1e9:.2f}GHz",
                "stepping": 4,
                "cpu MHz": f"{platform.clock_hz / 1e6:.3f}",
                "physical id": socket,
                "siblings": len(self._limits.cpus(socket)),
                "core id": index,
                "cpu cores": len(self._limits.cores[socket]),
                "flags": _FLAGS,
            }
            for cpu, (socket, index, _) in self.places.items()
        )
        return "".join("".join(f"{k}\t: {v}\n" for k, v in each.items()) + "\n" for each in blocks)

    def _cpu(self, cpu: int) -> Folder:
        (socket, index, core), platform = self.places[cpu], self._platform
        package = self._limits.cpus(socket)
        core_id = socket * platform.cores + index
        llc_bytes = self._limits.way_bytes * self._limits.ways
        caches = (
            (1, "Data", _L1_BYTES, _L1_WAYS, core_id, core),
            (1, "Instruction", _L1_BYTES, _L1_WAYS, core_id, core),
            (2, "Unified", platform.l2.size_bytes, platform.l2.ways, core_id, core),
            (3, "Unified", llc_bytes, platform.llc.ways, socket, package),
        )
        return {
            "online": constant(1),
            f"node{socket}": {},
            "topology": {
                "physical_package_id": constant(socket),
                "die_id": constant(0),
                "core_id": constant(index),
                **self._cpu_set("thread_siblings", "thread_siblings_list", core),
                **self._cpu_set("core_cpus", "core_cpus_list", core),
                **self._cpu_set("core_siblings", "core_siblings_list", package),
                **self._cpu_set("package_cpus", "package_cpus_list", package),
            },
            "cache": {
                f"index{number}": {
                    "level": constant(level),
                    "type": constant(kind),
                    "size": constant(f"{size_bytes // KIB}K"),
                    "ways_of_associativity": constant(ways),
                    "number_of_sets": constant(size_bytes // ways // LINE_BYTES),
                    "coherency_line_size": constant(LINE_BYTES),
                    "physical_line_partition": constant(1),
                    "id": constant(cache_id),
                    **self._cpu_set("shared_cpu_map", "shared_cpu_list", cpus),
                }
                for number, (level, kind, size_bytes, ways, cache_id, cpus) in enumerate(caches)
            },
        }

    def _cpu_set(self, as_mask: str, as_list: str, cpus: Collection[int]) -> Folder:
        mask = format_cpu_mask(cpus, self.cpu_count)
        return {as_mask: constant(mask), as_list: constant(format_cpus(cpus))}
