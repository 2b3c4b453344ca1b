from collections.abc import Iterator
from statistics import median

from ...studies.zero_loss import zero_loss
from ..published import sources
from ..published.experiment import Experiment, Lab, Span
from ..published.figure import Figure, between, gain, unchanged

_SEEDS = 1, 2, 3
_ONE_PAUSE = (
    "a ring must hold what arrives in the longest pause, so an eighth of 512 entries keeps about "
    "an eighth of their rate; the model's ring is usable to its last entry, and a driver's is not"
)


def _kept_percents(lab: Lab, packet: int, *rings: int) -> list[float]:
    """Of the zero-loss throughput with 1,024 entries."""

    def share(ring: int, seed: int) -> float:
        keys = {"tenants.router.workload.packet": packet, "tenants.router.workload.ring": ring}
        scenario = lab.load("ring-size", keys).with_seed(seed)
        return zero_loss(scenario, progress=lambda _: lab.tick())["share"] or 0

    full, *smaller = (median(share(ring, seed) for seed in _SEEDS) for ring in (1024, *rings))
    return [100 * each / full for each in smaller]


class RingSize(Experiment):
    """Zero-loss throughput of a router with small rings, against 1,024 entries.

    A trial lasts 200 ms and its longest pause decides it, so each rate is the median of 3 seeds.
    """

    source = sources.IAT
    platform = "xeon-gold-6140"
    fits = (Span("core.pause", 4, 25, "us"),)

    def fitted(self, lab: Lab) -> Iterator[Figure]:
        yield Figure(
            "lost at 64 B, 512 entries", 100 - _kept_percents(lab, 64, 512)[0], gain(13), "%"
        )

    def predicted(self, lab: Lab) -> Iterator[Figure]:
        yield Figure(
            "kept at 64 B, 64 entries",
            _kept_percents(lab, 64, 64)[0],
            between(high=10),
            "%",
            _ONE_PAUSE,
        )
        enough, too_few = _kept_percents(lab, 1500, 256, 128)
        yield Figure("lost at 1500 B, 256 entries", 100 - enough, unchanged(2), "%")
        yield Figure("lost at 1500 B, 128 entries", 100 - too_few, between(low=2), "%")
