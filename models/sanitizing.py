"""What both backends share of sanitizing: its options, and who holds what while it lasts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, get_args

from pydantic import Field

from .allocation import Allocation
from .decision import Sanitize
from .mask import WayMask, widest_run
from .parsing.settings import Settings, any_case, within
from .parsing.units import GIB, KIB, MIB, Bytes, Count
from .tenant import PageSize

_HUGE_PAGE_BYTES = 2 * MIB


class SanitizerOptions(Settings):
    """A scenario's `sanitizer` block."""

    pages: Annotated[PageSize, any_case(*get_args(PageSize))] = "2M"
    """The page size of the buffer that overwrites a way."""
    buffer_bytes: Annotated[Bytes, within(4 * KIB, GIB, "4KiB to 1GiB")] | None = Field(
        None, alias="buffer"
    )
    """The size of that buffer. By default, one way rounded up to whole huge pages."""
    flushes: Annotated[Count, within(10, 10**5)] = 2500
    """On the host, how often each line is flushed to find its slice."""
    accept_unverified: bool = False
    """On the host, runs even if the buffer cannot be shown to cover a way."""

    def buffer_bytes_for(self, way_bytes: int) -> int:
        """By default the paper's: one way, in whole huge pages."""
        return self.buffer_bytes or way_bytes + -way_bytes % _HUGE_PAGE_BYTES


def withheld(allocation: Allocation, sanitize: Sequence[Sanitize]) -> Allocation:
    """Without the ways and CPUs that are being cleared. Whoever has nothing else is paused."""
    cpus = {cpu for each in sanitize for cpu in each.cpus}
    for name, held in allocation.cpus.items():
        allocation = allocation.with_cpus(name, (cpu for cpu in held if cpu not in cpus))
        if not allocation.cpus[name]:
            allocation = allocation.with_paused(name)
    for each in sanitize:
        for group in allocation.sockets[each.socket].groups if each.ways else ():
            left = widest_run(group.mask - (each.ways or WayMask(0)))
            if left and group.tenants:
                allocation = allocation.with_group(replace(group, mask=left), socket=each.socket)
            for name in () if left else group.tenants:
                allocation = allocation.with_paused(name)
    return allocation
