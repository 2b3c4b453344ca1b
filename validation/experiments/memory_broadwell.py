from collections.abc import Iterator

from ..published import sources
from ..published.experiment import Experiment, Lab
from ..published.figure import Figure
from ..published.loaded_latency import PREFETCH_DEPTH, at_peak, at_rate, idle

_CORES = 14


class MemoryBroadwell(Experiment):
    """Memory latency under load on Broadwell.

    The preset's curve is drawn through some of the measured points. The others lie between those.
    They were measured on an E5-2680 v4, so only its 14 cores are used.
    """

    source = sources.MLC
    platform = "xeon-e5-4660-v4"
    fits = PREFETCH_DEPTH

    def fitted(self, lab: Lab) -> Iterator[Figure]:
        yield idle(lab, self.platform, 74)
        yield from at_peak(lab, self.platform, _CORES, 72, 204)

    def consulted(self, lab: Lab) -> Iterator[Figure]:
        for gb_per_second, latency_ns in (5.1, 77.6), (24.8, 87.6):
            yield at_rate(lab, self.platform, _CORES, gb_per_second, latency_ns)
