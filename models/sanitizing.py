"""What both backends share of sanitizing: its options, and who holds what while it lasts."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import Annotated, Literal

from pydantic import Field

from .allocation import Allocation
from .decision import Sanitize
from .mask import WayMask
from .settings import Settings, any_case, within
from .units import GIB, KIB, Bytes


class SanitizerOptions(Settings):
    """A scenario's `sanitizer` block."""

    pages: Annotated[Literal["4K", "2M", "1G"], any_case("4K", "2M", "1G")] = "2M"
    buffer_bytes: Annotated[Bytes, within(4 * KIB, GIB, "4KiB to 1GiB")] | None = Field(
        None, alias="buffer"
    )
    accept_unverified: bool = False  # on the host: run although coverage cannot be shown


def withheld(allocation: Allocation, sanitize: Sequence[Sanitize]) -> Allocation:
    """Without the ways and CPUs that are being cleared. Whoever has nothing else is paused."""
    cpus = {cpu for each in sanitize for cpu in each.cpus}
    for name, held in allocation.cpus.items():
        allocation = allocation.with_cpus(name, (cpu for cpu in held if cpu not in cpus))
        if not allocation.cpus[name]:
            allocation = allocation.with_paused(name)
    for each in sanitize:
        for group in allocation.sockets[each.socket].groups if each.ways else ():
            left = _longest_run(group.mask - (each.ways or WayMask(0)))
            if left and group.tenants:
                allocation = allocation.with_group(replace(group, mask=left), socket=each.socket)
            for name in () if left else group.tenants:
                allocation = allocation.with_paused(name)
    return allocation


def _longest_run(mask: WayMask) -> WayMask:
    runs = [[*run] for _, run in groupby(enumerate(mask), key=lambda pair: pair[1] - pair[0])]
    longest = max(runs, key=len, default=[])
    return WayMask.span(longest[0][1], len(longest)) if longest else WayMask(0)
