"""What workloads with a device share: rings and buffers in memory, and how DDIO treats them."""

from dataclasses import dataclass
from functools import lru_cache
from math import gcd
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

import numpy as np
from pydantic import Field, model_validator

from ...models import InputError, WayMask, _native
from ...models.parsing.settings import Settings, any_case, within
from ...models.parsing.units import LINE_BYTES, Count
from ..workload import MOST_BYTES, Addresses, Device, Lines, Mapping, Workload
from .flow_table import FlowTable

DdioMode = Annotated[Literal["on", "off", "headers"], any_case("on", "off", "headers")]
Touch = Literal["none", "header", "all"]
WorkCycles = Annotated[float, within(0, 10**7)]

BURST_PACKETS = 32
USUAL_LOADS_IN_FLIGHT = 4  # a DPDK program prefetches within a burst
_DESCRIPTORS_PER_LINE = 4
_PAGE_LINES = 64
_LARGE_BLOCK_LINES = 1024
_SLACK_LINES = 512  # scattered buffers never split evenly, and 32 KiB hardly presses on an L2


def lines_in(size_bytes: int) -> int:
    return -(-size_bytes // LINE_BYTES)


class DdioChoice(Settings):
    """`ddio: off` is short for `ddio: {mode: off}`."""

    mode: DdioMode | None = None
    """`off` sends device writes to memory, and `headers` caches only each packet's first line. Both
    need a `what_if`."""
    mask: WayMask | None = None
    """The ways that devices may fill. In a workload it needs a `what_if`."""

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, given: Any) -> Any:
        return {"mode": given} if isinstance(given, str) else given


@dataclass(frozen=True)
class QueueMemory:
    """Two rings for each queue, each on its own pages, and then a pool of buffers."""

    queues: int
    descriptors: int  # of the receive ring, each with a buffer
    send_descriptors: int
    held_buffers: int  # that have been sent, and wait to be freed
    least_pool_buffers: int
    buffer_lines: int
    headroom_lines: int

    @property
    def mapping(self) -> Mapping:
        lines = self.ring_line(self.queues, 0) + self._pool_buffers * self.buffer_lines
        return Mapping(lines * LINE_BYTES, shared=True)

    @property
    def usual_buffers(self) -> int:
        """That a queue cycles through while nothing waits to be sent."""
        return min(self.descriptors + self.held_buffers + BURST_PACKETS, self._queue_buffers)

    def ring_line(self, queue: int, outgoing: int) -> int:
        descriptors = max(self.descriptors, self.send_descriptors)
        pages = -(-descriptors // (_DESCRIPTORS_PER_LINE * _PAGE_LINES))
        return (2 * queue + outgoing) * pages * _PAGE_LINES

    def buffers(self, key: int) -> Addresses:
        """By queue, the first lines of the buffers that it may need: scattered over the pool, as
        they are once a program has run for a while."""
        chosen = _shuffled(self._pool_buffers, key)[: self.queues * self._queue_buffers]
        lines = chosen * np.uint64(self.buffer_lines) + np.uint64(self.ring_line(self.queues, 0))
        return lines.reshape(self.queues, -1)

    def survey(self, key: int, mapping: int, data_lines: int, touched_lines: int) -> list[Lines]:
        starts = self.buffers(key)[:, : self.usual_buffers].ravel()
        data = np.arange(data_lines, dtype=np.uint64) + np.uint64(self.headroom_lines)
        packets = np.add.outer(starts[: 2**20 // data_lines], data).ravel()
        if data_lines < gcd(self.buffer_lines, _PAGE_LINES):
            # Aligned buffers pile up in a few sets, by chance, so no sample stands for the rest.
            return [Lines(packets * LINE_BYTES, mapping, least_kept=len(packets))]
        descriptors = np.arange(-(-self.descriptors // _DESCRIPTORS_PER_LINE), dtype=np.uint64)
        # A kind of line that is never simulated would always hit. Beside large blocks that the
        # core reads, that hardly counts.
        least = 2 * (touched_lines < _LARGE_BLOCK_LINES)
        least_starts = max(min(len(starts) // 32, 64), least)
        headers = starts + np.uint64(self.headroom_lines)
        return [
            Lines(descriptors * LINE_BYTES, mapping, least, _SLACK_LINES),
            Lines(starts * LINE_BYTES, mapping, least_starts, _SLACK_LINES),
            Lines(headers * LINE_BYTES, mapping, least, _SLACK_LINES),
            Lines(packets * LINE_BYTES, mapping, slack_lines=_SLACK_LINES),
        ]

    @property
    def _queue_buffers(self) -> int:
        return (
            self.descriptors + self.send_descriptors + BURST_PACKETS * bool(self.send_descriptors)
        )

    @property
    def _pool_buffers(self) -> int:
        return max(self.least_pool_buffers, self.queues * self._queue_buffers)


@lru_cache(maxsize=16)
def _shuffled(count: int, key: int) -> Addresses:
    # A bit generator's raw output is stable across NumPy versions; its shuffles are not.
    return np.argsort(np.random.PCG64(key).random_raw(count)).astype(np.uint64)


class DeviceWorkload(Workload):
    """Each core polls a queue of its own that a device fills."""

    does_io = True
    device_kind: ClassVar[str] = "nic"

    touch: Annotated[Touch, any_case(*get_args(Touch))] = "header"
    """How much of each packet the core reads."""
    work_cycles: WorkCycles = Field(0, alias="work")
    """Further cycles for each packet or block."""
    device_socket: Count | None = None
    """Where the device is attached. By default, the tenant's socket."""
    ddio: DdioChoice = Field(default_factory=DdioChoice)
    """A `mode` or a `mask` for this device alone, which needs a `what_if`."""

    @property
    def data_lines(self) -> int:
        """Of its largest packet or block."""
        raise NotImplementedError

    @property
    def device(self) -> Device | None:
        return Device(self.device_kind, self.device_socket, self.ddio.mode, self.ddio.mask)

    def with_ddio_mode(self, mode: str | None) -> Self:
        ddio = self.ddio.model_copy(update={"mode": mode})
        return self.model_copy(update={"ddio": ddio})

    @property
    def overlapped_loads(self) -> float:
        return USUAL_LOADS_IN_FLIGHT

    @property
    def touched_lines(self) -> int:
        return {"none": 0, "header": 1, "all": self.data_lines}[self.touch]

    def queue_count(self, cores: int) -> int:
        return cores

    def queue_memories(self, cores: int) -> list[QueueMemory]:
        """Its first mappings: the tenant's own queues, then any that a switch keeps for it."""
        raise NotImplementedError

    def tables(self) -> list[tuple[FlowTable, ...]]:
        """What each stage looks a packet up in: the switch on the way in, the tenant, and the
        switch on the way out. Only the tenant's, if there is no switch."""
        return [()]

    def traffic(self, queues: int, queue: int, key: int) -> _native.Traffic:
        raise NotImplementedError

    def mappings(self, cores: int) -> list[Mapping]:
        """The queues, and then each stage's tables."""
        queues = self.queue_count(cores)
        return [memory.mapping for memory in self.queue_memories(cores)] + [
            Mapping(table.size_bytes(queues), shared=False)
            for stage in self.tables()
            for table in stage
        ]

    def check_size(self, cores: int) -> None:
        if max(mapping.size_bytes for mapping in self.mappings(cores)) > 2 * MOST_BYTES:
            raise InputError("its buffers take more than 128GiB, which is the limit")

    def survey(self, cores: int, key: int) -> list[Lines]:
        memories = enumerate(self.queue_memories(cores))
        return [
            lines
            for index, each in memories
            for lines in each.survey(key, index, self.data_lines, self.touched_lines)
        ]
