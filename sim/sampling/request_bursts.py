"""Whether a service's requests are too few and too large to be simulated as an even flow.

Lookups that come in a burst find each other's lines before a neighbour evicts them, and take a
neighbour's lines all at once. That matters if few requests come in the time that a line stays.
An even flow also deals a large request out to all cores, which then pass its hot lines around,
and take written lines from an L2 that the whole request would have overflowed. Cores that take
packets swap their turns, so one of them can get two large pieces at once.
And it has the mean traffic, where a few requests by chance have more or less. It also serves the
requests that find a short queue full by chance.
"""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from ...models.parsing.units import LINE_BYTES, NS_PER_SECOND
from ...models.platform import Platform
from ..counts import COLUMN, REFERENCES, PortCounts, Vector
from ..tenants.tenant import EvenFlow
from .tolerances import LEAST_REFERENCES_PER_NS, TOLERANCES, traffic_scales

_LEAST_LOOKUPS = 10_000  # over which an error is spread
_CURVATURE = 0.27  # half the most that x² e^-x reaches, for a miss ratio of e^-x
_TRANSFER_COST = 1 / 8  # of a line from another core, as a share of a miss
_MOST_L2_SHARE = 0.25  # that one request may fill on several cores that write or take packets
_LONG_QUEUE = 256  # loses under half a percent by chance
_HITS = [COLUMN["llc_hits"], COLUMN["dma_write_hits"]]
_MISSES = [COLUMN["llc_misses"], COLUMN["dma_write_misses"]]
_TINY = 1e-15


class RequestBursts:
    def __init__(self, platform: Platform, counted_ns: float) -> None:
        """`counted_ns` is the time over which traffic is reported, or inf if its mean will do."""
        self._platform, self._counted_ns = platform, counted_ns
        self._lookups: dict[int, float] = defaultdict(float)  # by owner
        self._wrong_lookups: dict[int, float] = defaultdict(float)
        self._requests: dict[int, float] = defaultdict(float)
        self._chance_drops: dict[int, float] = defaultdict(float)

    @property
    def matter(self) -> bool:
        return any(
            drops > TOLERANCES["rates"] / 2 * self._requests[owner]
            for owner, drops in self._chance_drops.items()
        ) or any(
            wrong > TOLERANCES["miss_ratios"] / 2 * max(self._lookups[owner], _LEAST_LOOKUPS)
            for owner, wrong in self._wrong_lookups.items()
        )

    def add(
        self,
        flows: Mapping[int, EvenFlow],
        port_counts: PortCounts,
        counts: Vector,
        lines_held: Vector,
        time_ns: int,
    ) -> None:
        """`flows` are by owner, and `lines_held` are those in the LLC and then in L2s."""
        held = lines_held[0] if self._platform.llc.inclusive else lines_held.sum(axis=0)
        per_ns = counts / time_ns
        caches = (port_counts.evictions(per_ns), held), self._in_l2s(port_counts, per_ns)
        rates = port_counts.counters(per_ns)
        for owner, flow in flows.items():
            error = max(self._error(owner, flow, rates, *each) for each in caches)
            if self._fills_an_l2(flow) or self._traffic_shows(owner, flow, rates, caches[0][0]):
                error = 1
            lookups = flow.requests_per_ns * time_ns * flow.service.lookups
            self._lookups[owner] += lookups
            self._wrong_lookups[owner] += lookups * (error + _TRANSFER_COST * _transfers(flow))
            requests, busy_cores = flow.requests_per_ns * time_ns, self._busy_cores(rates[owner])
            self._requests[owner] += requests
            self._chance_drops[owner] += requests * _chance_drop_share(flow, busy_cores)

    def _busy_cores(self, rates: Vector) -> float:
        return float(rates[COLUMN["busy_cycles"]] * NS_PER_SECOND / self._platform.clock_hz)

    def _fills_an_l2(self, flow: EvenFlow) -> bool:
        service = flow.service
        together = service.lookups
        if not service.write_share:
            together = min(together, service.piece_lookups) * bool(service.packet_bytes)
        size_bytes = together * (service.value_lines + 1) * LINE_BYTES
        return flow.cores > 1 and size_bytes > _MOST_L2_SHARE * self._platform.l2.size_bytes

    def _traffic_shows(self, owner: int, flow: EvenFlow, rates: Vector, evictions: Vector) -> bool:
        """Whether its traffic would move by a tolerance, through the number and sizes of the
        requests or through their write-backs."""
        spread = (_variance(flow) / max(flow.requests_per_ns * self._counted_ns, 1)) ** 0.5
        traffic = rates[:, COLUMN["memory_reads"]] + rates[:, COLUMN["memory_writes"]]
        scales = traffic_scales(traffic, rates[:, COLUMN["cycles"]])
        spared = self._spared_write_backs(flow, rates[owner], evictions.sum())
        return bool(
            max(spread * traffic[owner], spared) / scales[owner] > TOLERANCES["memory_traffic"]
        )

    def _spared_write_backs(self, flow: EvenFlow, rates: Vector, evictions_per_ns: float) -> float:
        """A hit in a victim LLC frees a place. A burst fills it again itself, where an even flow
        finds it taken by a neighbour, whose line it then writes back."""
        llc = self._platform.llc
        after_hits = max(rates[COLUMN["memory_writes"]] - rates[COLUMN["llc_misses"]], 0)
        free_ns = llc.slices * llc.sets / (evictions_per_ns + _TINY)
        return 0 if llc.inclusive else float(after_hits / max(flow.requests_per_ns * free_ns, 1))

    def _in_l2s(self, port_counts: PortCounts, per_ns: Vector) -> tuple[Vector, Vector]:
        """Evictions and lines held, if hyperthreads share an L2 in the ratio of their fills."""
        by_core: dict[object, Vector] = defaultdict(lambda: np.zeros(len(port_counts.polls)))
        for port, rates in zip(port_counts.ports, port_counts.by_port(per_ns), strict=True):
            by_core[port.domain, port.core][port.owner] += rates[REFERENCES].sum()
        fills = np.array(list(by_core.values()))
        shares = fills / (fills.sum(axis=1, keepdims=True) + _TINY)
        return fills.T @ shares, shares.sum(axis=0) * self._platform.l2.size_bytes / LINE_BYTES

    def _error(
        self, owner: int, flow: EvenFlow, rates: Vector, evictions: Vector, held: Vector
    ) -> float:
        """In the miss ratio of one cache that is furthest off. `rates` are by owner and COLUMN, and
        `evictions` by evictor and victim, for each ns."""
        lost = evictions.sum(axis=0) + _TINY
        evicted_shares, stays_ns = evictions[owner] / lost, held / lost
        busy_cores = self._busy_cores(rates[owner])
        requests = flow.requests_per_ns * stays_ns
        # The variance of the lookups made while a line stays, over their mean squared.
        unevenness = 1 / np.maximum(requests, busy_cores + _TINY)
        hits, misses = rates[:, _HITS].sum(axis=1), rates[:, _MISSES].sum(axis=1)
        hit_ratios = hits / np.maximum(hits + misses, LEAST_REFERENCES_PER_NS)
        errors = np.minimum(_CURVATURE * unevenness * evicted_shares**2, hit_ratios)
        # A lookup also follows half of its own request's. Its own evictions keep their order.
        earlier = requests[owner] * flow.service.lookups
        more = earlier * unevenness[owner] / 2 * (1 - evicted_shares[owner])
        errors[owner] = flow.service.hit_chance(earlier + more) - flow.service.hit_chance(earlier)
        return float(errors.max())


def _variance(flow: EvenFlow) -> float:
    """Of the gaps between requests and of their sizes, each over its mean squared."""
    return (flow.service.arrivals == "poisson") + flow.service.variation**2


def _chance_drop_share(flow: EvenFlow, busy_cores: float) -> float:
    """As in an M/M/c/K queue, in which less variance counts as more room to wait."""
    if not _variance(flow):
        return 0
    waiting = min(round(2 * flow.service.most_waiting / _variance(flow)), _LONG_QUEUE)
    serving = np.minimum(np.arange(1, flow.cores + waiting + 1), flow.cores)
    chances = np.cumprod(min(busy_cores, flow.cores) / serving)  # of each length, over that of 0
    return float(chances[-1] / (1 + chances.sum()))


def _transfers(flow: EvenFlow) -> float:
    """Those that the even flow adds, for each lookup."""
    whole, piece = (
        flow.service.spared_transfers(lookups, flow.cores)
        for lookups in (flow.service.lookups, min(flow.service.lookups, flow.service.piece_lookups))
    )
    return whole - piece
