"""Stressors, which on a real machine are stress-ng's, with the arguments of Eberhardt's thesis."""

import subprocess
from functools import cache

from ....models import RunError, Stressor
from ..linux.dry_run import announce
from .child import Child, log_tail
from .context import Site
from .tenant import Resident

# The thesis asks for 0 workers, which is one for each of the machine's CPUs: here, the stressor's.
_ARGUMENTS = {
    "llc": "--cache {workers} --cache-level 3 --cache-no-affinity",
    "memory-read": "--memrate {workers} --memrate-rd-mbs 1000000 --memrate-wr-mbs 0 "
    "--memrate-bytes 500M",
    "memory-write": "--memrate {workers} --memrate-wr-mbs 1000000 --memrate-rd-mbs 0 "
    "--memrate-method write64nt",
    "system-call": "--futex {workers}",
    "prefetch": "--stream {workers} --stream-madvise hugepage --stream-index 0",
}
_NEWER_OPTION = "--memrate-method"


@cache
def _takes(option: str) -> bool:
    return option in subprocess.run(["stress-ng", "--help"], capture_output=True, text=True).stdout


class StressNg(Resident):
    """In its tenant's class, but not in its monitor group."""

    def __init__(self, site: Site, stressor: Stressor) -> None:
        super().__init__(site, stressor.beside, "stress-ng")
        self._stressor = stressor
        self._child: Child | None = None
        self._has_started = stressor.kind == "idle"

    def processes(self) -> set[int]:
        return self._child.family() if self._child else set()

    def tend(self) -> None:
        if not self._has_started:
            self._has_started = True
            self._start()
        elif self._child and (status := self._child.exit_status) is not None:
            printed = log_tail(self.site.logs / "stress-ng.log")
            raise RunError(f"stress-ng ended with status {status}{printed}")

    def leave(self) -> None:
        if self._child:
            self._child.end()

    def _start(self) -> None:
        words = _ARGUMENTS[self._stressor.kind].format(workers=len(self.cpus)).split()
        if _NEWER_OPTION in words and not _takes(_NEWER_OPTION):
            words = words[: words.index(_NEWER_OPTION)]
            self.site.warn(
                f"this stress-ng has no {_NEWER_OPTION}, so not all its writes are non-temporal"
            )
        if self.site.kernel.dry:
            announce(f"run stress-ng {' '.join(words)} beside {self.tenant}")
            return
        log = self.site.logs / "stress-ng.log"
        self._child = Child(self.site, ["stress-ng", *words], log, self.site.scratch)
        self.take_in(self._child.id)
        self._child.release()
