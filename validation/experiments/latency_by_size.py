from collections.abc import Iterator
from typing import Any

from ..published import sources
from ..published.chase import chase_ns
from ..published.experiment import Experiment, Lab
from ..published.figure import Figure, near

_MIB_KIB = 1024
_KEEPS_MORE = (
    "just past the LLC's size the real cache keeps more of the buffer, or its memory is quicker "
    "than the preset's"
)
# A preset with the part's turbo clock and slices; then ns by MiB, for a buffer that fits the LLC,
# one of twice the L2, and one of about twice the LLC.
_PARTS: dict[str, tuple[dict[str, Any], dict[int, float]]] = {
    "8252C": ({"preset": "xeon-gold-6140", "clock": "3.9GHz"}, {16: 20.07, 2: 15.76, 64: 70.52}),
    "8375C": (
        {"preset": "xeon-platinum-8360y", "clock": "3.5GHz"},
        {32: 24.38, 2: 16.13, 128: 81.96},
    ),
    "8488C": (
        {"preset": "xeon-platinum-8480", "clock": "3.8GHz"},
        {32: 34.81, 4: 23.92, 256: 103.62},
    ),
    "6975P-C": (
        {"preset": "xeon-6980p", "clock": "3.9GHz", "llc": {"slices": 120}},
        {128: 48.72, 4: 23.12, 512: 120.69},
    ),
    "7443P": ({"preset": "epyc-7763", "clock": "3.7GHz"}, {16: 11.93, 1: 9.85, 64: 59.89}),
    "9354P": ({"preset": "epyc-9654"}, {16: 15.07, 2: 11.32, 64: 66.65}),
}
_SEEN_WHOLE = "6975P-C", "7443P", "9354P"  # their presets' memory latency comes from these data too


def _figure(lab: Lab, part: str, point: int) -> Figure:
    platform, points = _PARTS[part]
    size_mib, measured_ns = list(points.items())[point]
    pages = "thp" if size_mib >= 4 else "4K"
    simulated_ns = chase_ns(lab, platform, size_mib * _MIB_KIB, pages, node_bytes=16)
    return Figure(f"{part}, {size_mib} MiB", simulated_ns, near(measured_ns), "ns", _KEEPS_MORE)


class LatencyBySize(Experiment):
    """A pointer chase of 16-byte nodes, in the LLC and on either side of it.

    Each part runs as its nearest preset, at the turbo clock that its L1 latency suggests.
    """

    source = sources.SPARE_CORES
    platform = "six presets"

    def consulted(self, lab: Lab) -> Iterator[Figure]:
        yield from (_figure(lab, part, 0) for part in _PARTS)
        yield from (_figure(lab, part, 2) for part in _SEEN_WHOLE)

    def predicted(self, lab: Lab) -> Iterator[Figure]:
        yield from (_figure(lab, part, 1) for part in _PARTS)
        yield from (_figure(lab, part, 2) for part in _PARTS if part not in _SEEN_WHOLE)
