from collections.abc import Iterator

from ..published import sources
from ..published.experiment import Experiment, Lab
from ..published.figure import Figure
from ..published.loaded_latency import PREFETCH_DEPTH, at_peak, at_rate, idle

_CORES = 18


class MemorySkylake(Experiment):
    """Memory latency under load on Skylake.

    The preset's curve is drawn through some of the measured points. The others lie between those.
    """

    source = sources.MLC
    platform = "xeon-gold-6140"
    fits = PREFETCH_DEPTH

    def fitted(self, lab: Lab) -> Iterator[Figure]:
        yield idle(lab, self.platform, 90)
        yield from at_peak(lab, self.platform, _CORES, 105, 166)

    def consulted(self, lab: Lab) -> Iterator[Figure]:
        for gb_per_second, latency_ns in (13.2, 96.2), (39.7, 105.6):
            yield at_rate(lab, self.platform, _CORES, gb_per_second, latency_ns)
