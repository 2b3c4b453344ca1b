"""The machine's CPU model, cores and caches."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

from ....models import InputError
from ....models.parsing.units import parse_size
from .kernel import Kernel

_CPUS = "/sys/devices/system/cpu"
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
}
_FIRST_CASCADE_LAKE_STEPPING = 5


def parse_cpus(text: str) -> list[int]:
    """The kernel's form: `0-3,8`."""
    spans = (part.split("-") for part in text.strip().split(",") if part)
    return [cpu for span in spans for cpu in range(int(span[0]), int(span[-1]) + 1)]


def format_cpus(cpus: Iterable[int]) -> str:
    runs = groupby(enumerate(sorted(cpus)), key=lambda entry: entry[1] - entry[0])
    spans = ([cpu for _, cpu in run] for _, run in runs)
    return ",".join(f"{span[0]}-{span[-1]}" if span[1:] else str(span[0]) for span in spans)


@dataclass(frozen=True)
class CacheLevel:
    size_bytes: int
    ways: int


@dataclass(frozen=True)
class Domain:
    """The cores that share one L3, which waylab calls a socket."""

    cache_id: int  # as resctrl names it; ids can have gaps
    cores: tuple[tuple[int, ...], ...]

    @property
    def cpus(self) -> list[int]:
        return sorted(cpu for core in self.cores for cpu in core)


@dataclass(frozen=True, kw_only=True)
class Topology:
    name: str
    intel: bool
    generation: str | None  # None unless it is a Xeon that waylab knows
    flags: frozenset[str]
    clock_hz: float | None
    caches: dict[int, CacheLevel]  # those that hold data, by level
    domains: tuple[Domain, ...]

    @property
    def is_model_0x55(self) -> bool:
        return self.generation in ("Skylake", "Cascade Lake")


def discover_topology(kernel: Kernel) -> Topology:
    lines = kernel.read("/proc/cpuinfo").split("\n\n")[0].splitlines()
    about = {key.strip(): value.strip() for key, _, value in (e.partition(":") for e in lines)}
    intel = about.get("vendor_id") == "GenuineIntel"
    online = parse_cpus(kernel.read(f"{_CPUS}/online"))
    cores: dict[int, set[tuple[int, ...]]] = {}
    for cpu in online:
        folders = _cache_folders(kernel, cpu)
        siblings = parse_cpus(kernel.read(f"{_CPUS}/cpu{cpu}/topology/thread_siblings_list"))
        cache_id = int(kernel.read_if_there(f"{folders[max(folders)]}/id") or 0)
        cores.setdefault(cache_id, set()).add(tuple(each for each in siblings if each in online))
    return Topology(
        name=about.get("model name", "an unnamed CPU"),
        intel=intel,
        generation=_generation(about) if intel and about.get("cpu family") == "6" else None,
        flags=frozenset(about.get("flags", "").split()),
        clock_hz=_clock_hz(kernel, about),
        caches={
            level: CacheLevel(
                parse_size(kernel.read_if_there(f"{folder}/size") or 0),
                int(kernel.read_if_there(f"{folder}/ways_of_associativity") or 0),
            )
            for level, folder in _cache_folders(kernel, online[0]).items()
        },
        domains=tuple(Domain(each, tuple(sorted(cores[each]))) for each in sorted(cores)),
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


def _generation(about: dict[str, str]) -> str | None:
    name, stepping = _GENERATIONS.get(int(about["model"])), about.get("stepping", "")
    later = stepping.isdigit() and int(stepping) >= _FIRST_CASCADE_LAKE_STEPPING
    return "Cascade Lake" if name == "Skylake" and later else name


def _clock_hz(kernel: Kernel, about: dict[str, str]) -> float | None:
    if kilohertz := kernel.read_if_there(f"{_CPUS}/cpu0/cpufreq/base_frequency"):
        return int(kilohertz) * 1e3
    if named := re.search(r"@ ([\d.]+)GHz", about.get("model name", "")):
        return float(named[1]) * 1e9
    return round(float(about["cpu MHz"]), -2) * 1e6 if "cpu MHz" in about else None
