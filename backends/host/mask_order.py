"""An order of writes in which groups that share no way, before or after, share none meanwhile."""

from collections.abc import Iterator, Mapping
from typing import Generic, TypeVar

from ...models import WayMask
from ...models.mask import widest_run

Name = TypeVar("Name")


def ordered_writes(
    old: Mapping[Name, WayMask], new: Mapping[Name, WayMask], all_ways: WayMask, least_ways: int
) -> Iterator[tuple[Name, WayMask]]:
    """Groups first get inside their new masks, where they are in nobody's way, and then fill them.

    If there is no room for that, as when every way is a group of its own, they overlap briefly.
    """
    shuffle = _Shuffle(old, new, all_ways, least_ways)
    while write := shuffle.next_write():
        shuffle.now[write[0]] = write[1]
        yield write
    yield from ((name, mask) for name, mask in new.items() if shuffle.now[name] != mask)


class _Shuffle(Generic[Name]):
    def __init__(
        self,
        old: Mapping[Name, WayMask],
        new: Mapping[Name, WayMask],
        all_ways: WayMask,
        least_ways: int,
    ) -> None:
        self.now = dict(old)
        self._new, self._all_ways, self._least_ways = new, all_ways, least_ways
        self._rivals = {
            name: [
                other
                for other in new
                if not old[name].overlaps(old[other]) and not new[name].overlaps(new[other])
            ]
            for name in new
        }
        self._parked: set[Name] = set()

    def next_write(self) -> tuple[Name, WayMask] | None:
        """The gentlest step that helps."""
        outside = [name for name, mask in self._new.items() if self.now[name] - mask]
        if not outside:
            return None
        room = {name: self._clear(name, self._new[name]) for name in outside}
        if whole := [name for name in outside if room[name] == self._new[name]]:
            return whole[0], room[whole[0]]
        if partly := [name for name in outside if room[name].ways >= self._least_ways]:
            return partly[0], room[partly[0]]
        bystanders = [name for name in self._new if name not in outside]
        return self._park(outside) or self._squeeze([*outside, *bystanders])

    def _clear(self, name: Name, ways: WayMask) -> WayMask:
        for rival in self._rivals[name]:
            ways -= self.now[rival]
        return widest_run(ways)

    def _park(self, outside: list[Name]) -> tuple[Name, WayMask] | None:
        """Moves a group that is in another's way to ways that nobody waits for."""
        for name in outside:
            awaited = WayMask(0)
            for rival in self._rivals[name]:
                awaited |= self._new[rival] if rival in outside else WayMask(0)
            spot = self._clear(name, self._all_ways - awaited)
            helps = self.now[name].overlaps(awaited) and spot.ways >= self._least_ways
            if helps and name not in self._parked:
                self._parked.add(name)
                return name, spot
        return None

    def _squeeze(self, names: list[Name]) -> tuple[Name, WayMask] | None:
        for name in names:
            if (mask := self.now[name]).ways > self._least_ways and self._rivals[name]:
                return name, WayMask.span(mask.first, self._least_ways)
        return None
