"""The kernel's counts for a stretch of time, as one vector that can be added and scaled."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..models import _native

Vector = NDArray[np.float64]
COLUMN = {name: index for index, name in enumerate(_native.COUNTERS)}


class Ledger:
    """Takes counts from a fixed list of ports, and knows which part of the vector is whose."""

    def __init__(
        self,
        engine: _native.Engine,
        sockets: int,
        ports: Sequence[tuple[int, _native.Port]],
        owners: int,
    ) -> None:
        """Each port comes with its owner's id."""
        self._engine = engine
        self._ports = [port for _, port in ports]
        self._owners = owners
        self._port_owners = np.array([owner for owner, _ in ports], dtype=np.intp)
        self._queue_owners = np.array([owner for owner, port in ports if port.queues], np.intp)
        self._counters_start = sockets * _native.SLICE_COUNTERS
        self._evictions_start = self._counters_start + len(ports) * len(COLUMN)
        self._latencies_start = self._evictions_start + len(ports) * owners

    def take(self) -> Vector:
        """What was counted since the last call."""
        return _native.take_counts(self._engine, self._ports, self._owners)

    def first_slices(self, counts: Vector) -> Vector:
        """By socket and COLUMN, for those that a slice counts."""
        return counts[: self._counters_start].reshape(-1, _native.SLICE_COUNTERS)

    def counters(self, counts: Vector) -> Vector:
        """By owner and COLUMN."""
        return self._by_owner(counts[self._counters_start : self._evictions_start], len(COLUMN))

    def total(self, counts: Vector, counter: str) -> float:
        first = self._counters_start + COLUMN[counter]
        return float(counts[first : self._evictions_start : len(COLUMN)].sum())

    def evictions(self, counts: Vector) -> Vector:
        """By evictor and victim."""
        return self._by_owner(counts[self._evictions_start : self._latencies_start], self._owners)

    def latencies(self, counts: Vector, owner: int) -> Vector:
        rows = counts[self._latencies_start :].reshape(-1, len(_native.LATENCY_BUCKETS_NS))
        total: Vector = rows[self._queue_owners == owner].sum(axis=0)
        return total

    def _by_owner(self, part: Vector, width: int) -> Vector:
        totals = np.zeros((self._owners, width))
        np.add.at(totals, self._port_owners, part.reshape(len(self._ports), width))
        return totals
