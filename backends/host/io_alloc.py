"""AMD's counterpart of DDIO's mask, which resctrl has from Zen 5 on."""

from collections.abc import Iterator

from ...models import Limits, RunError, WayMask
from .capabilities import Survey
from .restore.journal import Journal
from .restore.undo import IoMasks


class IoAlloc:
    """It acts as DdioRegister does. An empty mask leaves an L3 as it was found."""

    def __init__(self, survey: Survey, limits: Limits) -> None:
        self._resctrl = survey.resctrl
        self._cache_ids = survey.cache_ids(limits)
        self._found = self._resctrl.io_masks()
        self._entry: IoMasks | None = None  # for the last write
        self.readable, self.obstacle = True, survey.resctrl_obstacle

    def read(self, socket: int) -> WayMask:
        masks = self._resctrl.io_masks() or {}
        return WayMask(next((masks.get(each, 0) for each in self._cache_ids[socket]), 0))

    def refusal(self, socket: int, mask: WayMask) -> str | None:
        if self.obstacle and mask and mask != self.read(socket):
            return f"io_alloc's mask cannot be set to {mask}: {self.obstacle}"
        return None

    def write(self, socket: int, mask: WayMask, journal: Journal) -> None:
        if problem := self.refusal(socket, mask):
            raise RunError(problem)
        now, found = self._resctrl.io_masks(), self._found or {}
        wanted = {each: mask.bits or found.get(each, 0) for each in self._cache_ids[socket]}
        if any((now or {}).get(each, 0) != bits for each, bits in wanted.items()):
            # Turning it on gives I/O every way of each L3, which nobody has asked for.
            every = (each for ids in self._cache_ids for each in ids)
            self._write((now or dict.fromkeys(every, 0)) | wanted, journal)

    def put_back(self, journal: Journal) -> Iterator[str]:
        """Says if another program had changed it. Its setting is then the one to restore."""
        if self._entry and (theirs := self._resctrl.io_masks()) != (ours := self._entry.wrote[0]):
            self._found = theirs
            self._write(ours, journal)
            yield "another program changed io_alloc; waylab put its own masks back"

    def _write(self, masks: dict[int, int], journal: Journal) -> None:
        journal.record(pending := IoMasks(self._found, wrote=()))
        with self._resctrl.locked():
            self._resctrl.set_io_masks(masks)
            entry = IoMasks(self._found, wrote=(self._resctrl.io_masks() or {},))
        journal.record(entry)
        journal.forget(*(each for each in (pending, self._entry) if each and each != entry))
        self._entry = entry
