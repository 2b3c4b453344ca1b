"""After how much other data a core comes back to a line, given its loops and tables.

After Che et al.: a line stays in an LRU cache until as many others have been touched as it holds.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ...models import _native
from ...models.parsing.units import LINE_BYTES
from ...traces.workloads.profile import Profile
from ...traces.workloads.profile_fit import Vector

WAITS = 40
ACCESSES_PER_LOOKUP = 2  # to a line of a service's index, and to a value
_WAITS_IN_L2S = np.geomspace(0.25, 3e4, WAITS)
_POPULARITY_BANDS = 12


class Reuses(NamedTuple):
    """By row. The first WAITS columns are the tables' and rise, and then each loop has one."""

    waits_bytes: Vector  # that are accessed meanwhile, repeats included
    distances_bytes: Vector  # that are touched meanwhile
    shares: Vector  # of all accesses


@dataclass(frozen=True)
class WorkingSets:
    """Each row is one core's. Shares are of all its accesses."""

    table_bytes: Vector
    table_shares: Vector
    loop_bytes: Vector
    loop_shares: Vector

    @classmethod
    def of_profile(cls, profile: Profile) -> tuple[Self, float]:
        """With its accesses for each thousand instructions."""
        tables, loops = (np.reshape(e or (), (1, -1, 2)) for e in (profile.tables, profile.loops))
        total = float(tables[..., 1].sum() + loops[..., 1].sum())
        sets = cls(tables[..., 0], tables[..., 1] / total, loops[..., 0], loops[..., 1] / total)
        return sets, total

    @classmethod
    def of_stores(cls, size_bytes: Vector, exponents: Vector) -> Self:
        """Each line of a service's index has one popular key, and its share of the others."""
        keys = np.maximum(size_bytes[:, None] / LINE_BYTES, 2 * _native.KEYS_PER_INDEX_LINE)
        power = (1 - exponents + 1e-6)[:, None]
        index_lines = keys / _native.KEYS_PER_INDEX_LINE

        def bands(items: Vector) -> tuple[Vector, Vector]:
            ranks = np.maximum(items, 2) ** np.linspace(0.3, 1, _POPULARITY_BANDS)
            up_to = ((ranks + 0.5) ** power - 0.5**power) / ((keys + 0.5) ** power - 0.5**power)
            return np.diff(ranks, prepend=0), np.diff(up_to, prepend=0)

        (values, of_values), (index, of_index) = bands(keys), bands(index_lines)
        of_index += (1 - of_index.sum(axis=1, keepdims=True)) * index / index_lines
        lines, shares = np.hstack([values, index]), np.hstack([of_values, of_index])
        return cls(LINE_BYTES * lines, shares / ACCESSES_PER_LOOKUP, lines[:, :0], shares[:, :0])

    def reuses(self, l2_bytes: float) -> Reuses:
        grid = np.tile(l2_bytes * _WAITS_IN_L2S, (len(self.table_bytes), 1))
        laps = self.loop_bytes / np.maximum(self.loop_shares, 1e-9)
        waits = np.hstack([grid, laps])
        uses = waits[..., None] * (self.table_shares / self.table_bytes)[:, None]
        unused = np.exp(-np.minimum(uses, 50))
        in_tables = ((1 - unused) @ self.table_bytes[..., None])[..., 0]
        in_loops = np.minimum(
            waits[..., None] * self.loop_shares[:, None], self.loop_bytes[:, None]
        )
        longer = (unused[:, :WAITS] @ self.table_shares[..., None])[..., 0]
        total = self.table_shares.sum(axis=1, keepdims=True)
        between = (longer[:, 1:] + longer[:, :-1]) / 2
        shares = np.maximum(-np.diff(between, prepend=total, append=0), 0)
        return Reuses(
            waits, in_tables + in_loops.sum(axis=2), np.hstack([shares, self.loop_shares])
        )
