"""Placing contiguous partitions side by side."""

from collections.abc import Mapping

from .mask import WayMask

Layout = dict[str, WayMask]


def packed(widths: Mapping[str, int], total_ways: int) -> Layout:
    """From way 0 upward, in the order given."""
    if sum(widths.values()) > total_ways:
        raise ValueError(f"{sum(widths.values())} ways were asked for, of {total_ways}")
    layout, first = {}, 0
    for name, ways in widths.items():
        layout[name] = WayMask.span(first, ways)
        first += ways
    return layout


def resized(layout: Layout, widths: Mapping[str, int], total_ways: int, avoid: WayMask) -> Layout:
    """Gives partitions new widths, keeping their order; new ones go on top.

    Of all such layouts, this takes the one that covers the fewest ways of `avoid`, and then moves
    the fewest ways, since a partition loses its lines in the ways that it leaves.
    """
    order = sorted(layout, key=lambda name: layout[name].first)
    wanted = {name: layout[name].ways for name in order} | dict(widths)
    packed(wanted, total_ways)  # raises unless they fit
    # The cheapest way to place the partitions so far, by the first way that they leave free.
    best: dict[int, tuple[int, Layout]] = {0: (0, {})}
    for name, ways in wanted.items():
        before, best = best, {}
        for first in range(min(before), total_ways - ways + 1):
            cost, placed = min(
                (entry for free, entry in before.items() if free <= first), key=_cost
            )
            mask = WayMask.span(first, ways)
            cost += (mask & avoid).ways * total_ways + (mask - layout.get(name, mask)).ways
            best[first + ways] = cost, placed | {name: mask}
    return min(best.values(), key=_cost)[1]


def _cost(entry: tuple[int, Layout]) -> int:
    return entry[0]


def with_last(layout: Layout, name: str, ways: int, total_ways: int) -> Layout:
    """Puts one partition on the top ways; the others keep their order below it."""
    others = {other: mask for other, mask in layout.items() if other != name}
    below = resized(others, {}, total_ways - ways, WayMask(0))
    return below | {name: WayMask.span(total_ways - ways, ways)}
