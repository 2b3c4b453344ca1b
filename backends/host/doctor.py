"""Each layer that the host backend needs, and what to do where one is missing. It only reads."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Literal

from ...models import Need
from ...models.parsing.units import GIB, MIB, format_size
from .capabilities import Survey
from .ddio import IIO_LLC_WAYS
from .linux.memory import pool_file
from .linux.resctrl import is_waylabs
from .restore.journal import journal_file
from .run_warnings import machine_warnings, rival_tools


@dataclass(frozen=True)
class Finding:
    layer: str
    status: Literal["ok", "missing", "warning"]
    detail: str  # what was found, or what is wrong and its remedy


def examine(survey: Survey) -> list[Finding]:
    resctrl = (
        f"{survey.resctrl.folder}, with {', '.join(survey.features.mask_resources) or 'no L3'}"
    )
    return [
        Finding("machine", "ok", _machine(survey)),
        _finding("resctrl", survey.resctrl_obstacle, resctrl),
        *(
            _finding(str(need), obstacle, "" if obstacle else _detail(survey, need))
            for need, obstacle in survey.obstacles.items()
            if need not in (Need.CPUS, Need.PAUSES, Need.ADMISSION)
        ),
        _finding("containers", None if find_spec("docker") else "pip install docker", ""),
        _huge_pages(survey),
        *(Finding(layer, "warning", detail) for layer, detail in _warnings(survey)),
    ]


def _finding(layer: str, obstacle: str | None, detail: str) -> Finding:
    return Finding(layer, "missing" if obstacle else "ok", obstacle or detail)


def _machine(survey: Survey) -> str:
    topology = survey.topology
    cores = " + ".join(str(len(domain.cores)) for domain in topology.domains)
    caches = (f"L{n} {format_size(cache.size_bytes)}" for n, cache in topology.caches.items())
    generation = f" ({topology.generation})" if topology.generation else ""
    return f"{topology.name}{generation}; {cores} cores; {', '.join(caches)} in {survey.ways} ways"


def _detail(survey: Survey, need: Need) -> str:
    features = survey.features
    match need:
        case Need.MASKS:
            return f"{survey.ways} ways; {survey.free_classes} of {features.classes} classes free"
        case Need.OCCUPANCY:
            return f"{features.monitors} monitoring ids"
        case Need.MEMORY_COUNTERS if survey.free_counters is not None:
            return f"{survey.free_counters} counters free; each tenant and each class takes one"
        case Need.DDIO_MASK if features.has_io_alloc:
            return f"io_alloc, which is {'on' if features.io_alloc else 'off'}"
        case Need.DDIO_MASK:
            cpus = (domain.cpus[0] for domain in survey.topology.domains)
            return ", ".join(f"{survey.kernel.read_msr(cpu, IIO_LLC_WAYS):#x}" for cpu in cpus)
    return ""


def _huge_pages(survey: Survey) -> Finding:
    read = survey.kernel.read_if_there
    free = {size: int(read(pool_file(size, "free_hugepages")) or 0) for size in (2 * MIB, GIB)}
    pools = ", ".join(f"{count} free of {format_size(size)}" for size, count in free.items())
    switch = "/sys/kernel/mm/transparent_hugepage/enabled"
    if "[never]" in (read(switch) or "[never]"):
        return Finding("huge pages", "missing", f"{pools}; for `thp`, write madvise to {switch}")
    return Finding("huge pages", "ok", f"transparent ones; {pools}")


def _warnings(survey: Survey) -> Iterator[tuple[str, str]]:
    if others := [group for group in survey.others if not is_waylabs(group)]:
        yield "classes", f"others hold {', '.join(others)}; their masks can overlap your tenants'"
    journal = journal_file(survey.kernel)
    if os.access(journal, os.F_OK) and journal.stat().st_size:
        yield "journal", "a run is going on, or was killed; in that case run `waylab restore`"
    elif ours := [group for group in survey.others if is_waylabs(group)]:
        yield "classes", f"{', '.join(ours)} are in no journal; if no waylab is running, rmdir them"
    for warning in machine_warnings(survey):
        yield "machine", warning
    for rival in rival_tools(survey.kernel):
        yield "other tools", rival
