"""Which partition holds each of one socket's ways, shares of bandwidth and classes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from heapq import heappop, heappush
from itertools import groupby

from ...models import DEFAULT_GROUP, Allocation, Group, Limits, WayMask
from ...models.limits import BANDWIDTH_STEP_PERCENT


@dataclass(frozen=True, order=True)
class Portion:
    """What a partition takes of its socket."""

    ways: int
    bandwidth_percent: int | None = None  # None: not limited, and not counted

    def __str__(self) -> str:
        limit = f" at {self.bandwidth_percent}% bandwidth" if self.bandwidth_percent else ""
        return f"{self.ways} way{'s' * (self.ways != 1)}{limit}"


class Accountant:
    """Partitions never overlap. The default group has what is left, and at least its least."""

    def __init__(self, limits: Limits, socket: int = 0) -> None:
        self.socket = socket
        self.masks: dict[str, WayMask] = {}
        self.portions: dict[str, Portion] = {}
        self._limits = limits

    @property
    def free_ways(self) -> int:
        """Those that can still be given out, contiguous or not."""
        held = sum(mask.ways for mask in self.masks.values())
        return self._limits.ways - self._limits.least_ways - held

    @property
    def free_bandwidth_percent(self) -> int:
        return 100 - sum(each.bandwidth_percent or 0 for each in self.portions.values())

    @property
    def default_mask(self) -> WayMask:
        """It has to be contiguous, so it loses the holes between partitions."""
        return max(self._free_runs(self.masks), key=lambda run: (run.ways, run.first))

    def fits(self, name: str, portion: Portion) -> bool:
        """Whether there is enough in total, counting what `name` holds already as free."""
        limits, after = self._limits, [*(self.portions | {name: portion}).values()]
        percents = [each.bandwidth_percent for each in after if each.bandwidth_percent]
        return (
            portion.ways >= limits.least_ways
            and sum(each.ways for each in after) + limits.least_ways <= limits.ways
            and sum(percents) <= 100
            and len(after) + 1 <= (limits.classes_with_mba if percents else limits.classes)
        )

    def grant(self, name: str, portion: Portion) -> bool:
        """Gives the smallest free run that is wide enough, repacking if there is none.

        It replaces what `name` held, in the same ways if it can. False if it does not fit.
        """
        if not self.fits(name, portion):
            return False
        others = {other: mask for other, mask in self.masks.items() if other != name}
        for mask in self._places(others, portion.ways, self.masks.get(name)):
            layout = others | {name: mask}
            if any(run.ways >= self._limits.least_ways for run in self._free_runs(layout)):
                break
        else:
            new = {name: portion.ways, DEFAULT_GROUP: self._limits.least_ways}
            layout = _repacked(others, new, self._limits.ways)
            del layout[DEFAULT_GROUP]
        self.masks, self.portions[name] = layout, portion
        return True

    def release(self, name: str) -> None:
        self.masks.pop(name, None)
        self.portions.pop(name, None)

    def written_into(self, allocation: Allocation, limit_default: bool = False) -> Allocation:
        """With a group for each partition, and the socket's other tenants in the default one.

        With `limit_default`, that has only the bandwidth that is left.
        """
        sockets = list(allocation.sockets)
        here = (name for group in sockets[self.socket].groups for name in group.tenants)
        others = tuple(name for name in here if name not in self.masks)
        percent = max(self.free_bandwidth_percent, BANDWIDTH_STEP_PERCENT) if limit_default else 100
        partitions = (
            Group(name, mask, (name,), self.portions[name].bandwidth_percent or 100)
            for name, mask in sorted(self.masks.items())
        )
        groups = Group(DEFAULT_GROUP, self.default_mask, others, percent), *partitions
        sockets[self.socket] = replace(sockets[self.socket], groups=groups)
        return replace(allocation, sockets=tuple(sockets))

    def _places(
        self, others: Mapping[str, WayMask], ways: int, held: WayMask | None
    ) -> Iterator[WayMask]:
        runs = [run for run in self._free_runs(others) if run.ways >= ways]
        if held and any(not WayMask.span(held.first, ways) - run for run in runs):
            yield WayMask.span(held.first, ways)
        for run in sorted(runs, key=lambda run: run.ways):
            yield WayMask.span(run.first, ways)

    def _free_runs(self, layout: Mapping[str, WayMask]) -> list[WayMask]:
        taken = {way for mask in layout.values() for way in mask}
        stretches = groupby(range(self._limits.ways), key=taken.__contains__)
        runs = ([*ways] for is_taken, ways in stretches if not is_taken)
        return [WayMask.span(run[0], len(run)) for run in runs]


def _repacked(
    held: Mapping[str, WayMask], new: Mapping[str, int], total_ways: int
) -> dict[str, WayMask]:
    """The layout with the new partitions too that takes the fewest ways from those that hold them.

    An A* search that fills the ways from 0 upward. A partition that is not placed yet is sure to
    lose those of its ways that lie behind.
    """
    widths = {name: mask.ways for name, mask in held.items()} | dict(new)
    Placed = tuple[tuple[str, int], ...]
    frontier: list[tuple[int, int, Placed]] = [(0, 0, ())]  # ways lost, -next way, first ways
    visited = set()
    while True:
        _, negated, placed = heappop(frontier)
        way, waiting = -negated, [name for name in widths if name not in dict(placed)]
        if not waiting:
            return {name: WayMask.span(first, widths[name]) for name, first in placed}
        if (way, *waiting) in visited:
            continue
        visited.add((way, *waiting))
        steps = [(way + widths[name], (*placed, (name, way))) for name in waiting]
        if way + sum(widths[name] for name in waiting) < total_ways:
            steps.append((way + 1, placed))
        for after, now_placed in steps:
            firsts = dict(now_placed)
            lost = sum(
                min(abs(firsts.get(name, max(after, mask.first)) - mask.first), mask.ways)
                for name, mask in held.items()
            )
            heappush(frontier, (lost, -after, now_placed))
