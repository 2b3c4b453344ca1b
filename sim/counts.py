"""The kernel's counts for a stretch of time, as one vector that can be added and scaled."""

from collections.abc import Collection, Sequence
from math import prod

import numpy as np
from numpy.typing import NDArray

from ..models import _native

Vector = NDArray[np.float64]
COLUMN = {name: index for index, name in enumerate(_native.COUNTERS)}


class Ledger:
    """Takes counts from a fixed list of ports, and knows which part of the vector is whose."""

    def __init__(
        self,
        ports: Sequence[tuple[int, _native.Port]],
        owners: int,
        slices: int,
        pollers: Collection[int],
    ) -> None:
        """Each port comes with its owner's id. `pollers` are the owners whose queues go on through
        skipped time."""
        self._ports = [port for _, port in ports]
        self._owners, self._parts = owners, slices + _native.STRIPES
        self._queue_owners = np.array([owner for owner, port in ports if port.queues], np.intp)
        self._ports_by_owner = np.eye(owners)[:, [owner for owner, _ in ports]]
        self._slices_start = len(ports) * len(COLUMN)
        self._evictions_start = (
            self._slices_start + len(ports) * self._parts * _native.SLICE_COUNTERS
        )
        self._latencies_start = self._evictions_start + len(ports) * owners
        self.polls = np.isin(np.arange(owners), list(pollers))
        self._stops_in_skips = np.ones(self._latencies_start)
        counters = self._stops_in_skips[: self._slices_start].reshape(-1, len(COLUMN))
        counters[[owner in pollers for owner, _ in ports], COLUMN["instructions"] :] = 0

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
        # einsum, since a matrix product would leave the order of the sums to the CPU.
        totals: Vector = np.einsum(
            "op,pc->oc", self._ports_by_owner, part.reshape(len(self._ports), width)
        )
        return totals
