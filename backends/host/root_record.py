"""What the root group would have without waylab, and so gets back at the end."""

from collections.abc import Iterator
from contextlib import contextmanager

from .linux.resctrl import Schemata
from .restore.journal import Journal
from .restore.undo import RootMasks
from .schemata_changes import merged


class RootRecord:
    def __init__(self, journal: Journal, found: Schemata) -> None:
        self._journal, self.originals = journal, found
        self._entry: RootMasks | None = None

    def adopt(self, theirs: Schemata) -> None:
        """Values that another program has set."""
        self.originals = merged(self.originals, theirs)

    def note_changes(self, found: Schemata, ours: Schemata) -> Schemata:
        """Adopts and gives those of the values that waylab has not written."""
        theirs: Schemata = {}
        for resource, values in found.items():
            known, written = self.originals.get(resource, {}), ours.get(resource, {})
            for cache_id, value in values.items():
                if cache_id not in written and value != known.get(cache_id):
                    theirs.setdefault(resource, {})[cache_id] = value
        self.adopt(theirs)
        return theirs

    def no_wider(self, masks: Schemata, least_ways: int) -> Schemata:
        """It may have had other ways for code than for data, or on each L3."""

        def narrowed(bits: int, original: int) -> int:
            return bits & original if (bits & original).bit_count() >= max(least_ways, 1) else bits

        return {
            key: {each: narrowed(bits, self.originals[key][each]) for each, bits in own.items()}
            for key, own in masks.items()
        }

    @contextmanager
    def journalled(self, wrote: Schemata) -> Iterator[None]:
        """Around a write, after which these are all of waylab's values."""
        before = {key: {each: self.originals[key][each] for each in wrote[key]} for key in wrote}
        self._journal.record(entry := RootMasks(before, wrote=(wrote,)))
        yield
        earlier, self._entry = self._entry, entry
        if earlier and earlier != entry:
            self._journal.forget(earlier)
