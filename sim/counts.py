"""The kernel's counts for a stretch of time, as one vector that can be added and scaled."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np
from numpy.typing import NDArray

from ..models import _native

Vector = NDArray[np.float64]
COLUMN = {name: index for index, name in enumerate(_native.COUNTERS)}
REFERENCES = [COLUMN["llc_hits"], COLUMN["llc_misses"]]


@dataclass(frozen=True)
class CountedPort:
    port: _native.Port
    owner: int
    domain: int
    core: int | None = None  # None for a device
    slices: Sequence[int] = ()  # that its memory is spread over
    cpu: int | None = None


def sibling_ports(ports: Sequence[CountedPort]) -> list[list[int]]:
    """For each core that several of them share, their places in `ports`."""
    by_core = defaultdict(list)
    for index, port in enumerate(ports):
        if port.core is not None:
            by_core[port.domain, port.core].append(index)
    return [each for each in by_core.values() if len(each) > 1]


class PortCounts:
    """Takes counts from a fixed list of ports, and knows which part of the vector is whose."""

    def __init__(
        self, ports: Sequence[CountedPort], owners: int, slices: int, pollers: Collection[int]
    ) -> None:
        """`pollers` are the owners whose queues go on through skipped time."""
        self.ports = ports
        self._ports = [each.port for each in ports]
        self._owners, self._parts = owners, slices + _native.STRIPES
        self._port_owners = np.array([each.owner for each in ports], np.intp)
        self._port_domains = np.array([each.domain for each in ports], np.intp)
        self._queue_owners = self._port_owners[[port.queues for port in self._ports]]
        self._slices_start = len(ports) * len(COLUMN)
        self._evictions_start = (
            self._slices_start + len(ports) * self._parts * _native.SLICE_COUNTERS
        )
        self._latencies_start = self._evictions_start + len(ports) * owners
        self._places: dict[int, NDArray[np.intp]] = {}  # in `_by_owner`'s totals, by width
        self.polls = np.isin(np.arange(owners), list(pollers))
        self._stops_in_skips = np.ones(self._latencies_start)
        counters = self._stops_in_skips[: self._slices_start].reshape(-1, len(COLUMN))
        counters[self.polls[self._port_owners], COLUMN["instructions"] :] = 0

    def take(self) -> Vector:
        """What was counted since the last call."""
        return _native.take_counts(self._ports, self._owners)

    def take_skipped(self, extrapolated: Vector) -> Vector:
        """What queues counted in skipped time, and the rest from `extrapolated`."""
        counts, end = self.take(), self._latencies_start
        counts[:end] += extrapolated[:end] * self._stops_in_skips
        return counts

    def by_part(self, counts: Vector) -> Vector:
        """By owner, part and COLUMN, for those that a slice counts. The parts are the slices, and
        then the stripes."""
        shape = self._parts, _native.SLICE_COUNTERS
        flat = self._by_owner(counts[self._slices_start : self._evictions_start], prod(shape))
        return flat.reshape(-1, *shape)

    def by_port(self, counts: Vector) -> Vector:
        """By port and COLUMN."""
        return counts[: self._slices_start].reshape(-1, len(COLUMN))

    def instructions_by_core(self, counts: Vector, owner: int) -> Vector:
        ran: Vector = self.by_port(counts)[self._port_owners == owner, COLUMN["instructions"]]
        return ran

    def slices_by_port(self, counts: Vector) -> Vector:
        """By port, slice and COLUMN, for those that a slice counts."""
        parts = counts[self._slices_start : self._evictions_start]
        return parts.reshape(-1, self._parts, _native.SLICE_COUNTERS)[:, : -_native.STRIPES]

    def add_by_domain(self, counts: Vector, totals: Vector) -> None:
        """To totals by domain, slice and COLUMN."""
        np.add.at(totals, self._port_domains, self.slices_by_port(counts))

    def counters(self, counts: Vector) -> Vector:
        """By owner and COLUMN."""
        return self._by_owner(counts[: self._slices_start], len(COLUMN))

    def evictions(self, counts: Vector) -> Vector:
        """By evictor and victim."""
        return self._by_owner(counts[self._evictions_start : self._latencies_start], self._owners)

    def latencies(self, counts: Vector, owner: int) -> Vector:
        rows = counts[self._latencies_start :].reshape(-1, len(_native.LATENCY_BUCKETS_NS))
        total: Vector = rows[self._queue_owners == owner].sum(axis=0)
        return total

    def _by_owner(self, part: Vector, width: int) -> Vector:
        if width not in self._places:
            self._places[width] = (self._port_owners[:, None] * width + np.arange(width)).ravel()
        totals = np.bincount(self._places[width], part, self._owners * width)
        return totals.astype(np.float64, copy=False).reshape(self._owners, width)
