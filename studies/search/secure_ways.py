"""A secure tenant that has its ways to itself keeps them so, whatever a search would gain.

It may get more. It gives none up, since a static allocation does not sanitize them.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from itertools import groupby
from operator import or_

from ...models import Tenant, WayMask


def own_ways(units: Sequence[Sequence[Tenant]], all_ways: WayMask) -> dict[int, WayMask]:
    """Of the units that have a secure tenant, and a mask that overlaps no other on their L3."""
    masks = [unit[0].initial_mask or all_ways for unit in units]
    sockets = [unit[0].socket for unit in units]
    return {
        index: masks[index]
        for index, unit in enumerate(units)
        if any(tenant.secure for tenant in unit) and _is_apart(index, masks, sockets)
    }


def are_kept(own: Mapping[int, WayMask], masks: Sequence[WayMask], sockets: Sequence[int]) -> bool:
    return all(not ways - masks[u] and _is_apart(u, masks, sockets) for u, ways in own.items())


def keeping(
    own: Mapping[int, WayMask], masks: Sequence[WayMask], sockets: Sequence[int], all_ways: WayMask
) -> list[WayMask]:
    """Near masks that keep those ways, as far as there is room for the other units."""
    secure = {u: masks[u] if not ways - masks[u] else ways for u, ways in own.items()}

    def beside_them(mask: WayMask, socket: int) -> WayMask:
        taken = reduce(or_, (m for u, m in secure.items() if sockets[u] == socket), WayMask(0))
        return _widest_run(mask - taken) or _widest_run(all_ways - taken) or mask

    return [secure.get(u) or beside_them(mask, sockets[u]) for u, mask in enumerate(masks)]


def _is_apart(unit: int, masks: Sequence[WayMask], sockets: Sequence[int]) -> bool:
    neighbours = (u for u, socket in enumerate(sockets) if socket == sockets[unit] and u != unit)
    return not any(masks[unit].overlaps(masks[other]) for other in neighbours)


def _widest_run(ways: Iterable[int]) -> WayMask:
    runs = ([*run] for _, run in groupby(enumerate(ways), lambda each: each[1] - each[0]))
    widest = max(runs, key=len, default=None)
    return WayMask.span(widest[0][1], len(widest)) if widest else WayMask(0)
