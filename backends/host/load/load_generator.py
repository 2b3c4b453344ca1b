"""The process that performs a tenant's workload with real loads and stores.

Its standard input is a pickled Setup and then Orders. It ends with that input, and so with waylab.
"""

import os
import pickle
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from io import BufferedReader
from pathlib import Path
from threading import Event, Thread
from typing import NoReturn, cast

import numpy as np
from numpy.typing import NDArray

from ....models import InputError, RunError, _native
from ....models.tenant import PageSize
from ....traces.workload import StreamSetup, StreamWorkload
from ..linux.memory import MappedMemory

LOAD_GENERATOR = sys.executable, "-P", "-c", f"from {__name__} import main; main()"
_SURVEY_SECONDS = 1


class SharedTotals:
    """Running totals that two processes share: a line for the whole, and then one for each core."""

    READY, HUGE_SHARE, ORDERS_FINISHED = range(3)
    _DOUBLES_PER_LINE = 16  # the adjacent line is prefetched too

    def __init__(self, file: Path, most_cores: int = 0) -> None:
        if most_cores:
            file.write_bytes(bytes((most_cores + 1) * self._DOUBLES_PER_LINE * 8))
        lines = np.asarray(np.memmap(file, np.float64, "r+")).reshape(-1, self._DOUBLES_PER_LINE)
        self.whole, self.cores = lines[0], lines[1:]


@dataclass(frozen=True)
class Order:
    workload: StreamWorkload
    cpus: tuple[int, ...]


@dataclass(frozen=True)
class Setup:
    tally: Path
    page_size: PageSize
    key: int
    largest: Order  # memory is mapped once, so that a buffer that is resized keeps its lines


class LoadThreads:
    """A pinned thread for each of an order's CPUs."""

    def __init__(
        self,
        order: Order,
        regions: Sequence[_native.RealPages],
        key: int,
        tallies: NDArray[np.float64],
    ) -> None:
        workload, sharers = order.workload, len(order.cpus) // len(regions)
        pace = workload.loads_in_flight, workload.own_stalls_per_instruction
        streams = [
            (region, stream)
            for region in regions
            for stream in workload.streams(region, sharers, key, StreamSetup())
        ]
        self._cores = [
            _native.LoadCore(region, stream, *pace, tally)
            for (region, stream), tally in zip(streams, tallies, strict=False)
        ]
        self._threads = [
            Thread(target=self._work, args=pair, daemon=True)
            for pair in zip(self._cores, order.cpus, strict=True)
        ]
        self._running = set(self._cores)
        self.failure: Exception | None = None
        self.ended = Event()
        for thread in self._threads:
            thread.start()

    def move(self, cpus: Sequence[int]) -> None:
        for thread, cpu in zip(self._threads, cpus, strict=True):
            if thread.is_alive() and thread.native_id:
                with suppress(ProcessLookupError):
                    os.sched_setaffinity(thread.native_id, [cpu])

    def stop(self) -> None:
        for core in self._cores:
            core.stop()
        for thread in self._threads:
            thread.join()

    def _work(self, core: _native.LoadCore, cpu: int) -> None:
        try:
            os.sched_setaffinity(0, [cpu])
            if core.run():
                self._running.remove(core)
        except Exception as error:
            self.failure = error
        if self.failure or not self._running:
            self.ended.set()


class _Generator:
    def __init__(self, setup: Setup) -> None:
        self._key, self._memory = setup.key, MappedMemory(setup.page_size)
        self._tally = SharedTotals(setup.tally)
        mappings = setup.largest.workload.mappings(len(setup.largest.cpus))
        self._buffers = [
            self._memory.pages(each.size_bytes) for each in mappings if each.size_bytes
        ]
        self._tally.whole[SharedTotals.HUGE_SHARE] = self._memory.huge_share()
        self._tally.whole[SharedTotals.READY] = 1

    def serve(self) -> None:
        crew, last, number = None, None, 0
        while cast(BufferedReader, sys.stdin.buffer).peek():
            order, number = pickle.load(sys.stdin.buffer), number + 1
            self._number = number
            if crew and last and _same_work(last, order) and not crew.ended.is_set():
                crew.move(order.cpus)
            else:
                if crew:
                    crew.stop()
                crew = LoadThreads(order, self._regions(order), self._key, self._tally.cores)
                self._crew = crew
                Thread(target=self._watch, args=(crew,), daemon=True).start()
            last = order

    def _regions(self, order: Order) -> list[_native.RealPages]:
        mappings = order.workload.mappings(len(order.cpus))
        return self._buffers or [self._memory.pages(0) for _ in mappings]

    def _watch(self, crew: LoadThreads) -> None:
        """A trace maps memory as it goes, so its share of huge pages changes."""
        while crew is self._crew:
            ended = crew.ended.wait(_SURVEY_SECONDS)
            if not self._buffers:
                self._tally.whole[SharedTotals.HUGE_SHARE] = self._memory.huge_share()
            if crew.failure:
                _quit(str(crew.failure))
            if ended:
                self._tally.whole[SharedTotals.ORDERS_FINISHED] = self._number
                return


def _same_work(one: Order, other: Order) -> bool:
    return one.workload == other.workload and len(one.cpus) == len(other.cpus)


def _quit(problem: str = "") -> NoReturn:
    """At once: the threads are in native code, and their memory must not be unmapped first."""
    if problem:
        print(problem, file=sys.stderr, flush=True)
    os._exit(bool(problem))


def main() -> None:
    try:
        generator = _Generator(pickle.load(sys.stdin.buffer))
        generator.serve()
    except (InputError, RunError, OSError) as error:
        _quit(str(error))
    _quit()
