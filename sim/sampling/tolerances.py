"""The figures whose error the default mode estimates, and how far each may be from `--exact`."""

import numpy as np

from ...models.parsing.units import LINE_BYTES, MIB
from ..counts import Vector

TOLERANCES = {"rates": 0.03, "miss_ratios": 0.02, "memory_traffic": 0.03, "occupancy": 0.03}
"""For miss ratios it is a difference, and for the others a share of the figure."""
TAIL_TOLERANCE = 0.1  # of a latency up to p99

# The error of a figure near zero is taken as a share of these instead.
LEAST_OCCUPANCY_LINES = MIB / LINE_BYTES
_LEAST_MEMORY_LINES_PER_NS = 0.1 / LINE_BYTES  # 0.1 GB/s
_LEAST_TRAFFIC_SHARE = 0.05  # of the total
LEAST_REFERENCES_PER_NS = 1e-4  # 100,000 a second
FEW_REFERENCES_PER_NS = 1e-5  # for skipping, since a slow tenant also drifts for longest


def traffic_scales(lines_per_ns: Vector, cycles: Vector) -> Vector:
    """What an error in each owner's memory traffic is a share of. A device, which has no cycles,
    is reported only as a part of the total."""
    total = lines_per_ns.sum()
    reported = np.where(cycles > 0, np.maximum(lines_per_ns, _LEAST_TRAFFIC_SHARE * total), total)
    scales: Vector = np.maximum(reported, _LEAST_MEMORY_LINES_PER_NS)
    return scales
