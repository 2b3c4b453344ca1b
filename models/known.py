"""What an operator knows of a tenant beyond its hardware counters, for `waylab fit`."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from .parsing.settings import BadKey, Settings, within
from .parsing.units import KIB, Bytes, Count, Duration, PerSecond


class Known(Settings):
    """Requests make it a service, and packets a forwarder."""

    requests_per_second: Annotated[PerSecond, within(1, 2e7, "1 to 20M a second")] | None = Field(
        None, alias="requests"
    )
    """Requests a second."""
    p99: Annotated[Duration, within(1, 10**12, "1ns to 1000s")] | None = None
    """The 99th percentile of latency at that rate."""
    packets_per_second: Annotated[PerSecond, within(1, 2e9, "1 to 2G a second")] | None = Field(
        None, alias="packets"
    )
    """Packets a second."""
    packet_bytes: Annotated[Bytes, within(60, 64 * KIB, "60B to 64KiB")] | None = Field(
        None, alias="packet"
    )
    """The size of a packet."""
    descriptors: Annotated[Count, within(8, 32768)] | None = Field(None, alias="ring")
    """Descriptors in each receive ring."""

    @property
    def has_packets(self) -> bool:
        return bool(self.packets_per_second or self.packet_bytes or self.descriptors)

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if self.requests_per_second and self.has_packets:
            raise BadKey("requests", "give a service's requests or a forwarder's packets, not both")
        if self.p99 and not self.requests_per_second:
            raise BadKey("p99", "needs `requests`, the rate at which it was measured")
        return self
