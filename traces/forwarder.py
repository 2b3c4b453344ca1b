"""A DPDK-style packet forwarder: its traffic, and where its rings and buffers lie."""

from functools import lru_cache
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from ..models import _native
from ..models.settings import BadKey, any_case, within
from ..models.units import KIB, LINE_BYTES, BitsPerSecond, Bytes, Count
from .workload import Addresses, Lines, Workload

_FRAMING_BYTES = 20  # Ethernet's preamble and the gap between frames
_DESCRIPTOR_BYTES = 16
_HEADROOM_LINES = 4  # DPDK's buffer header and headroom, before the packet
_POOL_BUFFERS = 65535
_SPARE_BUFFERS = 256  # in a core's cache or its transmit queue, on top of those in its ring
_PAGE_LINES = 64


class Forwarder(Workload):
    """Receives packets from a NIC by DDIO and sends each buffer back out."""

    does_io = True

    kind: str = "forwarder"
    bits_per_second: Annotated[BitsPerSecond, within(1e3, 1.6e12, "1kbps to 1600Gbps")] = Field(
        alias="rate"
    )
    packet_bytes: Annotated[Bytes, within(60, 16 * KIB, "60B to 16KiB")] = Field(
        1500, alias="packet"
    )
    descriptors: Annotated[Count, within(8, 32768)] = Field(1024, alias="ring")
    touch: Annotated[Literal["none", "header", "all"], any_case("none", "header", "all")] = "header"
    work_cycles: Annotated[float, within(0, 10**7)] = Field(0, alias="work")
    buffer_bytes: Annotated[Bytes, within(320, 32 * KIB, "320B to 32KiB")] | None = Field(
        None, alias="buffer"
    )
    nic_socket: Count | None = None

    @model_validator(mode="after")
    def _packet_fits(self) -> Self:
        least_bytes = (_HEADROOM_LINES + self.packet_lines) * LINE_BYTES
        if self.buffer_bytes and (
            self.buffer_bytes < least_bytes or self.buffer_bytes % LINE_BYTES
        ):
            raise BadKey("buffer", f"allowed: a multiple of 64B, {least_bytes}B or more")
        return self

    @property
    def packet_lines(self) -> int:
        return -(-self.packet_bytes // LINE_BYTES)

    @property
    def buffer_lines(self) -> int:
        """By default DPDK's 2,368 bytes, or as much more as a jumbo frame needs."""
        if self.buffer_bytes:
            return self.buffer_bytes // LINE_BYTES
        return _HEADROOM_LINES + 1 + max(32, self.packet_lines)

    def same_queues(self, other: "Forwarder") -> bool:
        """Whether a change to `other` can leave rings and buffers as they are."""
        names = "descriptors", "buffer_lines", "nic_socket"
        return all(getattr(self, name) == getattr(other, name) for name in names)

    def load(self, cores: int) -> _native.PacketLoad:
        """What each of the cores' queues receives."""
        wire_bits = (self.packet_bytes + _FRAMING_BYTES) * 8
        return _native.PacketLoad(
            gap_ns=wire_bits * cores / self.bits_per_second * 1e9,
            packet_lines=self.packet_lines,
            touched_lines={"none": 0, "header": 1, "all": self.packet_lines}[self.touch],
            work_cycles=self.work_cycles,
        )

    def queues(self, cores: int, key: int) -> list[_native.QueueLayout]:
        return [
            _native.QueueLayout(
                descriptors=self.descriptors,
                receive_ring_line=2 * core * self._ring_lines,
                transmit_ring_line=(2 * core + 1) * self._ring_lines,
                buffer_lines=buffers.tolist(),
                headroom_lines=_HEADROOM_LINES,
            )
            for core, buffers in enumerate(self._buffers_in_use(cores, key))
        ]

    def mapped_bytes(self, cores: int) -> int:
        lines = 2 * cores * self._ring_lines + self._pool_buffers(cores) * self.buffer_lines
        return lines * LINE_BYTES

    def survey(self, cores: int, key: int) -> list[Lines]:
        metadata = self._buffers_in_use(cores, key).ravel()
        packet = np.arange(self.packet_lines, dtype=np.uint64) + np.uint64(_HEADROOM_LINES)
        used_lines = -(-self.descriptors * _DESCRIPTOR_BYTES // LINE_BYTES)
        return [
            Lines(np.arange(used_lines, dtype=np.uint64) * LINE_BYTES, least_kept=2),
            Lines(metadata * LINE_BYTES),
            Lines(np.add.outer(metadata, packet).ravel() * LINE_BYTES),
        ]

    @property
    def _ring_lines(self) -> int:
        """Each ring starts on a page."""
        return -(-self.descriptors * _DESCRIPTOR_BYTES // (_PAGE_LINES * LINE_BYTES)) * _PAGE_LINES

    def _pool_buffers(self, cores: int) -> int:
        return max(_POOL_BUFFERS, cores * (self.descriptors + _SPARE_BUFFERS))

    def _buffers_in_use(self, cores: int, key: int) -> Addresses:
        """For each core, the first lines of the buffers that it cycles through."""
        chosen = _shuffled(self._pool_buffers(cores), key)
        chosen = chosen[: cores * (self.descriptors + _SPARE_BUFFERS)].reshape(cores, -1)
        return chosen * np.uint64(self.buffer_lines) + np.uint64(2 * cores * self._ring_lines)


@lru_cache(maxsize=16)
def _shuffled(count: int, key: int) -> Addresses:
    # A bit generator's raw output is stable across NumPy versions; its shuffles are not.
    return np.argsort(np.random.PCG64(key).random_raw(count)).astype(np.uint64)
