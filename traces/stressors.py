"""Stand-ins for stress-ng's stressors."""

from ..models.allocation import Stress
from ..models.parsing.units import LINE_BYTES, MIB
from ..models.platform import Platform
from ..models.tenant import PageSize
from .workload import StreamWorkload, Workload
from .workloads.mix import Mix
from .workloads.patterns import Random, Sequential
from .workloads.programs import NonTemporal

NOT_MODELLED: tuple[Stress, ...] = ("system-call",)
"""Contention for the kernel's locks is outside a cache model."""
MEMORY_STRESSORS: dict[Stress, StreamWorkload] = {
    "memory-read": Sequential(size=500 * MIB),
    "memory-write": NonTemporal(size=256 * MIB),
}


def stressor_workload(kind: Stress, platform: Platform) -> tuple[Workload, PageSize] | None:
    """None if nothing runs. The buffers are as large as stress-ng makes them."""
    llc = platform.llc
    llc_bytes = llc.slices * llc.sets * llc.ways * LINE_BYTES
    match kind:
        case "llc":
            return Random(size=llc_bytes, writes=1, instructions=20, parallel=4), "4K"
        case "memory-read" | "memory-write":
            return MEMORY_STRESSORS[kind], "4K"
        case "prefetch":
            arrays = [{"kind": "sequential", "size": 4 * llc_bytes, "writes": w} for w in (0, 0, 1)]
            return Mix.model_validate({"parts": [{"workload": each} for each in arrays]}), "thp"
    return None
