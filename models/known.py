"""What an operator knows of a tenant beyond its hardware counters, for `waylab fit`."""

from itertools import pairwise
from typing import Annotated, Self

from pydantic import Field, model_validator

from .counters import PERCENTILES, PercentileName
from .parsing.settings import BadKey, Settings, added_key, within
from .parsing.units import KIB, Bytes, Count, Duration, PerSecond

_Latency = Annotated[Duration, within(1, 10**12, "1ns to 1000s")]


class Known(Settings):
    """Requests make it a service, and packets a forwarder."""

    requests_per_second: Annotated[PerSecond, within(1, 2e7, "1 to 20M a second")] | None = Field(
        None, alias="requests"
    )
    """Requests a second."""
    p50: _Latency | None = added_key(None)
    """The median latency, at that rate or at that of `packets`."""
    p95: _Latency | None = added_key(None)
    """Its 95th percentile."""
    p99: _Latency | None = None
    """Its 99th percentile."""
    p999: _Latency | None = added_key(None)
    """Its 99.9th percentile."""
    packets_per_second: Annotated[PerSecond, within(1, 2e9, "1 to 2G a second")] | None = Field(
        None, alias="packets"
    )
    """Packets that arrive in a second, with those that are dropped."""
    drops_per_second: Annotated[PerSecond, within(0, 2e9, "0 to 2G a second")] | None = added_key(
        None, alias="drops"
    )
    """Packets that are dropped in a second, at that rate."""
    packet_bytes: Annotated[Bytes, within(60, 64 * KIB, "60B to 64KiB")] | None = Field(
        None, alias="packet"
    )
    """The size of a packet, or of a request as it arrives."""
    descriptors: Annotated[Count, within(8, 32768)] | None = Field(None, alias="ring")
    """Descriptors in each receive ring."""

    @property
    def arrivals_per_second(self) -> float | None:
        """A service's requests, or a forwarder's packets."""
        return self.requests_per_second or self.packets_per_second

    @property
    def has_packets(self) -> bool:
        """As a forwarder has."""
        size_bytes = None if self.requests_per_second else self.packet_bytes
        return bool(self.packets_per_second or size_bytes or self.descriptors)

    @property
    def latencies_seconds(self) -> dict[PercentileName, float]:
        return {name: each.seconds for name in PERCENTILES if (each := getattr(self, name))}

    @property
    def fitted_latencies_seconds(self) -> dict[PercentileName, float]:
        """A service's. A short simulation has too few requests to show a p999."""
        given = self.latencies_seconds if self.requests_per_second else {}
        return {name: seconds for name, seconds in given.items() if name != "p999"}

    @property
    def guessed_latencies(self) -> list[PercentileName]:
        """Those that are not given, but for a service's below one that is fitted."""
        highest = max((PERCENTILES[name] for name in self.fitted_latencies_seconds), default=0)
        given = self.latencies_seconds
        return [name for name, each in PERCENTILES.items() if name not in given and each > highest]

    def with_sizes_of(self, other: "Known") -> Self:
        """Where it has none itself. Latencies and drops hold only at the other's own rate."""
        descriptors = None if self.requests_per_second else self.descriptors or other.descriptors
        sizes = {
            "packet_bytes": self.packet_bytes or other.packet_bytes,
            "descriptors": descriptors,
        }
        return self.model_copy(update=sizes)

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if self.requests_per_second and self.has_packets:
            raise BadKey("requests", "give a service's requests or a forwarder's packets, not both")
        if self.latencies_seconds and not self.arrivals_per_second:
            first = next(iter(self.latencies_seconds))
            raise BadKey(first, "needs `requests` or `packets`, the rate at which it was measured")
        if self.drops_per_second is not None and not self.packets_per_second:
            raise BadKey("drops", "needs `packets`, the rate at which they were counted")
        return self

    @model_validator(mode="after")
    def _is_in_order(self) -> Self:
        for (lower, least), (name, seconds) in pairwise(self.latencies_seconds.items()):
            if seconds < least:
                raise BadKey(name, f"cannot be shorter than {lower}")
        if self.drops_per_second and self.drops_per_second >= (self.packets_per_second or 0):
            raise BadKey("drops", "must be fewer than `packets`; both are for each second")
        return self
