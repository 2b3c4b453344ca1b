"""Finding caches in a curve of latency against buffer size."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, combinations, pairwise

import numpy as np


@dataclass(frozen=True)
class Step:
    latency_ns: float
    size_bytes: int | None  # None for memory


def find_steps(curve: Sequence[tuple[int, float]], caches: int) -> list[Step]:
    """The plateaus that fit best, on logarithmic axes. Nothing is assumed of their sizes.

    A cache ends where the curve passes midway between its plateau and the next.
    """
    sizes = np.log([size_bytes for size_bytes, _ in curve])
    # Interference only ever adds time, and a larger buffer is never faster.
    times = np.log([*accumulate((time_ns for _, time_ns in reversed(curve)), min)][::-1])
    spans = list(combinations(range(len(curve) + 1), 2))
    misfit = {(a, b): np.abs(times[a:b] - np.median(times[a:b])).sum() for a, b in spans}
    choices = ((0, *cuts, len(curve)) for cuts in combinations(range(1, len(curve)), caches))
    best = min(choices, key=lambda cuts: sum(misfit[span] for span in pairwise(cuts)))
    levels = [float(np.median(times[a:b])) for a, b in pairwise(best)]
    ends = [np.interp((low + high) / 2, times, sizes) for low, high in pairwise(levels)]
    return [
        Step(float(np.exp(level)), None if end is None else round(float(np.exp(end))))
        for level, end in zip(levels, [*ends, None], strict=True)
    ]
