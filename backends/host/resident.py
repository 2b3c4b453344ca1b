"""Something that runs on the machine: keeping all of its threads in its group and on its CPUs."""

import signal
from contextlib import suppress

from .processes import status_of, threads_of
from .site import Site
from .topology import format_cpus
from .undo import Entry, Stopped, Written

_MOST_RESCANS = 20


class Resident:
    """`tenant` is the one whose class it runs in. `label` stands for it in paths."""

    def __init__(self, site: Site, tenant: str, label: str) -> None:
        self.site, self.tenant, self.label = site, tenant, label
        self.group: str | None = None
        self.cpus: tuple[int, ...] = ()
        self.cgroup: str | None = None
        self._entries: list[Entry] = []
        self._pauses: list[Entry] | None = None
        self._placed: set[int] = set()
        self._earlier_cpus: set[int] = set()
        self._cpusets: dict[str, str] = {}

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

    def join(self, group: str) -> None:
        if group != self.group:
            # A daemon that slipped out of its family is still in its monitor group.
            monitored = self.group and self.monitor and self.group.endswith(self.monitor)
            strays = self.site.resctrl.threads(self.group) if self.group and monitored else []
            self.group = group
            self._place_all(strays)

    def pin(self, cpus: tuple[int, ...]) -> None:
        if cpus and cpus != self.cpus:
            self._earlier_cpus, self.cpus = set(self.cpus), cpus
            self._place_all([])
            self._earlier_cpus = set()

    def take_in(self, process: int) -> None:
        """For one that waylab has just made, and which has waylab's own CPUs so far."""
        self.site.kernel.set_affinity(process, self.cpus)
        self._place({process})

    def follow(self) -> None:
        """Places new threads, and looks again until none has been born meanwhile."""
        for _ in range(_MOST_RESCANS):
            threads = threads_of(self.site.kernel, self.processes())
            self._placed &= threads
            if not (new := threads - self._placed):
                return
            self._place(new)
            self.site.table.refresh()

    def pause(self, paused: bool) -> None:
        if paused and self._pauses is None:
            self._pauses = []
            self._freeze(self._pauses)
        elif not paused and self._pauses is not None:
            self.site.journal.undo(self._pauses)
            self._pauses = None

    def leave(self) -> None:
        self.site.journal.undo(self._entries)
        self._entries = []

    def _record(self, *entries: Entry) -> None:
        self.site.journal.record(*entries)
        self._entries += entries

    def _before_placing(self, threads: set[int]) -> None:
        """A last look at where they are."""

    def _place_all(self, strays: list[int]) -> None:
        self.site.table.refresh()
        self._placed = set()
        self.follow()
        self._place({*strays} - self._placed)

    def _place(self, threads: set[int]) -> None:
        if not threads:
            return
        with self.site.resctrl.locked():
            self._before_placing(threads)
            if self.group:
                for thread in sorted(threads):
                    self.site.resctrl.move(thread, self.group)
        self._fit_cpuset()
        for thread in sorted(threads) if self.cpus else ():
            with suppress(ProcessLookupError):
                # One that chose its own among the tenant's CPUs, as DPDK's do, keeps them.
                allowed = self.site.kernel.affinity(thread)
                if not allowed <= {*self.cpus} or allowed == self._earlier_cpus:
                    self.site.kernel.set_affinity(thread, self.cpus)
        self._placed |= threads

    def _fit_cpuset(self) -> None:
        """A cpuset that names CPUs overrules affinity. An empty one could not be put back."""
        file, wanted = f"{self.cgroup}/cpuset.cpus", format_cpus(self.cpus)
        found = self.site.kernel.read_if_there(file) if self.cgroup and wanted else None
        if found and found != wanted:
            self._record(Written(file, self._cpusets.setdefault(file, found)))
            self.site.kernel.write(file, f"{wanted}\n")

    def _freeze(self, pauses: list[Entry]) -> None:
        kernel, file = self.site.kernel, f"{self.cgroup}/cgroup.freeze"
        if self.cgroup and (found := kernel.read_if_there(file)):
            pauses.append(Written(file, found))
            self._record(*pauses)
            kernel.write(file, "1\n")
            return
        seen: set[int] = set()
        for _ in range(_MOST_RESCANS):
            self.site.table.refresh()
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
