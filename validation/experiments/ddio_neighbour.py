from collections.abc import Iterator

from ...runs.summary import figure_of
from ..published import sources
from ..published.experiment import Experiment, Lab
from ..published.figure import Figure, between, unchanged

_FITS_L2 = (
    "the model's forwarder keeps all of its own state in L2, so it has no lines in its own ways "
    "to lose; the real one's evidently spills"
)
_RISEN = between(low=1.15)  # past what counts as no change


def _misses(lab: Lab, mask: str) -> float:
    runs = (lab.run("ddio-neighbour", {"tenants.neighbour.mask": m}) for m in (mask, "0x030"))
    moved, apart = (figure_of(each, "forwarder", "llc_misses") for each in runs)
    return moved / apart


class DdioNeighbour(Experiment):
    """A forwarder's LLC misses as a neighbour moves over the ways.

    The neighbour streams through 64 MiB. The target is sign and order, against the forwarder with
    its neighbour in 0x030; the paper has about 6 times as many in 0x0C0, and 10 times in 0x003.
    """

    source = sources.DDIO
    platform = "xeon-gold-6140"
    quick = True

    def consulted(self, lab: Lab) -> Iterator[Figure]:
        yield Figure("in the two lowest ways, 0x003", _misses(lab, "0x003"), _RISEN, "times")

    def predicted(self, lab: Lab) -> Iterator[Figure]:
        yield Figure("neighbour in 0x00C", _misses(lab, "0x00c"), unchanged(0.15, at=1), "times")
        own = _misses(lab, "0x0c0")
        yield Figure("in the forwarder's own 0x0C0", own, _RISEN, "times", _FITS_L2)
