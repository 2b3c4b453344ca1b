from collections.abc import Iterator
from statistics import fmean

from ..published import sources
from ..published.experiment import Choice, Experiment, Lab, Overrides, Span
from ..published.figure import Figure, Target, near, shown, within

_RINGS = 128, 256, 512, 1024, 2048, 4096
_WRITE_HITS_BY_PACKET = {
    256: (100, 100, 100, 100, 100, 99.9),
    512: (100, 99.8, 99.8, 99.6, 98.5, 92.1),
    1024: (100, 98.9, 98.2, 95.9, 89.0, 62.8),
    1500: (98.2, 98.3, 96.9, 89.3, 81.7, 39.9),
}
_OFFERED_GBPS = {256: 26.7, 512: 90.8, 1024: 99.4, 1500: 99.3}
_FORWARDED_MPPS = {512: 15.7, 1024: 10.35, 1500: 7.56}  # with 512 descriptors
_WRITE_HITS_BY_WAYS = {3: 88.0, 4: 97.2, 6: 100}
_DRAINED_WRITE_HITS_BY_GBPS = {9.75: 29.7, 58.5: 28.2}
_FITTED_PACKET = 1500


def _set_up(packet: int, ring: int, gbps: float | None = None, cores: int = 1) -> Overrides:
    workload = {"packet": packet, "ring": ring, "rate": f"{gbps or _OFFERED_GBPS[packet]}Gbps"}
    keys = {f"tenants.forwarder.workload.{key}": value for key, value in workload.items()}
    return keys | {"tenants.forwarder.cores": cores}


def _hit_percent(lab: Lab, set_up: Overrides, access: str = "write") -> float:
    ddio = lab.run("ddio-bench", set_up)["ddio"]
    hits, misses = ddio[f"{access}_hits"], ddio[f"{access}_misses"]
    return float(100 * hits / (hits + misses))


def _writes(lab: Lab, name: str, set_up: Overrides, measured: float) -> Figure:
    return Figure(f"write hits, {name}", _hit_percent(lab, set_up), shown(measured), "%")


def _by_ring(lab: Lab, packet: int) -> Iterator[Figure]:
    for ring, measured in zip(_RINGS, _WRITE_HITS_BY_PACKET[packet], strict=True):
        yield _writes(lab, f"{packet} B, ring of {ring}", _set_up(packet, ring), measured)


def _with_mean(points: list[Figure]) -> list[Figure]:
    error = fmean(abs(each.error) for each in points)
    target = Target((0, 0), (0, 5), "5")
    return [*points, Figure(f"mean error of those {len(points)}", error, target, "points")]


def _forwarded(lab: Lab, packet: int) -> Figure:
    forwarder = lab.run("ddio-bench", _set_up(packet, 512))["tenants"]["forwarder"]
    rate = forwarder["operations_per_second"] / 1e6
    return Figure(f"forwarded, {packet} B", rate, near(_FORWARDED_MPPS[packet]), "M packets/s")


class DdioBench(Experiment):
    """DDIO's hit rates by packet size, ring size and ways.

    One core and two ways unless stated. Repeat runs on the real machine differ by up to 18 points.
    """

    source = sources.DDIO
    platform = "xeon-gold-6140"
    quick = True
    fits = (
        Choice("ddio.bimodal", ("true", "false")),
        Span("nic.queue_rate", 8, 32, "GB/s"),
        Span("nic.packet", 10, 60, "ns"),
    )

    def fitted(self, lab: Lab) -> Iterator[Figure]:
        yield from _with_mean([*_by_ring(lab, _FITTED_PACKET)])
        yield from (_forwarded(lab, packet) for packet in (512, 1500))

    def predicted(self, lab: Lab) -> Iterator[Figure]:
        points = [each for packet in (256, 512, 1024) for each in _by_ring(lab, packet)]
        full_ring = _set_up(1024, 4096)
        for ways, measured in _WRITE_HITS_BY_WAYS.items():
            name = f"1024 B, ring of 4096, {ways} ways"
            points.append(_writes(lab, name, {**full_ring, "ddio.ways": ways}, measured))
        for gbps, measured in _DRAINED_WRITE_HITS_BY_GBPS.items():
            # Long enough for the slower rate to go round the rings several times.
            drained = {**_set_up(1500, 4096, gbps, cores=2), "duration": "120ms", "warmup": "80ms"}
            points.append(_writes(lab, f"1500 B, 2 rings of 4096, {gbps} Gb/s", drained, measured))
        yield from _with_mean(points)
        for name, set_up, measured in ("full", full_ring, 62.2), ("drained", drained, 99.9):
            reads = _hit_percent(lab, set_up, "read")
            yield Figure(f"read hits, rings {name}", reads, within(5, of=measured), "%")
        yield _forwarded(lab, 1024)
