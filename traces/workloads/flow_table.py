"""A hash table in which each packet's flow is looked up."""

from dataclasses import dataclass

from ...models import _native
from ...models.parsing.units import LINE_BYTES


@dataclass(frozen=True)
class FlowTable:
    """A NIC hashes each flow to one queue, so each queue has a part of the table to itself."""

    flows: int
    entry_lines: int
    writes: bool = False
    work_cycles: float = 0
    cached_flows: int = 0  # if given, it caches so many for each queue, in front of the next table

    def size_bytes(self, queues: int) -> int:
        entries = queues * self._queue_entries(queues)
        return (entries // _native.FLOWS_PER_BUCKET + entries * self.entry_lines) * LINE_BYTES

    def for_queue(self, region: _native.Region, queue: int, queues: int) -> _native.FlowTable:
        entries = self._queue_entries(queues)
        flows = self.flows * (queue + 1) // queues - self.flows * queue // queues
        return _native.FlowTable(
            region=region,
            first_flow=queue * entries,
            flows=max(flows, 1),
            first_entry_line=queues * entries // _native.FLOWS_PER_BUCKET,
            entry_lines=self.entry_lines,
            writes=self.writes,
            work_cycles=self.work_cycles,
            cached_flows=self.cached_flows,
        )

    def _queue_entries(self, queues: int) -> int:
        """In whole buckets."""
        entries = min(-(-self.flows // queues), self.cached_flows or self.flows)
        return entries + -entries % _native.FLOWS_PER_BUCKET


def switch_tables(flows: int) -> tuple[FlowTable, ...]:
    """For one direction through Open vSwitch. Its exact-match cache has 8,192 entries of about
    512 bytes for both. A miss there goes to the classifier, which about doubles a packet's cost."""
    return FlowTable(flows, 8, cached_flows=4096), FlowTable(flows, 2, work_cycles=250)
