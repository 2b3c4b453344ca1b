"""A DPDK-style packet application: its traffic, its queues and its flow tables."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field, PlainSerializer, model_validator

from ...models import _native
from ...models.parsing.settings import BadKey, ExistingFile, Settings, added_key, any_case, within
from ...models.parsing.units import GIB, KIB, LINE_BYTES, BitsPerSecond, Bytes, Count, parse_size
from .device import (
    BURST_PACKETS,
    USUAL_LOADS_IN_FLIGHT,
    DeviceWorkload,
    QueueMemory,
    WorkCycles,
    lines_in,
)
from .flow_table import FlowTable, switch_tables
from .pcap import read_capture

Arrivals = Literal["constant", "poisson", "bursty"]
Reclaim = Literal["prompt", "lazy"]
Rate = Annotated[BitsPerSecond, within(1e3, 1.6e12, "1kbps to 1600Gbps")]
LEAST_DESCRIPTORS = 8
Descriptors = Annotated[Count, within(LEAST_DESCRIPTORS, 32768)]

FRAMING_BYTES = 20  # Ethernet's preamble and the gap between frames
_CHECKSUM_BYTES = 4  # which captures leave out
_LEAST_PACKET_BYTES, _MOST_PACKET_BYTES = 60, 64 * KIB
_MOST_WEIGHT = 1000
_IMIX = {64: 7, 594: 4, 1518: 1}
_HEADROOM_LINES = 4  # DPDK's buffer header and headroom, before the packet
_POOL_BUFFERS = 65535


def _parse_packets(written: Any) -> tuple[int, ...]:
    """A size, `imix`, a list of sizes, or sizes with whole weights. Each repeats by its weight."""
    if str(written).strip().lower() == "imix":
        written = _IMIX
    if isinstance(written, dict):
        if not all(
            str(weight).isdecimal() and int(weight) <= _MOST_WEIGHT for weight in written.values()
        ):
            raise ValueError("expected whole weights up to 1000, such as {64B: 7, 1500B: 1}")
        written = [size for size, weight in written.items() for _ in range(int(weight))]
    sizes = tuple(map(parse_size, written if isinstance(written, list | tuple) else [written]))
    if not sizes or min(sizes) < _LEAST_PACKET_BYTES or max(sizes) > _MOST_PACKET_BYTES:
        raise ValueError("allowed: 60B to 64KiB")
    return sizes


def _write_packets(sizes: tuple[int, ...]) -> str | dict[str, int] | list[str]:
    """As weights, if those read back as the same sizes in the same order."""
    weights = {f"{size}B": count for size, count in Counter(sizes).items()}
    if len(sizes) == 1:
        return f"{sizes[0]}B"
    if max(weights.values()) <= _MOST_WEIGHT and _parse_packets(weights) == sizes:
        return weights
    return [f"{size}B" for size in sizes]


class Function(Settings):
    """One network function: a table with an entry for each flow, and some computing."""

    entry_bytes: Annotated[Bytes, within(1, 4 * KIB, "1B to 4KiB")] = Field(64, alias="entry")
    """The size of one flow's entry."""
    writes: bool = False
    """Whether each packet changes its entry."""
    work_cycles: WorkCycles = Field(0, alias="work")
    """Cycles for each packet."""


class Forwarder(DeviceWorkload):
    """Receives packets from a NIC, directly or through a switch, and sends each back out."""

    kind: str = "forwarder"
    bits_per_second: Rate | None = Field(None, alias="rate")
    """Bits a second over all queues, with Ethernet's 20 bytes of framing."""
    packets_bytes: Annotated[
        tuple[int, ...], BeforeValidator(_parse_packets), PlainSerializer(_write_packets)
    ] = Field((1500,), alias="packet")
    """A size, a list of sizes, weights such as `{64B: 7, 1500B: 1}`, or `imix`."""
    arrivals: Annotated[Arrivals, any_case(*get_args(Arrivals))] = "constant"
    """How packets are spaced."""
    burst_packets: Annotated[Count, within(1, 10**6)] = Field(256, alias="burst")
    """The packets in a burst."""
    link_bits_per_second: Rate = Field(100e9, alias="link")
    """The rate within a burst."""
    file: ExistingFile | None = None
    """A pcap or pcapng capture that gives sizes and times. It loops, and `rate` scales it."""
    most_queues: Annotated[Count, within(1, 4096)] | None = Field(None, alias="queues")
    """At most one for each core, which is the default. Cores without one spin."""
    descriptors: Descriptors = Field(1024, alias="ring")
    """Descriptors in each receive ring."""
    send_descriptors: Annotated[Count, within(64, 32768)] | None = added_key(
        None, alias="send_ring"
    )
    """Packets that can wait to be sent: by default 1024, or 2048 through a switch."""
    reclaim: Annotated[Reclaim, any_case(*get_args(Reclaim))] | None = added_key(None)
    """When sent buffers are freed: `prompt` is a burst later, and `lazy` once the send ring is
    nearly full. The default is `lazy` only through a switch."""
    spare_buffers: Annotated[Count, within(0, 65535)] | None = Field(None, alias="spare")
    """In place of `reclaim`: how many sent buffers the driver holds."""
    buffer_bytes: Annotated[Bytes, within(320, 128 * KIB, "320B to 128KiB")] | None = Field(
        None, alias="buffer"
    )
    """The distance between buffers: by default 2368B, or more for jumbo frames."""
    flows: Annotated[Count, within(1, 10**9)] = 1
    """Each packet belongs to a random flow. More than one adds a router's table, unless `functions`
    or `via` is given."""
    functions: tuple[Function, ...] | None = None
    """A chain of network functions."""
    loads_in_flight: Annotated[float, within(1, 64)] = added_key(
        USUAL_LOADS_IN_FLIGHT, alias="parallel"
    )
    """How many reads of headers and of flow tables overlap. It is 1 without prefetching."""
    via: str | None = None
    """The tenant that is its switch."""
    virtio_descriptors: Descriptors = Field(256, alias="virtio_ring")
    """Descriptors between the switch and each of its queues."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.bits_per_second is None and self.file is None:
            raise BadKey("rate", "is required, unless a pcap `file` gives the times")
        if self.arrivals == "bursty" and (self.bits_per_second or 0) > self.link_bits_per_second:
            raise BadKey("rate", "is above `link`, the rate within a burst")
        if self.arrivals != "constant" and self.file:
            raise BadKey("arrivals", "the pcap `file` gives the times")
        if self.buffer_bytes:
            least_bytes = (_HEADROOM_LINES + self.data_lines) * LINE_BYTES
            if self.buffer_bytes < least_bytes or self.buffer_bytes % LINE_BYTES:
                raise BadKey("buffer", f"allowed: a multiple of 64B, {least_bytes}B or more")
        if any(table.size_bytes(1) > 64 * GIB for stage in self.tables() for table in stage):
            raise BadKey("flows", "a flow table may take up to 64GiB")
        return self

    def unmet_needs(self) -> dict[str, str]:
        needs: dict[str, str] = {}
        if self.arrivals != "bursty":
            bursts = "burst_packets", "link_bits_per_second"
            needs |= dict.fromkeys(bursts, "without `arrivals: bursty`")
        if self.file:
            needs["packets_bytes"] = "beside a pcap `file`, which gives the sizes"
        if self.spare_buffers is not None:
            needs["reclaim"] = "beside `spare`"
        if not self.via:
            needs["virtio_descriptors"] = "without `via`"
        return needs

    @property
    def data_lines(self) -> int:
        return lines_in(int(self._sizes_bytes().max()))

    @property
    def switch(self) -> str | None:
        return self.via

    @property
    def overlapped_loads(self) -> float:
        return self.loads_in_flight

    @property
    def held_buffers(self) -> int:
        """Mellanox's driver frees sent buffers a burst at a time. Intel's waits until its send ring
        is nearly full, and that is assumed of a switch."""
        if self.spare_buffers is not None:
            return self.spare_buffers
        is_lazy = self.reclaim == "lazy" if self.reclaim else bool(self.via)
        return self._send_descriptors - BURST_PACKETS if is_lazy else BURST_PACKETS

    @property
    def ring_descriptors(self) -> int:
        return self.descriptors

    def ring_buffer_bytes(self, cores: int) -> int:
        buffers = self.queue_count(cores) * (self.descriptors + self.held_buffers)
        return buffers * self.data_lines * LINE_BYTES

    def with_ring_share(self, share: float) -> Self:
        descriptors = max(int(self.descriptors * share), LEAST_DESCRIPTORS)
        spare = int(self.held_buffers * share)
        return self.model_copy(update={"descriptors": descriptors, "spare_buffers": spare})

    def tables(self) -> list[tuple[FlowTable, ...]]:
        """Flows with no function and no switch to look them up get a router's table."""
        functions = self.functions
        if functions is None:
            functions = (Function(),) if self.flows > 1 and not self.via else ()
        own = tuple(
            FlowTable(self.flows, lines_in(each.entry_bytes), each.writes, each.work_cycles)
            for each in functions
        )
        return [switch_tables(self.flows), own, switch_tables(self.flows)] if self.via else [own]

    @property
    def is_steady(self) -> bool:
        return not self.file

    def check_files(self) -> None:
        self._sizes_bytes()

    def queue_count(self, cores: int) -> int:
        return min(self.most_queues or cores, cores)

    def queue_memories(self, cores: int) -> list[QueueMemory]:
        # By default DPDK's 2,368 bytes, or as much more as a jumbo frame needs.
        default_lines = _HEADROOM_LINES + 1 + max(32, self.data_lines)
        nic = QueueMemory(
            queues=self.queue_count(cores),
            descriptors=self.descriptors,
            send_descriptors=max(self._send_descriptors, self.held_buffers + BURST_PACKETS),
            held_buffers=self.held_buffers,
            least_pool_buffers=_POOL_BUFFERS,
            buffer_lines=lines_in(self.buffer_bytes or 0) or default_lines,
            headroom_lines=_HEADROOM_LINES,
        )
        if not self.via:
            return [nic]
        ring = self.virtio_descriptors
        return [replace(nic, descriptors=ring, send_descriptors=ring, held_buffers=0), nic]

    def traffic(self, queues: int, queue: int, key: int) -> _native.Traffic:
        sizes_bytes = self._sizes_bytes()
        wire_bits = (sizes_bytes + FRAMING_BYTES) * 8
        if self.file:
            return self._captured_traffic(self.file, wire_bits.sum(), queues, queue)
        assert self.bits_per_second
        shape = _native.TrafficShape(
            poisson=self.arrivals == "poisson",
            burst=-(-self.burst_packets // queues) if self.arrivals == "bursty" else 1,
            burst_spread=self.bits_per_second / self.link_bits_per_second,
        )
        gaps_ns = wire_bits * queues / self.bits_per_second * 1e9
        return _native.Traffic(gaps_ns.tolist(), _lines(sizes_bytes), shape, key)

    def _captured_traffic(self, file: Path, bits: int, queues: int, queue: int) -> _native.Traffic:
        """The capture loops, sped up or slowed to `rate` if given. Queues take packets in turn."""
        times_ns, sizes_bytes = read_capture(file)[0], self._sizes_bytes()
        loop_ns = times_ns[-1] * len(times_ns) / (len(times_ns) - 1)
        scale = bits / self.bits_per_second * 1e9 / loop_ns if self.bits_per_second else 1
        repeats = queues if len(times_ns) < 2**16 else 1  # so that every queue gets its share
        looped_ns = np.add.outer(np.arange(repeats) * loop_ns, times_ns).ravel()[queue::queues]
        gaps_ns = np.diff(looped_ns, append=looped_ns[0] + repeats * loop_ns) * scale
        lines = _lines(np.tile(sizes_bytes, repeats)[queue::queues])
        shape = _native.TrafficShape(recorded=True, first_ns=looped_ns[0] * scale)
        return _native.Traffic(gaps_ns.tolist(), lines, shape, 0)

    @property
    def _send_descriptors(self) -> int:
        """By default as DPDK's examples have it, or as Open vSwitch does."""
        return self.send_descriptors or (2048 if self.via else 1024)

    def _sizes_bytes(self) -> NDArray[np.int64]:
        if self.file:
            return np.maximum(read_capture(self.file)[1], _LEAST_PACKET_BYTES) + _CHECKSUM_BYTES
        return np.array(self.packets_bytes)


def _lines(sizes_bytes: NDArray[np.int64]) -> list[int]:
    return list(map(lines_in, sizes_bytes.tolist()))
