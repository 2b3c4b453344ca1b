"""Something that runs on the machine: keeping all of its threads in its group and on its CPUs."""

import errno
import signal
from contextlib import suppress

from ....models import RunError
from ....models.parsing.cpu_list import format_cpus
from ..linux.processes import status_of, threads_of
from ..restore.undo import Entry, Stopped, Written
from .context import HostContext

_MOST_RESCANS = 20


class HostTenant:
    """`tenant` is the one whose class it runs in. `label` stands for it in paths."""

    def __init__(self, context: HostContext, tenant: str, label: str) -> None:
        self.context, self.tenant, self.label = context, tenant, label
        self.group: str | None = None
        self.cpus: tuple[int, ...] = ()
        self.cgroups: tuple[str, ...] = ()
        self.is_pinned = True
        self._entries: list[Entry] = []
        self._pauses: list[Entry] | None = None
        self.threads: set[int] = set()  # those that have been placed
        self._earlier_cpus: set[int] = set()

    @property
    def monitor(self) -> str | None:
        """The name of its own monitor group, if it is to have one."""
        return None

    @property
    def paused(self) -> bool:
        return self._pauses is not None

    def processes(self) -> set[int]:
        """As of the process table's last refresh."""
        raise NotImplementedError

    def tend(self) -> None:
        """Takes whatever step is due."""

    def join(self, group: str) -> None:
        if group != self.group:
            # A daemon that slipped out of its family is still in its monitor group.
            unplaced = [] if self.cgroups else self._monitored_threads()
            self.group = group
            self._place_all(unplaced)

    def pin(self, cpus: tuple[int, ...]) -> None:
        if self.is_pinned and cpus and cpus != self.cpus:
            self._earlier_cpus, self.cpus = set(self.cpus), cpus
            self._place_all([])
            self._earlier_cpus = set()

    def take_in(self, process: int) -> None:
        """For one that waylab has just made, and which has waylab's own CPUs so far."""
        self._pin_thread(process)
        self._place({process})

    def follow(self) -> None:
        """Places new threads, and looks again until none has been born meanwhile."""
        for _ in range(_MOST_RESCANS):
            threads = self._scan()
            self.threads &= threads
            if not (new := threads - self.threads):
                return
            self._place(new)
            self.context.table.refresh()

    def pause(self, paused: bool) -> None:
        if paused and self._pauses is None:
            self._pauses = []
            self._freeze(self._pauses)
        elif not paused and self._pauses is not None:
            self.context.journal.undo(self._pauses)
            self._pauses = None

    def leave(self) -> None:
        self.context.journal.undo(self._entries)
        self._entries = []

    def _record(self, *entries: Entry) -> None:
        self.context.journal.record(*entries)
        self._entries += entries

    def _monitored_threads(self) -> list[int]:
        is_monitored = self.group and self.monitor and self.group.endswith(self.monitor)
        return self.context.resctrl.threads(self.group) if self.group and is_monitored else []

    def _scan(self) -> set[int]:
        """The threads that it has now."""
        return threads_of(self.context.kernel, self.processes())

    def _before_placing(self, threads: set[int]) -> None:
        """A last look at where they are."""

    def _place_all(self, unplaced: list[int]) -> None:
        self.context.table.refresh()
        self.threads = set()
        self.follow()
        self._place({*unplaced} - self.threads)

    def _place(self, threads: set[int]) -> None:
        if not threads:
            return
        with self.context.resctrl.locked():
            self._before_placing(threads)
            if self.group:
                for thread in sorted(threads):
                    self.context.resctrl.move(thread, self.group)
        for thread in sorted(threads) if self.cpus else ():
            with suppress(ProcessLookupError):
                # One that chose its own among the tenant's CPUs, as DPDK's do, keeps them.
                allowed = self.context.kernel.affinity(thread)
                if not allowed <= {*self.cpus} or allowed == self._earlier_cpus:
                    self._pin_thread(thread)
        self.threads |= threads

    def _pin_thread(self, thread: int) -> None:
        """A cpuset overrules affinity, and somebody else's is never changed."""
        try:
            self.context.kernel.set_affinity(thread, self.cpus)
        except OSError as error:
            if error.errno != errno.EINVAL:
                raise
        if (allowed := self.context.kernel.affinity(thread)) != {*self.cpus}:
            raise RunError(
                f"tenant {self.tenant} is to have CPUs {format_cpus(self.cpus)}, but a cpuset "
                f"keeps its thread {thread} on {format_cpus(allowed)}; give it `cpus` that the "
                "cpuset allows, or `pin: false`"
            )

    def _freeze(self, pauses: list[Entry]) -> None:
        kernel = self.context.kernel
        files = [f"{cgroup}/cgroup.freeze" for cgroup in self.cgroups]
        freezes = [Written(file, found) for file in files if (found := kernel.read_if_there(file))]
        if freezes:
            pauses += freezes
            self._record(*freezes)
            for each in freezes:
                kernel.write(each.path, "1\n")
            return
        seen: set[int] = set()
        for _ in range(_MOST_RESCANS):
            self.context.table.refresh()
            if not (new := self.processes() - seen):
                return
            seen |= new
            statuses = filter(None, (status_of(kernel, process) for process in sorted(new)))
            stops = [Stopped(status.task) for status in statuses if status.state != "T"]
            pauses += stops
            self._record(*stops)
            for stop in stops:
                with suppress(ProcessLookupError):
                    kernel.signal(stop.process.id, signal.SIGSTOP)
