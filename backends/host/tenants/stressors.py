"""Stressors, which on a real machine are stress-ng's, with the arguments of Eberhardt's thesis."""

import pickle
import subprocess
from functools import cache

from ....models import RunError, Stressor
from ....traces.stressors import MEMORY_STRESSORS
from ..linux.dry_run import announce
from ..load.load_generator import LOAD_GENERATOR, Order, Setup, SharedTotals
from .child import Child, log_tail
from .context import HostContext
from .tenant import HostTenant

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
_NEWER_OPTION = "--memrate-method"  # which came with the rate of 0


@cache
def _takes(option: str) -> bool:
    return option in subprocess.run(["stress-ng", "--help"], capture_output=True, text=True).stdout


class StressNg(HostTenant):
    """In its tenant's class, but not in its monitor group."""

    def __init__(self, context: HostContext, stressor: Stressor) -> None:
        super().__init__(context, stressor.beside, "stress-ng")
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
            printed = log_tail(self.context.logs / "stress-ng.log")
            raise RunError(f"stress-ng ended with status {status}{printed}")

    def leave(self) -> None:
        if self._child:
            self._child.end()

    def _start(self) -> None:
        words = _ARGUMENTS[self._stressor.kind].format(workers=len(self.cpus)).split()
        is_stand_in = "--memrate" in words and not _takes(_NEWER_OPTION)
        if is_stand_in:
            self.context.warn(
                "stress-ng before 0.18.11 cannot only read or only write memory, so waylab's own "
                "load generator does"
            )
        if self.context.kernel.dry:
            announce(f"run stress-ng {' '.join(words)} beside {self.tenant}")
            return
        command = LOAD_GENERATOR if is_stand_in else ["stress-ng", *words, "--timeout", "365d"]
        self._child = Child(
            self.context, command, self.context.logs / "stress-ng.log", self.context.scratch
        )
        self.take_in(self._child.id)
        self._child.release(keep_input=is_stand_in)
        if is_stand_in:
            self._order_load(self._child)

    def _order_load(self, child: Child) -> None:
        order = Order(MEMORY_STRESSORS[self._stressor.kind], self.cpus)
        file = self.context.scratch / f"stressor-{child.id}.tally"
        SharedTotals(file, most_cores=len(self.cpus))
        child.send(pickle.dumps(Setup(file, "4K", 0, order)) + pickle.dumps(order))
