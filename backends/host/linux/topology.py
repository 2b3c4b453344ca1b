"""The machine's CPU model, cores and caches."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from ....models import InputError
from ....models.parsing.cpu_list import parse_cpus
from ....models.parsing.units import parse_size
from ....models.platform import Vendor
from .kernel import Kernel

_CPUS = "/sys/devices/system/cpu"
_NODES = "/sys/devices/system/node"
_GENERATIONS = {
    0x3F: "Haswell",
    0x4F: "Broadwell",
    0x56: "Broadwell",
    0x55: "Skylake",
    0x6A: "Ice Lake",
    0x6C: "Ice Lake",
    0x8F: "Sapphire Rapids",
    0xCF: "Emerald Rapids",
    0xAD: "Granite Rapids",
    0xAE: "Granite Rapids",
    0xAF: "Sierra Forest",
    0xDD: "Clearwater Forest",
}
_ZEN_MODELS: dict[str, dict[str, Collection[int]]] = {  # by family, and the model's high digit
    "23": {"Zen 2": range(3, 16)},
    "25": {"Zen 3": (0, 2, 4, 5), "Zen 4": range(16)},
    "26": {"Zen 5": (0, 1, 2, 4, 6, 7)},
}
_FIRST_CASCADE_LAKE_STEPPING = 5


@dataclass(frozen=True)
class CacheLevel:
    size_bytes: int
    ways: int


@dataclass(frozen=True)
class Domain:
    """The cores that share one L3, which waylab calls a socket."""

    cache_id: int  # as resctrl names it; ids can have gaps
    cores: tuple[tuple[int, ...], ...]  # node by node
    node_starts: tuple[int, ...] = ()  # the first CPU of each NUMA node that lies within it

    @property
    def cpus(self) -> list[int]:
        return sorted(cpu for core in self.cores for cpu in core)


@dataclass(frozen=True, kw_only=True)
class Topology:
    name: str
    vendor: Vendor
    generation: str | None  # None unless waylab knows it
    flags: frozenset[str]
    clock_hz: float | None
    caches: dict[int, CacheLevel]  # those that hold data, by level
    domains: tuple[Domain, ...]
    packages: int

    @property
    def nodes(self) -> int:
        """NUMA nodes that one L3 is split into: more than 1 under sub-NUMA clustering."""
        return max(len(self.domains[0].node_starts), 1)

    @property
    def is_model_0x55(self) -> bool:
        return self.generation in ("Skylake", "Cascade Lake")

    @property
    def l3s_per_package(self) -> int:
        has_complexes = self.vendor != "intel" and not len(self.domains) % self.packages
        return len(self.domains) // self.packages if has_complexes else 1

    @property
    def cores_by_package(self) -> list[list[tuple[int, ...]]]:
        firsts = range(0, len(self.domains), l3s := self.l3s_per_package)
        return [[c for each in self.domains[n : n + l3s] for c in each.cores] for n in firsts]


def online_cpus(kernel: Kernel) -> list[int]:
    return parse_cpus(kernel.read(f"{_CPUS}/online"))


def discover_topology(kernel: Kernel) -> Topology:
    lines = kernel.read("/proc/cpuinfo").split("\n\n")[0].splitlines()
    about = {key.strip(): value.strip() for key, _, value in (e.partition(":") for e in lines)}
    online, nodes = online_cpus(kernel), _cpus_by_node(kernel)
    cores: dict[int, set[tuple[int, ...]]] = {}
    for cpu in online:
        folders = _cache_folders(kernel, cpu)
        siblings = parse_cpus(kernel.read(f"{_CPUS}/cpu{cpu}/topology/thread_siblings_list"))
        cache_id = int(kernel.read_if_there(f"{folders[max(folders)]}/id") or 0)
        cores.setdefault(cache_id, set()).add(tuple(each for each in siblings if each in online))
    return Topology(
        name=about.get("model name", "an unnamed CPU"),
        vendor=_vendor(about),
        generation=_generation(about),
        flags=frozenset(about.get("flags", "").split()),
        clock_hz=_clock_hz(kernel, about),
        caches={
            level: CacheLevel(
                parse_size(kernel.read_if_there(f"{folder}/size") or 0),
                int(kernel.read_if_there(f"{folder}/ways_of_associativity") or 0),
            )
            for level, folder in _cache_folders(kernel, online[0]).items()
        },
        domains=tuple(_domain(each, cores[each], nodes) for each in sorted(cores)),
        packages=len(
            {kernel.read_if_there(f"{_CPUS}/cpu{n}/topology/physical_package_id") for n in online}
        ),
    )


def _cache_folders(kernel: Kernel, cpu: int) -> dict[int, str]:
    parent = f"{_CPUS}/cpu{cpu}/cache"
    folders = [f"{parent}/{name}" for name in kernel.names(parent) if name.startswith("index")]
    if not folders:
        raise InputError(f"the kernel does not describe this machine's caches in {parent}")
    return {
        int(kernel.read(f"{folder}/level")): folder
        for folder in sorted(folders)
        if kernel.read(f"{folder}/type").strip() != "Instruction"
    }


def _vendor(about: dict[str, str]) -> Vendor:
    """Arm names no vendor. Hygon's are AMD's designs, and other x86 CPUs follow Intel's."""
    if "vendor_id" not in about:
        return "arm"
    return "amd" if about["vendor_id"] in ("AuthenticAMD", "HygonGenuine") else "intel"


def _generation(about: dict[str, str]) -> str | None:
    maker, family = about.get("vendor_id"), about.get("cpu family")
    if maker == "AuthenticAMD":
        spans = _ZEN_MODELS.get(family or "", {}).items()
        return next((n for n, nibbles in spans if int(about["model"]) >> 4 in nibbles), None)
    if (maker, family) != ("GenuineIntel", "6"):
        return None
    name, stepping = _GENERATIONS.get(int(about["model"])), about.get("stepping", "")
    later = stepping.isdigit() and int(stepping) >= _FIRST_CASCADE_LAKE_STEPPING
    return "Cascade Lake" if name == "Skylake" and later else name


def _cpus_by_node(kernel: Kernel) -> list[set[int]]:
    names = (name for name in kernel.names(_NODES) if re.fullmatch(r"node\d+", name))
    return [{*parse_cpus(kernel.read_if_there(f"{_NODES}/{n}/cpulist") or "")} for n in names]


def _domain(cache_id: int, cores: set[tuple[int, ...]], nodes: list[set[int]]) -> Domain:
    """Firmware may number the CPUs of an L3's nodes in turn."""
    cpus = {cpu for core in cores for cpu in core}
    start_of = {cpu: min(node) for node in nodes if node <= cpus for cpu in node}
    in_order = sorted(cores, key=lambda core: (start_of.get(core[0], 0), core))
    return Domain(cache_id, tuple(in_order), tuple(sorted({*start_of.values()})))


def _clock_hz(kernel: Kernel, about: dict[str, str]) -> float | None:
    if kilohertz := kernel.read_if_there(f"{_CPUS}/cpu0/cpufreq/base_frequency"):
        return int(kilohertz) * 1e3
    if named := re.search(r"@ ([\d.]+)GHz", about.get("model name", "")):
        return float(named[1]) * 1e9
    return round(float(about["cpu MHz"]), -2) * 1e6 if "cpu MHz" in about else None
