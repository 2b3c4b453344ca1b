"""Making a policy's counters as imperfect as real ones. Results are never affected."""

import random
from dataclasses import replace
from math import nan
from typing import TypeVar

from ...models import Observation
from ...models.counters import Counts
from ...models.keys import key_for
from ...models.parsing.settings import Settings
from ...models.parsing.units import Share
from ...models.sample import Sample

_Counts = TypeVar("_Counts", bound=Counts)

_TENANT_COUNTERS = (
    "instructions",
    "cycles",
    "stall_cycles",
    "miss_stall_cycles",
    "llc_references",
    "llc_misses",
    "llc_occupancy_bytes",
    "memory_bytes",
    "tlb_misses",
)
_DDIO_COUNTERS = "write_hits", "write_misses", "read_hits", "read_misses"


class CounterFaults(Settings):
    noise: Share = 0
    """The standard deviation of each count, as a share of it."""
    dropped: Share = 0
    """The chance that a tenant's or a socket's counters are missing in a step."""
    single_slice: bool = False
    """DDIO's counts are one slice's times the number of slices, as in IAT's daemon."""

    def as_counted(self, sample: Sample) -> Sample:
        if not self.single_slice or not sample.ddio_by_one_slice:
            return sample
        both = zip(sample.sockets, sample.ddio_by_one_slice, strict=True)
        return replace(sample, sockets=tuple(replace(socket, ddio=ddio) for socket, ddio in both))

    def spoil(self, seen: Observation, seed: int) -> Observation:
        if not self.noise and not self.dropped:
            return seen

        def spoilt(counts: _Counts, names: tuple[str, ...], source: object) -> _Counts:
            chance = random.Random(key_for(seed, seen.time_ns, source))
            scale = nan if chance.random() < self.dropped else 1
            changes = {
                name: getattr(counts, name) * scale * max(chance.gauss(1, self.noise), 0)
                for name in names
            }
            return replace(counts, **changes)

        sockets = (
            replace(
                spoilt(socket, ("memory_bytes",), (index, "memory")),
                ddio=spoilt(socket.ddio, _DDIO_COUNTERS, (index, "ddio")),
            )
            for index, socket in enumerate(seen.sockets)
        )
        tenants = {
            name: spoilt(each, _TENANT_COUNTERS, name) for name, each in seen.tenants.items()
        }
        return replace(seen, tenants=tenants, sockets=tuple(sockets))
