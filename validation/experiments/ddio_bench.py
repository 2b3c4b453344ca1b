from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean

from ...runs.summary_types import Summary
from ..published import sources
from ..published.experiment import Experiment, Lab, Span
from ..published.figure import Figure, Target, near, shown

_RINGS = 128, 256, 512, 1024, 2048, 4096
_HITS_BY_PACKET = {  # of writes and of reads, by ring
    256: ((100, 100, 100, 100, 100, 99.9), (100,) * 6),
    512: ((100, 99.8, 99.8, 99.6, 98.5, 92.1), (100, 99.9, 99.9, 99.7, 98.9, 92.6)),
    1024: ((100, 98.9, 98.2, 95.9, 89.0, 62.8), (100, 99.2, 98.2, 95.9, 88.6, 63.1)),
    1500: ((98.2, 98.3, 96.9, 89.3, 81.7, 39.9), (98.4, 98.4, 97.1, 89.9, 82.0, 40.3)),
}
_HITS_BY_WAYS = {3: (88.0, 87.8), 4: (97.2, 97.1), 6: (100, 100)}
_HITS_BY_CORES = {
    **{4: (99.5, 100), 6: (98.4, 99.9), 8: (91.3, 99.3), 10: (84.8, 99.0)},
    **{12: (75.6, 98.7), 14: (63.5, 98.4), 16: (53.1, 98.2), 18: (44.4, 98.2)},
}
_HITS_BY_GBPS = {19.5: (29.3, 100), 58.5: (28.2, 99.9), 87.8: (19.9, 99.6), 97.5: (12.6, 97.4)}
_OFFERED_GBPS = {256: 26.7, 512: 90.8, 1024: 99.4, 1500: 99.3}
_FORWARDED_MPPS = {512: 15.7, 1500: 7.56}  # with 512 descriptors
_WITHIN_FIVE = Target((0, 0), (0, 5), "5")
_STEADY_POOL = (
    "the real hit rate falls as the rate nears the link's, though the rings still drain; the "
    "model's pool goes on reusing the same buffers"
)


@dataclass(frozen=True)
class _SetUp:
    packet: int
    ring: int
    cores: int = 1
    ways: int = 2
    gbps: float | None = None

    def run(self, lab: Lab) -> Summary:
        rate = f"{self.gbps or _OFFERED_GBPS[self.packet]}Gbps"
        workload = {"packet": self.packet, "ring": self.ring, "rate": rate}
        keys = {f"tenants.forwarder.workload.{key}": value for key, value in workload.items()}
        # A slow rate needs longer to go round its rings several times.
        times = {"duration": "120ms", "warmup": "80ms"} if self.gbps else {}
        sizes = {"tenants.forwarder.cores": self.cores, "ddio.ways": self.ways}
        return lab.run("ddio-bench", {**keys, **times, **sizes})

    def hit_percents(self, lab: Lab) -> tuple[float, float]:
        ddio = self.run(lab)["ddio"]
        writes = (ddio["write_hits"] or 0), (ddio["write_misses"] or 0)
        reads = (ddio["read_hits"] or 0), (ddio["read_misses"] or 0)
        return 100 * writes[0] / sum(writes), 100 * reads[0] / sum(reads)


_Series = dict[str, tuple[_SetUp, tuple[float, float]]]
_ONE_CORE: _Series = {
    f"{packet} B, ring of {ring}": (_SetUp(packet, ring), (writes, reads))
    for packet, rows in _HITS_BY_PACKET.items()
    for ring, writes, reads in zip(_RINGS, *rows, strict=True)
} | {f"{n} ways": (_SetUp(1024, 4096, ways=n), hits) for n, hits in _HITS_BY_WAYS.items()}
_MANY_CORES: _Series = {
    f"{n} cores": (_SetUp(1500, 256, n), hits) for n, hits in _HITS_BY_CORES.items()
}
_RATES: _Series = {
    f"{n} Gb/s": (_SetUp(1500, 4096, 2, gbps=n), hits) for n, hits in _HITS_BY_GBPS.items()
}


def _writes(lab: Lab, name: str, series: _Series, known_miss: str = "") -> Iterator[Figure]:
    points = [
        Figure(f"write hits, {label}", set_up.hit_percents(lab)[0], shown(hits[0]), "%")
        for label, (set_up, hits) in series.items()
    ]
    yield from points
    error = fmean(abs(each.error) for each in points)
    yield Figure(f"write hits, mean error, {name}", error, _WITHIN_FIVE, "points", known_miss)


def _reads(lab: Lab, name: str, series: _Series) -> Figure:
    error = fmean(abs(set_up.hit_percents(lab)[1] - hits[1]) for set_up, hits in series.values())
    return Figure(f"read hits, mean error, {name}", error, _WITHIN_FIVE, "points")


class DdioBench(Experiment):
    """DDIO's hit rates by packet size, ring size, ways, cores and rate.

    The ways are varied with 1024 B and 4,096 descriptors, the cores with 1500 B and 256 each, and
    the rate with 1500 B and two rings of 4,096. Repeat runs on the real machine differ by up to 18
    points. The borrowed way was chosen with all the write hit rates in view.
    """

    source = sources.DDIO
    platform = "xeon-gold-6140"
    fits = (Span("nic.queue_rate", 8, 32, "GB/s"), Span("nic.packet", 10, 60, "ns"))

    def fitted(self, lab: Lab) -> Iterator[Figure]:
        for packet, measured in _FORWARDED_MPPS.items():
            rate = _SetUp(packet, 512).run(lab)["tenants"]["forwarder"]["operations_per_second"]
            yield Figure(f"forwarded, {packet} B", (rate or 0) / 1e6, near(measured), "M packets/s")

    def consulted(self, lab: Lab) -> Iterator[Figure]:
        yield from _writes(lab, "one core", _ONE_CORE)
        yield _reads(lab, "one core", _ONE_CORE)  # they follow the writes
        yield from _writes(lab, "4 to 18 cores", _MANY_CORES)
        yield from _writes(lab, "by rate", _RATES, _STEADY_POOL)

    def predicted(self, lab: Lab) -> Iterator[Figure]:
        yield _reads(lab, "4 to 18 cores", _MANY_CORES)
