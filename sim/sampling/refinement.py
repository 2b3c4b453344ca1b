"""Starting a group of sockets again with more of its sets, once its sample proves too coarse."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ...models.platform import Platform
from ..socket_group import SocketGroup
from ..tenants.spec import Program
from .sets import choose_sample
from .stepping import Shortcuts

Change = Callable[[SocketGroup], None]
_LEAST_LLC_LINES = 4096  # in a sample, since fewer sets are too unlike each other
_MOST_CHANGES = 4096  # so that memory does not grow with the run; after them, the sample stays


@dataclass(frozen=True)
class _Made:
    at_ns: int
    change: Change


class Refiner:
    """Keeps the changes that were made to a group, so that a finer one can be taken through them.

    Samples that were read before stay as they are, since each was within tolerance when it was.
    """

    def __init__(
        self,
        platform: Platform,
        sockets: Sequence[int],
        seed: int,
        programs: Sequence[Program],
        shortcuts: Shortcuts,
    ) -> None:
        self._platform, self._sockets, self._seed = platform, sockets, seed
        self._shortcuts = shortcuts
        needs_all = any(each.workload.needs_every_set(each.cores) for each in programs)
        llc_lines = platform.llc.slices * platform.llc.sets * platform.llc.ways
        coarsest = min(shortcuts.coarsest_sample, max(llc_lines // _LEAST_LLC_LINES, 1))
        coarsest = 1 if needs_all else coarsest
        surveyed = programs if coarsest > 1 else ()
        self._counted = [
            counts
            for program in surveyed
            for counts in program.count_by_set(platform, shortcuts.longest_ns)
        ]
        self.reading_ns: int | None = None  # the window whose counters a policy acts on
        self._history: list[_Made] | None = []
        self.group = self._new_group(coarsest)

    def make(self, change: Change) -> None:
        change(self.group)
        if self._history is not None:
            self._history.append(_Made(self.group.now_ns, change))
            if len(self._history) > _MOST_CHANGES or self.group.one_set_in == 1:
                self.keep_sample()

    def keep_sample(self) -> None:
        """For a caller that is about to act on the caches in ways that cannot be replayed."""
        self._history = None

    def advance(self, until_ns: int, tick: Callable[[], None], until_traces_end: bool) -> None:
        self.group.time.advance(until_ns, tick, until_traces_end)
        while self._history is not None and (
            finer := self.group.time.needed_sample(self.reading_ns)
        ):
            self.refine(finer, tick)
            self.group.time.advance(until_ns, tick, until_traces_end)

    def refine(self, one_set_in: int, tick: Callable[[], None]) -> bool:
        """The new group stands where the old one was last read. False if it is too late."""
        if self._history is None:
            return False
        group = self._new_group(one_set_in)
        for made in (*self._history, _Made(self.group.sampled_at_ns, lambda _: None)):
            group.catch_up(made.at_ns, tick)
            made.change(group)
        self.group = group
        return True

    def _new_group(self, coarsest: int) -> SocketGroup:
        sets = choose_sample(self._platform.l2.sets, self._counted, coarsest)
        return SocketGroup(self._platform, self._sockets, self._seed, sets, self._shortcuts)
