from collections.abc import Iterator

from ..published import sources
from ..published.experiment import Experiment, Lab
from ..published.figure import Figure
from ..published.loaded_latency import at_peak, idle


class MemorySapphireRapids(Experiment):
    """Memory latency under load on Sapphire Rapids.

    These are the two ends of the preset's curve, so they show only that the cores can reach them.
    """

    source = sources.MESS
    platform = "xeon-platinum-8480"

    def fitted(self, lab: Lab) -> Iterator[Figure]:
        yield idle(lab, self.platform, 116)
        yield from at_peak(lab, self.platform, 56, 233, 223)
