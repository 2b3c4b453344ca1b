from collections.abc import Iterator

from ..published import sources
from ..published.experiment import Experiment, Lab
from ..published.figure import Figure, between, within
from ..published.lone_tenant import VANISHED_MISS_RATIO, buffer_alone, knee


def _crowding(lab: Lab, pages: str) -> Iterator[Figure]:
    measure, many = buffer_alone(lab, pages), between(low=10 * 100 * VANISHED_MISS_RATIO)
    for ways in 3, 4:
        percent = 100 * measure(ways, 100)["llc_miss_ratio"]
        yield Figure(f"misses in {ways} ways, {pages}", percent, many, "%")
    held, most = (
        each(3, 100)["llc_occupancy_bytes"] for each in (measure, buffer_alone(lab, "1G"))
    )
    yield Figure(f"held in 3 ways, {pages} against 1G", 100 * held / most, between(high=100), "%")


class PageSize(Experiment):
    """A buffer of 6 MiB in few ways, by page size.

    Misses have vanished below 0.1 %, and "orders of magnitude more" is ten times that. The mapping
    is not aligned, so its two ends stay on 4 KiB pages. The slice hash is Skylake's.
    """

    source = sources.THESIS
    platform = "xeon-silver-4314"
    quick = True

    def consulted(self, lab: Lab) -> Iterator[Figure]:
        yield Figure(
            "misses vanish on THP", knee(buffer_alone(lab, "thp")), within(1, of=6, up_to=7), "ways"
        )
        yield from _crowding(lab, "thp")

    def predicted(self, lab: Lab) -> Iterator[Figure]:
        giant = buffer_alone(lab, "1G")
        yield Figure("misses vanish on 1G pages", knee(giant), within(1, of=3, up_to=4), "ways")
        yield from _crowding(lab, "4K")
