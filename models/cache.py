"""One plain cache, on the same native set code as the simulated LLC."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from .errors import InputError, suggest
from .mask import WayMask

_MOST_SETS = 2**22


class Cache:
    """`sets` x `ways` lines of 64 bytes: write-allocate, write-back, and no L1 in front."""

    def __init__(self, sets: int, ways: int, replacement: str = "lru") -> None:
        rules = _native.REPLACEMENT_RULES
        if replacement not in rules:
            raise InputError(f"replacement = {replacement}: {suggest(replacement, rules)}")
        if not 1 <= sets <= _MOST_SETS:
            raise InputError(f"sets = {sets}: allowed: 1 to {_MOST_SETS}")
        if not 1 <= ways <= _native.MAX_WAYS:
            raise InputError(f"ways = {ways}: allowed: 1 to {_native.MAX_WAYS}")
        self._all_ways = WayMask.span(0, ways)
        self._cache = _native.PlainCache(sets, ways, replacement, 0)

    def access(
        self,
        addresses: ArrayLike,
        writes: ArrayLike | None = None,
        mask: WayMask | int | str | None = None,
    ) -> NDArray[np.bool_]:
        """Performs the accesses in order and returns which of them hit.

        `addresses` are in bytes, and `writes` marks the stores. `mask` limits the ways that
        misses fill; a hit may be in any way.
        """
        allowed = self._all_ways if mask is None else WayMask.parse(mask)
        if not allowed or allowed - self._all_ways:
            raise InputError(f"mask = {allowed}: allowed: one or more ways of {self._all_ways}")
        unsigned = _as_addresses(addresses)
        stores = np.asarray(False if writes is None else writes, dtype=np.bool_)
        if stores.shape not in ((), unsigned.shape):
            raise InputError(f"{stores.size} writes do not match {unsigned.size} addresses")
        return self._cache.access(unsigned, np.broadcast_to(stores, unsigned.shape), allowed.bits)

    def flush(self) -> None:
        """Writes dirty lines back and empties the cache."""
        self._cache.flush()

    @property
    def write_backs(self) -> int:
        """Dirty lines that have left the cache."""
        return self._cache.write_backs


def _as_addresses(addresses: ArrayLike) -> NDArray[np.uint64]:
    array = np.atleast_1d(addresses)
    # NumPy reads a list that mixes small integers with ones above 2^63 as floats.
    if isinstance(addresses, list | tuple) and all(
        isinstance(address, int) and 0 <= address < 2**64 for address in addresses
    ):
        array = np.array(addresses, dtype=np.uint64)
    if array.ndim != 1 or array.dtype.kind not in "iu" or (array < 0).any():
        raise InputError("addresses must be a flat sequence of integers from 0 to 2^64 - 1")
    return array.astype(np.uint64, copy=False)
