"""A secure tenant keeps its ways from all who are out of them now, whatever a search would gain.

It may get more. It gives none up, since a static allocation does not sanitize them.
"""

from collections.abc import Mapping, Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

from ...models import Tenant, WayMask
from ...models.mask import widest_run


class OwnWays(NamedTuple):
    mask: WayMask
    sharers: frozenset[int]  # the units that overlap it already, perhaps at other times, and itself


def own_ways(units: Sequence[Sequence[Tenant]], all_ways: WayMask) -> dict[int, OwnWays]:
    """Of the units that have a secure tenant, unless each of their neighbours shares with them."""
    masks = [unit[0].initial_mask or all_ways for unit in units]
    sockets = [unit[0].socket for unit in units]
    found = {}
    for index in (n for n, unit in enumerate(units) if any(tenant.secure for tenant in unit)):
        sharers = _sharers(index, masks, sockets)
        if len(sharers) == 1 or len(sharers) < sockets.count(sockets[index]):
            found[index] = OwnWays(masks[index], sharers)
    return found


def are_kept(own: Mapping[int, OwnWays], masks: Sequence[WayMask], sockets: Sequence[int]) -> bool:
    return all(
        not mask - masks[unit] and _sharers(unit, masks, sockets) <= sharers
        for unit, (mask, sharers) in own.items()
    )


def keeping(
    own: Mapping[int, OwnWays], masks: Sequence[WayMask], sockets: Sequence[int], all_ways: WayMask
) -> list[WayMask]:
    """Near masks that keep those ways, as far as there is room for the other units."""
    secure = {u: masks[u] if not mask - masks[u] else mask for u, (mask, _) in own.items()}

    def beside_them(unit: int) -> WayMask:
        apart = (u for u in secure if sockets[u] == sockets[unit] and unit not in own[u].sharers)
        taken = reduce(or_, (secure[u] for u in apart), WayMask(0))
        return widest_run(masks[unit] - taken) or widest_run(all_ways - taken) or masks[unit]

    return [secure.get(unit) or beside_them(unit) for unit in range(len(masks))]


def _sharers(unit: int, masks: Sequence[WayMask], sockets: Sequence[int]) -> frozenset[int]:
    neighbours = (u for u, socket in enumerate(sockets) if socket == sockets[unit])
    return frozenset(u for u in neighbours if masks[unit].overlaps(masks[u]))
