from collections.abc import Iterator

from ...models._native import REPLACEMENT_RULES
from ..published import sources
from ..published.experiment import Choice, Experiment, Lab
from ..published.figure import Figure, between, within


def _miss_percents(lab: Lab, lower: str, upper: str) -> list[float]:
    summary = lab.run("overlap", {"tenants.lower.mask": lower, "tenants.upper.mask": upper})
    return [100 * each["llc_miss_ratio"] for each in summary["tenants"].values()]


class Overlap(Experiment):
    """Two tenants of 10 MiB in shared, overlapping and private ways.

    The thesis's "2 MB pages" are taken to be transparent ones.
    """

    source = sources.THESIS
    platform = "xeon-silver-4314"
    quick = True
    fits = (Choice("llc.replacement", tuple(REPLACEMENT_RULES)),)

    def fitted(self, lab: Lab) -> Iterator[Figure]:
        lower, upper = _miss_percents(lab, "0x03f", "0x3f0")
        yield Figure("misses in 0x03F", lower, within(3, of=13.3), "%")
        yield Figure("misses in 0x3F0", upper, within(3, of=3.9), "%")

    def predicted(self, lab: Lab) -> Iterator[Figure]:
        twelve, ten, private = (
            sum(_miss_percents(lab, *masks)) / 2
            for masks in (("0xfff", "0xfff"), ("0x3ff", "0x3ff"), ("0x01f", "0x3e0"))
        )
        yield Figure("misses sharing 10 ways, less 12", ten - twelve, between(low=0), "points")
        yield Figure("in 5 each, less sharing 10", private - ten, between(low=0), "points")
