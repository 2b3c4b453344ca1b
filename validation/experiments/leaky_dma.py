from collections.abc import Iterator

from ...runs.summary import Summary
from ..published import sources
from ..published.experiment import Experiment, Lab, Span
from ..published.figure import Figure, gain, near, percent_more, within

_POLICIES = "static", "iat"
_WRITE_MISSES_BY_PACKET = {256: (0, 0), 512: (18, 0), 1024: (56, 41), 1500: (68, 54)}
_GB_PER_SECOND_BY_PACKET = {512: (1.9, 0.6), 1024: (5.0, 4.2), 1500: (6.4, 5.6)}
_LEAKS_LATE = (
    "the real switch starts to leak at smaller packets, as if it cycled through about twice the "
    "buffers that are assumed here; the paper does not give their number"
)


def _runs(lab: Lab, packet: int) -> list[Summary]:
    sizes = {f"tenants.echo-{each}.workload.packet": packet for each in "ab"}
    return [lab.run("leaky-dma", sizes, policy) for policy in _POLICIES]


def _write_misses(lab: Lab, packet: int, known_miss: str = "") -> Iterator[Figure]:
    measured = _WRITE_MISSES_BY_PACKET[packet]
    for policy, summary, wanted in zip(_POLICIES, _runs(lab, packet), measured, strict=True):
        percent = 100 * summary["ddio"]["write_miss_ratio"]
        target = near(wanted) if wanted else within(3, of=0)
        yield Figure(f"write misses, {packet} B, {policy}", percent, target, "%", known_miss)


class LeakyDma(Experiment):
    """A switch and two tenants at line rate, with and without IAT.

    The values are read off the paper's charts. Its counts suggest that less than line rate was
    delivered, so memory traffic is compared as a ratio. Pools are as Open vSwitch has them.
    """

    source = sources.IAT
    platform = "xeon-gold-6140"
    fits = (Span("ddio.kept", 0.04, 1),)

    def fitted(self, lab: Lab) -> Iterator[Figure]:
        return _write_misses(lab, 1500)

    def predicted(self, lab: Lab) -> Iterator[Figure]:
        yield from _write_misses(lab, 256)
        for packet in 512, 1024:
            yield from _write_misses(lab, packet, _LEAKS_LATE)
        for packet, (before, after) in _GB_PER_SECOND_BY_PACKET.items():
            static, iat = (each["memory_bytes_per_second"] for each in _runs(lab, packet))
            name, measured = f"memory traffic under IAT, {packet} B", percent_more(after, before)
            yield Figure(
                name, percent_more(iat, static), gain(round(measured)), "% more", _LEAKS_LATE
            )
        static, iat = (each["tenants"]["switch"]["ipc"] for each in _runs(lab, 1500))
        yield Figure(
            "the switch's IPC under IAT, 1500 B", percent_more(iat, static), gain(5), "% more"
        )
