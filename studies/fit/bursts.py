"""Drops that come from bursts. A faster core ends few of those, unlike a steady overload's."""

from dataclasses import dataclass, replace
from math import inf
from typing import Any, Self

import numpy as np

from ...models.known import Known
from .headroom import cycles_per_handled_packet
from .observed import Counted
from .shapes import between

_LEAST_DESCRIPTORS, _USUAL_DESCRIPTORS = 256, 1024  # of a ring that is not known
_FULL_RING = 0.7  # of its descriptors; a driver gives them back late
_USUAL_BUSY_SHARE, _BUSY_SHARES = 0.5, (0.1, 0.85)
_MEDIAN_BACKLOG = 0.6  # of the ring, that the packets of a burst find
_PEAKS = 2, 64
_MOST_GIGABITS, _MOST_PACKETS = 1600, 10**6
_COUNTED_BURSTS = 40  # so that one more or less hardly changes a rate


def queue_is_short(own: Counted, known: Known) -> bool:
    """A steady overload keeps the ring full, so every packet waits for a ring of others."""
    seconds = min(known.latencies_seconds.values(), default=inf)
    return seconds < _FULL_RING * _wait_seconds(own, known.descriptors or _LEAST_DESCRIPTORS)


def cause_is_open(own: Counted, known: Known) -> bool:
    """Bursts give a long tail too. Only the median shows that the ring is always full."""
    return own.is_overloaded and not (
        queue_is_short(own, known) or (known.p50 and known.descriptors)
    )


def counting_seconds(own: Counted, known: Known) -> float:
    """For which a stand-in with bursts must be simulated; 0 if none has any."""
    if not (own.is_overloaded and (queue_is_short(own, known) or cause_is_open(own, known))):
        return 0
    return _COUNTED_BURSTS * _wait_seconds(own, known.descriptors or _USUAL_DESCRIPTORS)


@dataclass(frozen=True)
class FittedBursts:
    packets: float  # in each
    peak: float  # the rate within one, over the rate that the cores can take
    busy_share: float

    @classmethod
    def at(cls, quantile: float, own: Counted, known: Known, descriptors: float) -> Self:
        """The rings take in what they hold, and what the cores take out during the burst."""
        peak = between(*_PEAKS, quantile)
        taken = own.cores * descriptors / (1 - 1 / peak)
        return cls(taken / (1 - own.drop_share), peak, _busy_share(own, known, descriptors))

    def keys(self, gigabits: float) -> dict[str, Any]:
        link = min(gigabits * self.peak / self.busy_share, _MOST_GIGABITS)
        burst = min(round(self.packets), _MOST_PACKETS)
        return {"arrivals": "bursty", "burst": burst, "link": f"{link:.5g}Gbps"}

    def corrected(self, wanted: Counted, got: Counted) -> Self:
        scale = (1 - got.drop_share) / (1 - wanted.drop_share)
        return replace(self, packets=self.packets * float(np.clip(scale, 0.5, 2)))

    def missing_work_cycles(self, got: Counted) -> float:
        return (self.busy_share - got.busy_share) * cycles_per_handled_packet(got)


def _busy_share(own: Counted, known: Known, descriptors: float) -> float:
    """The tail is the time for a full ring at the cores' own pace, which is above the mean rate."""
    if not queue_is_short(own, known):
        return _USUAL_BUSY_SHARE
    latencies = known.latencies_seconds.items()
    full_seconds = min(each / (_MEDIAN_BACKLOG if key == "p50" else 1) for key, each in latencies)
    return float(np.clip(full_seconds / _wait_seconds(own, descriptors), *_BUSY_SHARES))


def _wait_seconds(own: Counted, descriptors: float) -> float:
    return own.cores * descriptors / max(own.handled_packets, 1)
