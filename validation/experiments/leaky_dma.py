from collections.abc import Iterator
from dataclasses import replace

from ...runs.summary_types import Summary
from ..published import sources
from ..published.experiment import Experiment, Lab, Span
from ..published.figure import Figure, gain, percent_more, unchanged, within

_POLICIES = "static", "iat"
_WRITE_MISSES_BY_PACKET = {256: (0, 0), 512: (18, 0), 1024: (56, 41), 1500: (68, 54)}
_GB_PER_SECOND_BY_PACKET = {512: (1.9, 0.6), 1024: (5.0, 4.2), 1500: (6.4, 5.6)}
_FEW_STAY = (
    "in the model a share of the switch's buffers ends in its own ways, where DDIO's width cannot "
    "help them; so at 512 B six ways leak almost as much as two, where the real leak ends"
)
_NO_OTHER_MISSES = (
    "write misses fall about as much as was measured, or less, yet that saves a larger share of "
    "traffic and time; the real machine may have other misses, which the scenario lacks"
)
_SLOW_ONSET = "the model's leak grows too slowly with packet size; the cause was not found"


def _runs(lab: Lab, packet: int) -> list[Summary]:
    sizes = {f"tenants.echo-{each}.workload.packet": packet for each in "ab"}
    return [lab.run("leaky-dma", sizes, policy) for policy in _POLICIES]


def _write_misses(lab: Lab, packet: int, known_miss: str = "") -> Iterator[Figure]:
    measured = _WRITE_MISSES_BY_PACKET[packet]
    for policy, summary, wanted in zip(_POLICIES, _runs(lab, packet), measured, strict=True):
        percent = 100 * summary["ddio"]["write_miss_ratio"]
        target = within(8, of=wanted)
        yield Figure(f"write misses, {packet} B, {policy}", percent, target, "%", known_miss)


class LeakyDma(Experiment):
    """A switch and two tenants at line rate, with and without IAT.

    The values are read off the paper's charts. Its counts suggest that less than line rate was
    delivered, so memory traffic is compared as a ratio. The send ring is Open vSwitch's
    default, which was preferred to DPDK's with these miss ratios in view.
    """

    source = sources.IAT
    platform = "xeon-gold-6140"
    fits = (Span("ddio.kept", 0.04, 1),)

    def fitted(self, lab: Lab) -> Iterator[Figure]:
        return _write_misses(lab, 1500)

    def consulted(self, lab: Lab) -> Iterator[Figure]:
        yield from _write_misses(lab, 512, _FEW_STAY)
        yield from _write_misses(lab, 1024, _SLOW_ONSET)

    def predicted(self, lab: Lab) -> Iterator[Figure]:
        for figure in _write_misses(lab, 256):
            yield replace(figure, target=unchanged(3))
        for packet, (before, after) in _GB_PER_SECOND_BY_PACKET.items():
            static, iat = (each["memory_bytes_per_second"] for each in _runs(lab, packet))
            name, measured = f"memory traffic under IAT, {packet} B", percent_more(after, before)
            cause = _FEW_STAY if packet == 512 else _NO_OTHER_MISSES
            yield Figure(name, percent_more(iat, static), gain(round(measured)), "% more", cause)
        static, iat = (each["tenants"]["switch"]["ipc"] for each in _runs(lab, 1500))
        name = "the switch's IPC under IAT, 1500 B"
        yield Figure(name, percent_more(iat, static), gain(5), "% more", _NO_OTHER_MISSES)
