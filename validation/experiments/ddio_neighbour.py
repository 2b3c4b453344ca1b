from collections.abc import Iterator

from ..published import sources
from ..published.experiment import Experiment, Lab
from ..published.figure import Figure, between, near

_FITS_L2 = (
    "the model's forwarder keeps all of its own state in L2, so it has no lines in its own ways "
    "to lose; the real one's evidently spills"
)


class DdioNeighbour(Experiment):
    """A forwarder's LLC misses as a neighbour moves over the ways.

    The neighbour streams through 64 MiB. The target is sign and order, against the forwarder with
    its neighbour in 0x030; the paper has about 6 times as many in 0x0C0, and 10 times in 0x003.
    """

    source = sources.DDIO
    platform = "xeon-gold-6140"
    quick = True

    def predicted(self, lab: Lab) -> Iterator[Figure]:
        def misses(mask: str) -> float:
            summary = lab.run("ddio-neighbour", {"tenants.neighbour.mask": mask})
            return float(summary["tenants"]["forwarder"]["llc_misses"])

        apart, own, lowest = misses("0x030"), misses("0x0c0"), misses("0x003")
        risen = between(low=1.15)  # past what counts as no change
        yield Figure("neighbour in 0x00C", misses("0x00c") / apart, near(1), "times")
        yield Figure("in the forwarder's own 0x0C0", own / apart, risen, "times", _FITS_L2)
        yield Figure("in the two lowest ways, 0x003", lowest / apart, risen, "times")
        yield Figure("in 0x003, against 0x0C0", lowest / own, risen, "times")
