"""Calibration's instruments: a pointer chase on this thread, and load generators on others."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from ....models import _native
from ....models.parsing.units import LINE_BYTES, NS_PER_SECOND
from ....traces.workloads.patterns import Sequential
from ..linux.memory import MappedMemory
from ..load.load_generator import LoadThreads, Order

_KEY = 1
_CLOCK_ROUNDS = 200_000
_BURST_SECONDS = 0.002


@contextmanager
def pinned(cpu: int) -> Iterator[None]:
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [cpu])
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


class Instruments:
    """Its buffers are on the socket where it is made, and on huge pages if the kernel has them."""

    def __init__(self, size_bytes: int, seconds_per_point: float) -> None:
        self.size_bytes, self._seconds = size_bytes, seconds_per_point
        self._memory = MappedMemory("thp")
        self._chased = self._memory.aligned_pages(size_bytes)
        self._swept: dict[int, _native.RealPages] = {}

    def huge_share(self) -> float:
        return self._memory.huge_share()

    def clock_hz(self) -> float:
        return 1 / float(np.median([_native.seconds_per_cycle(_CLOCK_ROUNDS) for _ in range(25)]))

    def chase(self, size_bytes: int) -> _native.PointerChase:
        """It replaces the last one, and has been round once, to settle the caches."""
        chase = _native.PointerChase(self._chased, size_bytes, _KEY)
        chase.seconds_per_load(min(2 * size_bytes // LINE_BYTES, 2**20))
        return chase

    def latency_ns(self, chase: _native.PointerChase) -> float:
        """The median of short bursts, which leaves out those that were interrupted."""
        loads = max(int(_BURST_SECONDS / chase.seconds_per_load(4096)), 1)
        bursts = range(max(int(self._seconds / _BURST_SECONDS), 3))
        return float(np.median([chase.seconds_per_load(loads) for _ in bursts])) * NS_PER_SECOND

    @contextmanager
    def sweeping(
        self, cpus: Sequence[int], instructions: float = 1
    ) -> Iterator["BackgroundTraffic"]:
        """Each CPU reads a buffer of its own, and together they are far beyond the LLC."""
        share_bytes = max(self.size_bytes // len(cpus), self.size_bytes // 8)
        workload = Sequential.model_validate({"size": share_bytes, "instructions": instructions})
        for cpu in cpus:
            if cpu not in self._swept or self._swept[cpu].size_bytes < share_bytes:
                self._swept[cpu] = self._memory.aligned_pages(share_bytes)
        tallies = np.zeros((len(cpus), 16))
        crew = LoadThreads(
            Order(workload, tuple(cpus)), [self._swept[c] for c in cpus], _KEY, tallies
        )
        try:
            time.sleep(self._seconds / 4)
            yield BackgroundTraffic(tallies)
            if crew.failure:
                raise crew.failure
        finally:
            crew.stop()

    def sweep_bytes_per_second(self, cpu: int) -> float:
        with self.sweeping([cpu]) as traffic:
            time.sleep(self._seconds * 2)
            return traffic.bytes_per_second()


class BackgroundTraffic:
    def __init__(self, tallies: np.typing.NDArray[np.float64]) -> None:
        self._tallies = tallies
        self._first = tallies.copy()

    def bytes_per_second(self) -> float:
        """Since it was made."""
        lines, seconds = (self._tallies - self._first)[:, :2].T
        return float((lines[seconds > 0] / seconds[seconds > 0]).sum()) * LINE_BYTES
