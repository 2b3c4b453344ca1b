"""A disk that DMAs blocks into memory."""

from typing import Annotated, get_args

from pydantic import Field

from ...models import _native
from ...models.parsing.settings import any_case, within
from ...models.parsing.units import MIB, Bytes, BytesPerSecond, Count
from .device import DeviceWorkload, QueueMemory, Touch, lines_in


class Storage(DeviceWorkload):
    """Reads blocks from a disk as fast as the disk and the cores allow; nothing is dropped."""

    device_kind = "disk"

    kind: str = "storage"
    bytes_per_second: Annotated[BytesPerSecond, within(1e3, 2e11, "1kB/s to 200GB/s")] = Field(
        alias="rate"
    )
    """Bytes a second, if the cores keep up."""
    block_bytes: Annotated[Bytes, within(512, 4 * MIB, "512B to 4MiB")] = Field(
        128 * 1024, alias="block"
    )
    """The size of one read."""
    blocks_in_flight: Annotated[Count, within(1, 256)] = Field(32, alias="depth")
    """Blocks in flight for each core."""
    touch: Annotated[Touch, any_case(*get_args(Touch))] = "all"
    """How much of each block the core reads."""

    @property
    def data_lines(self) -> int:
        return lines_in(self.block_bytes)

    def queue_memories(self, cores: int) -> list[QueueMemory]:
        return [
            QueueMemory(
                queues=cores,
                descriptors=self.blocks_in_flight,
                send_descriptors=0,
                held_buffers=0,
                least_pool_buffers=0,
                buffer_lines=1 + self.data_lines,
                headroom_lines=1,
            )
        ]

    def traffic(self, queues: int, queue: int, key: int) -> _native.Traffic:
        gap_ns = self.block_bytes * queues / self.bytes_per_second * 1e9
        return _native.Traffic([gap_ns], [self.data_lines], _native.TrafficShape(), key)
