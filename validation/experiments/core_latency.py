from collections.abc import Iterator

from ..published import sources
from ..published.experiment import Experiment, Lab
from ..published.figure import Figure, between, near, percent_more
from ..published.lone_tenant import UNHURT

_CHASE = {"tenants.load.cores": 1, "tenants.load.workload.instructions": 100_000}
_TEN_CORES = {"tenants.load.cores": 10, "tenants.load.workload.instructions": 147}  # 20 GB/s


class CoreLatency(Experiment):
    """Unloaded latencies on Skylake, and the least that MBA lets through.

    The preset's latencies and MBA delay were chosen from these, so they check only the arithmetic.
    """

    source = sources.COMMON
    platform = "xeon-gold-6140"

    def consulted(self, lab: Lab) -> Iterator[Figure]:
        for level, size, target in ("L2", "128KiB", near(14)), ("LLC", "4MiB", between(55, 80)):
            summary = lab.run("memory-latency", {**_CHASE, "tenants.chase.workload.size": size})
            chase = summary["tenants"]["chase"]
            yield Figure(f"{level} hit", chase["cycles"] / chase["accesses"], target, "cycles")
        free, limited = (
            lab.run("memory-latency", {**_TEN_CORES, "tenants.load.bandwidth": limit})
            for limit in ("100%", "10%")
        )
        lost = -percent_more(*(each["tenants"]["load"]["ipc"] for each in (limited, free)))
        yield Figure("IPC lost at 10 %, ten cores at 20 GB/s", lost, UNHURT, "%")
