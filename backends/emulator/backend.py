"""The simulator in step with the wall clock, under whatever a command writes to its files."""

import time
from collections.abc import Sequence
from typing import Any

from ...models import Decision, Duration, InputError, Observation
from ...models.parsing.units import NS_PER_SECOND
from ...policies import Policy
from ..backend import Progress
from ..plan.timeline import Timeline
from ..simulated import Simulated
from .namespace import Namespace

_TICK = Duration("50ms")
_NOTABLE_LAG_NS = 4 * _TICK


class Emulated(Simulated):
    """The simulator is a tick ahead: it simulates one, and then waits for the clock to pass it."""

    def __init__(self, timeline: Timeline, exact: bool, command: Sequence[str]) -> None:
        if timeline.job_kinds:
            raise InputError("jobs need a scheduler, which resctrl has no file for; use tenants")
        if timeline.platform.vendor != "intel":
            raise InputError("the emulator presents a Xeon; choose a platform of Intel's")
        if timeline.platform.llc.nodes > 1:
            raise InputError(
                "the emulator presents a Xeon without sub-NUMA clustering; choose another "
                "platform, or add --set platform.llc.nodes=1"
            )
        super().__init__(timeline, exact)
        self.namespace = Namespace(timeline)
        self._command = command
        self._start_ns: int | None = None
        self._due_ns = self._longest_lag_ns = 0

    @property
    def is_stopping(self) -> bool:
        return self.namespace.status is not None

    def advance(self, until_ns: int, progress: Progress, until_traces_end: bool) -> int:
        self._due_ns = super().advance(until_ns, progress, until_traces_end)
        return self._due_ns

    def await_clock(self, shown_from_ns: int) -> None:
        """Counts from that time on have just been shown. The clock starts with the first ones."""
        if self._start_ns is None:
            self.namespace.start(self._command)
            self._start_ns = time.monotonic_ns()
        now_ns = time.monotonic_ns() - self._start_ns
        self._longest_lag_ns = max(self._longest_lag_ns, now_ns - shown_from_ns)
        self.namespace.wait((self._due_ns - now_ns) / NS_PER_SECOND)

    def describe(self) -> dict[str, Any]:
        emulation = {
            "program": self._command[0].rpartition("/")[2],  # its arguments may be secret
            "exit_status": self.namespace.status,
            "longest_lag_seconds": self._longest_lag_ns / NS_PER_SECOND,
        }
        return super().describe() | {"emulation": emulation}

    def warnings(self) -> list[str]:
        found = [*super().warnings(), *self.namespace.machine.warnings]
        if self._longest_lag_ns > _NOTABLE_LAG_NS:
            found.append(
                f"the simulator fell up to {self._longest_lag_ns / NS_PER_SECOND:.1f} s behind the "
                "clock, so the command read old counters, and its changes took effect at an "
                "earlier simulated time"
            )
        return found


class FromFiles(Policy):
    """Shows the counters in the emulated machine's files, and applies what they then hold."""

    interval: Duration = _TICK

    def __init__(self, backend: Emulated) -> None:
        super().__init__()
        self._backend, self._machine = backend, backend.namespace.machine

    def arrange(self, seen: Observation) -> Decision:
        with self._machine.lock:
            self._machine.show(seen)
            return Decision(self._machine.allocation(seen.allocation))

    def step(self, seen: Observation) -> Decision:
        with self._machine.lock:
            self._machine.show(seen)
        self._backend.await_clock(seen.time_ns - seen.elapsed_ns)
        with self._machine.lock:
            wanted = self._machine.allocation(seen.allocation)
        if wanted == seen.allocation:
            return Decision()
        return Decision(wanted, why="the command changed resctrl or DDIO's mask")
