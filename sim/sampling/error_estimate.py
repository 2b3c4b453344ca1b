"""A run's estimate of how far its shortcuts have taken it from `--exact`.

The sampled sets are split in two ways: into the LLC's slices, and into stripes. The scatter between
the parts tells how much the result depends on which sets were sampled. Slices are many, but hold
unequal shares of each page and so overstate it. Stripes hold equal shares, but are few. The lesser
of the two bounds counts.
"""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from ...models._native import STRIPES
from ..counts import COLUMN, PortCounts, Vector
from .drift import FIGURES
from .tolerances import LEAST_OCCUPANCY_LINES, LEAST_REFERENCES_PER_NS, TOLERANCES, traffic_scales

_SLICE_SIGMAS, _STRIPE_SIGMAS = 1.3, 2.4  # each covers about nine errors in ten
_READING_SIGMAS = 3  # a policy makes many readings, and acts on the worst
_CHANCE_MARGIN = 2.5  # scatter up to this multiple of the Poisson variance may be just that
# For cores, DMA writes and DMA reads.
_HITS = [COLUMN[name] for name in ("llc_hits", "dma_write_hits", "dma_read_hits")]
_MISSES = [COLUMN[name] for name in ("llc_misses", "dma_write_misses", "dma_read_misses")]


class ErrorEstimate:
    """It is given the counts after warm-up, and their time in `elapsed_ns`."""

    def __init__(self) -> None:
        self.elapsed_ns = 0
        self._by_part: dict[str, Vector] = {}  # by owner
        self._counters: dict[str, Vector] = {}
        self._line_ns: dict[str, Vector] = {}  # held in the LLC, by slice and stripe
        self._present_ns: defaultdict[str, int] = defaultdict(int)
        self._skip_error_ns = np.zeros(len(FIGURES))

    def add(
        self,
        port_counts: PortCounts,
        counts: Vector,
        lines: Vector,
        owners: Mapping[str, int],
        ns: int,
    ) -> None:
        """`lines` are those held at the end of the `ns`, by slice, stripe and owner."""
        by_part, counters = port_counts.by_part(counts), port_counts.counters(counts)
        for name, owner in owners.items():
            self._by_part[name] = self._by_part.get(name, 0) + by_part[owner]
            self._counters[name] = self._counters.get(name, 0) + counters[owner]
            self._line_ns[name] = self._line_ns.get(name, 0) + lines[..., owner] * ns
            self._present_ns[name] += ns

    def add_skip(self, errors: Vector, ns: int) -> None:
        self._skip_error_ns += errors * ns

    def errors(self, one_set_in: int) -> dict[str, float]:
        """Of the worst tenant or device, for each of TOLERANCES."""
        of_sets = self._errors_of_sets(one_set_in, share_done=1)
        of_time = self._skip_error_ns / max(self.elapsed_ns, 1)
        return {
            name: float(np.hypot(of_sets.get(name, 0), of_time[np.equal(FIGURES, name)].max()))
            for name in TOLERANCES
        }

    def needed_sample(self, one_set_in: int, share_done: float) -> int:
        """The coarsest with which the whole run would end within the tolerances, beyond the noise
        between seeds. Another seed draws other frames for all sets, so that noise is the error that
        a sample of one set in two has."""
        errors = self._errors_of_sets(one_set_in, share_done)
        excess = max((error / TOLERANCES[name] for name, error in errors.items()), default=0)
        seed_noise = excess / max(one_set_in - 1, 1) ** 0.5
        finer = one_set_in
        while seed_noise * (finer - 1) ** 0.5 > 1 + seed_noise:
            finer //= 2
        return finer

    def _errors_of_sets(self, one_set_in: int, share_done: float) -> dict[str, float]:
        by_part = np.array(list(self._by_part.values()))
        if one_set_in == 1 or not len(by_part):
            return {}
        counters = dict(zip(COLUMN, np.array(list(self._counters.values())).T, strict=True))
        present_ns = np.array(list(self._present_ns.values()))
        slices, stripes = np.split(by_part, [-STRIPES], axis=1)
        missed = stripes[..., _MISSES].sum(axis=1)
        referred = missed + stripes[..., _HITS].sum(axis=1)
        lines = _STRIPE_SIGMAS * _error_of_misses(stripes, one_set_in, share_done)
        if slices.shape[1] >= STRIPES:
            by_slices = _SLICE_SIGMAS * _error_of_misses(slices, one_set_in, share_done)
            # Lines at a stride of a page fall in one stripe, which then shows no scatter.
            is_striped = (stripes[..., _HITS] + stripes[..., _MISSES]).all(axis=1)
            lines = np.where(is_striped, np.minimum(lines, by_slices), by_slices)
        of_misses = np.sqrt((lines**2).sum(axis=1)) / np.maximum(missed.sum(axis=1), 1)
        traffic = (counters["memory_reads"] + counters["memory_writes"]) / present_ns
        from_misses = np.minimum(traffic, 2 * missed.sum(axis=1) / present_ns)  # and write-backs
        stalled = counters["miss_stall_cycles"] / np.maximum(counters["busy_cycles"], 1)
        held = np.array(list(self._line_ns.values())) / present_ns[:, None, None]
        errors = {
            "rates": of_misses * stalled,
            "miss_ratios": lines / np.maximum(referred.T, LEAST_REFERENCES_PER_NS * present_ns).T,
            "memory_traffic": of_misses * from_misses / traffic_scales(traffic, counters["cycles"]),
            "occupancy": (counters["cycles"] > 0)
            * _error_of_occupancy(held, referred[:, 0] / share_done, one_set_in),
        }
        return {name: float(each.max()) for name, each in errors.items()}


def sample_for_reading(rates: Vector, window_ns: int, coarsest: int) -> int:
    """The coarsest that keeps each miss ratio of one window within its tolerance. Noise there does
    not average out, since it trips a policy's thresholds. `rates` are by owner and COLUMN."""
    misses, both = rates[:, _MISSES], rates[:, _MISSES] + rates[:, _HITS]
    chance = misses * (1 - misses / np.maximum(both, 1e-12)) / window_ns
    variance = (chance / np.maximum(both, LEAST_REFERENCES_PER_NS) ** 2).max(initial=0)
    while _READING_SIGMAS * (variance * (coarsest - 1)) ** 0.5 > TOLERANCES["miss_ratios"]:
        coarsest //= 2
    return coarsest


def _error_of_misses(by_part: Vector, one_set_in: int, share_done: float) -> Vector:
    """The standard error in lines, by owner and kind of access, as it will be in proportion once
    the run is done."""
    misses, both = by_part[..., _MISSES], by_part[..., _MISSES] + by_part[..., _HITS]
    missed, parts = misses.sum(axis=1), by_part.shape[1]
    ratios = missed / np.maximum(both.sum(axis=1), 1)
    scatter = ((misses - ratios[:, None] * both) ** 2).sum(axis=1) * parts / (parts - 1)
    # The part that is chance in time, and not in the choice of sets, will average out.
    chance = np.minimum(scatter, _CHANCE_MARGIN * one_set_in * missed * (1 - ratios))
    errors: Vector = np.sqrt((scatter - chance * (1 - share_done)) * (1 - 1 / one_set_in))
    return errors


def _error_of_occupancy(held: Vector, references: Vector, one_set_in: int) -> Vector:
    """As a share, by owner. `held` is by owner, slice and stripe, and `references` are the whole
    run's. The part that is chance averages out as often as the lines turn over."""
    lines = held.sum(axis=(1, 2))
    turnovers = np.maximum(references / np.maximum(lines, 1), 1)

    def error(by_part: Vector) -> Vector:
        scatter = by_part.var(axis=1, ddof=1) * by_part.shape[1]
        chance = np.minimum(scatter, _CHANCE_MARGIN * one_set_in * lines)
        lasting: Vector = scatter - chance * (1 - 1 / turnovers)
        return np.sqrt(lasting * (1 - 1 / one_set_in))

    errors = _STRIPE_SIGMAS * error(held.sum(axis=1))
    if held.shape[1] >= STRIPES:
        errors = np.minimum(errors, _SLICE_SIGMAS * error(held.sum(axis=2)))
    shares: Vector = errors / np.maximum(lines, LEAST_OCCUPANCY_LINES)
    return shares
