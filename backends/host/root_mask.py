"""The ways left to resctrl's root group, which holds the rest of the system."""

from collections.abc import Iterator, Mapping

from ...models import SocketAllocation, Tenant, WayMask
from ...models.mask import widest_run
from .linux.resctrl import Features
from .other_groups import protected_in


def root_mask(
    wanted: SocketAllocation,
    tenants: Mapping[str, Tenant],
    found: WayMask,
    features: Features,
    avoids_all: bool,
) -> WayMask:
    """The most that it can be kept off: every partition if `avoids_all`, or else those of critical
    and secure tenants, or else those of secure ones. `found` if no way would be left."""
    io_ways = features.io_ways or WayMask(0)
    for ways in _choices(wanted, tenants, avoids_all):
        if not found - ways:
            break
        mask = widest_run(ways & found)
        # Skylake widens a mask that has just one of the I/O ways.
        without_io = widest_run(mask - io_ways) if io_ways - mask else mask
        if without_io.ways >= features.least_ways:
            return without_io
    return found


def _choices(
    wanted: SocketAllocation, tenants: Mapping[str, Tenant], avoids_all: bool
) -> Iterator[WayMask]:
    if avoids_all:
        yield from (wanted.idle & wanted.groups[0].mask, wanted.idle)
    unprotected = insecure = wanted.all_ways
    for group in wanted.groups:
        for tenant in protected_in(group, tenants, wanted.all_ways):
            unprotected -= group.mask
            insecure -= group.mask if tenant.secure else WayMask(0)
    yield from (unprotected, insecure)
