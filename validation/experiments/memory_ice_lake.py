from collections.abc import Iterator

from ..published import sources
from ..published.experiment import Experiment, Lab
from ..published.figure import Figure
from ..published.loaded_latency import PREFETCH_DEPTH, at_peak, at_rate, idle

_CORES = 36


class MemoryIceLake(Experiment):
    """Memory latency under load on Ice Lake.

    The preset's curve is drawn through some of the measured points. The others lie between those.
    """

    source = sources.MLC
    platform = "xeon-platinum-8360y"
    fits = PREFETCH_DEPTH

    def fitted(self, lab: Lab) -> Iterator[Figure]:
        yield idle(lab, self.platform, 89)
        yield from at_peak(lab, self.platform, _CORES, 176, 264)

    def consulted(self, lab: Lab) -> Iterator[Figure]:
        for gb_per_second, latency_ns in (20.6, 95.6), (61.7, 102.1):
            yield at_rate(lab, self.platform, _CORES, gb_per_second, latency_ns)
