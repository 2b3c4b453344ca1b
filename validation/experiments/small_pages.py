from collections.abc import Iterator

from ..published import sources
from ..published.chase import chase_ns
from ..published.experiment import Experiment, Lab
from ..published.figure import Figure, between, near

# A desktop part's server sibling, its clock in GHz, and its cycles by KiB: past the first TLB's
# reach, in the LLC, and past the second's reach.
_PARTS = {
    "i9-7900X": ("xeon-gold-6140", 3.312, {512: 19, 4096: 75, 8192: 80}),
    "i7-6850K": ("xeon-e5-4660-v4", 3.6, {4096: 59, 8192: 69}),
    "5900X": ("epyc-7763", 3.693, {384: 18, 4096: 51, 12288: 60}),
    "7950X": ("epyc-9654", 4.492, {512: 14, 4096: 51, 12288: 58}),
}
_MERGES_PAGES = "Zen's TLBs merge neighbouring pages, which the model's do not"


def _steps(lab: Lab, part: str) -> Iterator[Figure]:
    preset, clock_ghz, points = _PARTS[part]
    platform = {"preset": preset, "clock": f"{clock_ghz}GHz"}
    for size_kib, measured in points.items():
        cycles = chase_ns(lab, platform, size_kib, "4K") * clock_ghz
        learnt = _MERGES_PAGES if preset.startswith("epyc") else ""
        yield Figure(f"{part}, {size_kib} KiB", cycles, near(measured), "cycles", learnt)


class SmallPages(Experiment):
    """A pointer chase on 4 KiB pages, as it outgrows each TLB.

    The parts are desktop siblings of the presets. The cost of a TLB miss was read off the first.
    """

    source = sources.INSTLATX64
    platform = "four presets"
    quick = True

    def consulted(self, lab: Lab) -> Iterator[Figure]:
        return _steps(lab, "i9-7900X")

    def predicted(self, lab: Lab) -> Iterator[Figure]:
        for part in list(_PARTS)[1:]:
            yield from _steps(lab, part)
        small, giant = (chase_ns(lab, {"preset": "xeon-gold-6140"}, 2**22, p) for p in ("4K", "1G"))
        yield Figure("4 GiB on 4K pages, over 1G", small / giant, between(low=1), "times")
