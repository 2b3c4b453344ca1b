"""What another tool's counter log holds, whichever tool wrote it."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

MOST_LOG_BYTES = 2**28

Series = dict[int, float]
"""Values by the number of their interval. One that is left out was not measured."""
Values = NDArray[np.float64]  # one for each interval; NaN where it was not measured
Columns = dict[str, Values]


@dataclass(frozen=True)
class Subject:
    """Whose counts they are. With nothing given, they are of everything that was watched."""

    cpus: tuple[int, ...] = ()
    pids: tuple[int, ...] = ()
    cgroup: str = ""
    core: str = ""  # as perf names it: S0-D0-C1
    socket: int | None = None
    thread_name: str = field(default="", compare=False)

    @property
    def is_of_unknown_cpus(self) -> bool:
        """It is of a core, a socket or everything. perf's core ids are not in the order of CPUs."""
        return not (self.cpus or self.pids or self.cgroup)

    @property
    def name(self) -> str:
        """For its tenant. A cgroup's counts on several CPUs are one tenant's."""
        if self.cgroup:
            return self.cgroup.strip("/").replace(".", "-") or "root"
        if self.pids or self.cpus:
            return f"{'pid' if self.pids else 'cpu'}{_ranges(self.pids or self.cpus)}"
        return self.core or ("all" if self.socket is None else f"socket{self.socket}")


@dataclass
class CounterLog:
    """Counters have the names of the columns of `intervals.parquet`."""

    file: Path
    format: str
    ends_ns: list[int] = field(default_factory=list)  # of its intervals, which start at 0
    counters: dict[tuple[Subject, str], Series] = field(default_factory=lambda: defaultdict(dict))
    other_totals: dict[str, float | None] = field(default_factory=dict)  # of events not used
    # For a counter that is a sum of events: which sum, and those of its terms that this log has.
    terms: dict[str, tuple[str, frozenset[str]]] = field(default_factory=dict)
    has_only_demand_misses: bool = False  # and so none of the prefetcher's
    warnings: list[str] = field(default_factory=list)

    def space_evenly(self, intervals: int, interval_ns: int) -> None:
        self.ends_ns = [interval_ns * (index + 1) for index in range(intervals)]


def is_of_socket(counter: str) -> bool:
    return counter.startswith(("ddio_", "socket_"))


def _ranges(numbers: tuple[int, ...]) -> str:
    """0-3+8, since a comma would split the name on a command line."""
    known = set(numbers)
    firsts = sorted(number for number in known if number - 1 not in known)
    lasts = sorted(number for number in known if number + 1 not in known)
    runs = zip(firsts, lasts, strict=True)
    return "+".join(str(low) if low == high else f"{low}-{high}" for low, high in runs)
