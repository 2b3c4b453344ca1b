"""Placing contiguous partitions side by side."""

from collections.abc import Collection, Mapping

from .mask import WayMask

Layout = dict[str, WayMask]


def packed(widths: Mapping[str, int], total_ways: int) -> Layout:
    """From way 0 upward, in the order given."""
    if sum(widths.values()) > total_ways:
        each = ", ".join(f"{ways} for {name}" for name, ways in widths.items())
        raise ValueError(
            f"{sum(widths.values())} ways were asked for, of {total_ways}: {each}, side by side"
        )
    layout, first = {}, 0
    for name, ways in widths.items():
        layout[name] = WayMask.span(first, ways)
        first += ways
    return layout


def resized(layout: Layout, widths: Mapping[str, int], total_ways: int, avoid: WayMask) -> Layout:
    """Gives partitions new widths, keeping their order; new ones go on top."""
    order = sorted(layout, key=lambda name: layout[name].first)
    wanted = {name: layout[name].ways for name in order} | dict(widths)
    return in_order(wanted, layout, total_ways, avoid)


def in_order(
    widths: Mapping[str, int],
    before: Layout,
    total_ways: int,
    avoid: WayMask,
    favoured: Collection[str] = (),
) -> Layout:
    """Places partitions upward in the order given, with gaps where they help.

    Of all such layouts, this takes the one where the `favoured`, and then all, cover the fewest
    ways of `avoid`, and then the one that moves the fewest ways, since a partition loses its lines
    in the ways that it leaves.
    """
    tight = packed(widths, total_ways)
    # The cheapest way to place the partitions so far, by the most ways that it leaves in gaps.
    best: list[tuple[int, tuple[int, ...]]] = [(0, ())] * (total_ways - sum(widths.values()) + 1)
    for name, mask in tight.items():
        penalty = (total_ways + 1) ** (2 if name in favoured else 1)
        new_ways = ~before[name].bits if name in before else 0
        for gaps, (cost, placed) in enumerate(best):
            bits = mask.bits << gaps
            cost += (bits & avoid.bits).bit_count() * penalty + (bits & new_ways).bit_count()
            cheaper_below = gaps and best[gaps - 1][0] <= cost
            best[gaps] = best[gaps - 1] if cheaper_below else (cost, (*placed, bits))
    return dict(zip(tight, map(WayMask, best[-1][1]), strict=True))


def with_last(layout: Layout, name: str, ways: int, total_ways: int) -> Layout:
    """Puts one partition on the top ways; the others keep their order below it."""
    others = {other: mask for other, mask in layout.items() if other != name}
    below = resized(others, {}, total_ways - ways, WayMask(0))
    return below | {name: WayMask.span(total_ways - ways, ways)}
