"""A recorded program as a workload."""

from collections import deque
from collections.abc import Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache, lru_cache, partial
from itertools import count, islice
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, ModelWrapValidatorHandler, ValidationInfo, model_validator

from ...models import _native
from ...models.parsing.settings import ExistingFile, any_case, within
from ...models.parsing.units import NS_PER_SECOND, SMALL_PAGE_BYTES, Count
from ...models.platform import Platform
from ..files.detection import FORMATS, Format
from ..files.reading import Hints, TraceReading, open_trace
from ..sharing import shared
from ..workload import Mapping, SetCounts, StreamSetup, StreamWorkload, l2_sets_of

_CHUNKS_AHEAD = 3
_MOST_WARMING_CHUNKS = 16
_SHORT_PASS_INSTRUCTIONS = 128e6  # some tens of milliseconds
# Hot lines make L2 misses uneven, but hit the LLC. So many more move its miss ratio by a point.
_L2_MISS_SLACK = 0.04
_START_SLACK_LINES = 20_000  # a short start is uneven by chance, and is soon outweighed


class Trace(StreamWorkload):
    """Replays a trace file. Its threads are dealt to the cores; a lone one runs on each."""

    is_uniform = False

    kind: str = "trace"
    file: ExistingFile
    """The trace, plain or compressed."""
    format: Annotated[Format, any_case(*FORMATS)] | None = None
    """Needed only if the file does not show its format."""
    physical: bool | None = None
    """Whether its addresses are used untranslated. By default the format decides."""
    filtered: bool | None = None
    """Whether it has already been through an L1. By default the format decides."""
    at_end: Annotated[Literal["loop", "stop"], any_case("loop", "stop")] = "stop"
    """In a run with a `duration`, the default is `loop`."""
    repeat: Annotated[Count, within(1, 10**9)] = 1
    """Passes through the trace before its end."""
    extra_instructions_per_access: Annotated[float, within(0, 1000)] = Field(
        0, alias="extra_instructions"
    )
    """Added for each access. A trace that records none gets one."""

    @model_validator(mode="wrap")
    @classmethod
    def _fill_a_timed_run(
        cls, given: Any, parse: ModelWrapValidatorHandler[Self], info: ValidationInfo
    ) -> Self:
        """Unless it says otherwise, a trace loops where the run has a duration."""
        says = given.get("at_end") is not None or given.get("repeat") is not None
        if (info.context or {}).get("timed") and not says:
            return parse({**given, "at_end": "loop"}).not_written("at_end")
        return parse(given)

    @property
    def ends(self) -> bool:
        return self.at_end == "stop"

    @property
    def is_steady(self) -> bool:
        """If it loops, and a pass is short."""
        if self.ends:
            return False
        with self.open() as reading:
            start = [chunk.instructions for chunk in islice(reading.chunks, _MOST_WARMING_CHUNKS)]
            instructions = sum(start) * (1 + self.extra_instructions_per_access)
            return instructions <= _SHORT_PASS_INSTRUCTIONS and not next(reading.chunks, None)

    def mappings(self, cores: int) -> list[Mapping]:
        is_shared = cores > 1 and self._threads() > 1
        with self.open() as reading:
            return [Mapping(0, is_shared, reading.physical)] * (1 if is_shared else cores)

    def check_size(self, cores: int) -> None:
        """Its pages are counted as it meets them."""

    def check_files(self) -> None:
        """Reads only the start, where the commonest faults show."""
        with self.open() as reading:
            list(islice(reading.chunks, 3))

    def count_by_set(
        self, cores: int, key: int, frames: Sequence[_native.Frames], platform: Platform, ns: float
    ) -> Iterator[SetCounts]:
        """Over all that the run can reach, and over ever longer starts of it, since it may not."""
        is_shared = len(frames) < cores
        cycles = ns * platform.clock_hz / NS_PER_SECOND * (cores if is_shared else 1)
        instructions = cycles / platform.core.cycles_per_instruction
        placed = tuple(each.key for each in frames), platform.l2.sets, platform.l2.ways
        return shared(
            (self._contents, *placed, is_shared, instructions),
            partial(self._survey, frames, platform, is_shared, instructions),
            attrgetter("by_set.nbytes"),
        )

    def _survey(
        self,
        frames: Sequence[_native.Frames],
        platform: Platform,
        is_shared: bool,
        instructions_left: float,
    ) -> Iterator[SetCounts]:
        copies = [_native.SetCensus(platform.l2.sets, platform.l2.ways, is_shared) for _ in frames]
        for chunks, chunk in enumerate(self._read_ahead(), start=1):
            pages = chunk.new_pages() * np.uint64(SMALL_PAGE_BYTES)
            for census, own_frames in zip(copies, frames, strict=True):
                census.add(chunk, l2_sets_of(own_frames, pages, platform).tolist())
            if chunks.bit_count() == 1:
                misses = np.sum([census.misses for census in copies], axis=0)
                slack_lines = max(_START_SLACK_LINES, _L2_MISS_SLACK * misses.sum())
                yield SetCounts(misses, least_kept=0, slack_lines=slack_lines)
            if (instructions_left := instructions_left - chunk.instructions) < 0:
                break
        if (lines := np.sum([census.lines for census in copies], axis=0)).any():
            yield SetCounts(lines)
            misses = np.sum([census.misses for census in copies], axis=0)
            yield SetCounts(misses, slack_lines=_L2_MISS_SLACK * misses.sum())

    def streams(
        self, pages: _native.Pages, cores: int, key: int, setup: StreamSetup
    ) -> list[_native.Stream]:
        busy_cores = self._threads() if cores > 1 else 1
        overlap = setup.overlap if self.loads_in_flight == 1 else None
        with self.open() as reading:
            translation = None if reading.physical else setup.translation
        tlbs = translation and (translation.page_bytes, *translation.entries)
        extra, line_filter = self.extra_instructions_per_access, pages.filter()
        loops = not self.ends or self.repeat > 1
        seen_as = (
            self._contents,
            cores,
            extra,
            overlap,
            tlbs,
            loops,
            line_filter and line_filter.key,
        )

        @cache
        def first_tlb(core: int) -> _native.Tlb | None:
            empty = _native.Tlb(*tlbs) if tlbs else None
            if not (empty and loops):
                return empty
            return (
                self._tlb_after_pass(_native.CoreView(core, cores, 0, None, empty, None)) or empty
            )

        def one_pass(core: int) -> Iterator[_native.Chunk]:
            window = _native.Overlap(*overlap) if overlap else None
            view = _native.CoreView(core, cores, extra, window, first_tlb(core), line_filter)
            yield from self._read_ahead(view)

        def play(core: int) -> Iterator[_native.Chunk | None]:
            """Pass after pass, each ended by None. One that is never started reads nothing."""
            for played in count(1):
                yield from shared(
                    (seen_as, core), partial(one_pass, core), attrgetter("size_bytes")
                )
                if not self.ends or played == self.repeat:
                    yield None

        barrier = _native.PassBarrier(cores)

        def replay(core: int) -> _native.Stream:
            chunks = play(core) if core < busy_cores else iter(())
            return _native.Replay(partial(next, chunks, None), pages, not self.ends, barrier, core)

        return list(map(replay, range(cores)))

    def overlap_basis(self) -> str:
        with self.open() as reading:
            recorded = any(chunk.has_dependences for chunk in islice(reading.chunks, 1))
        return "recorded" if recorded and self.loads_in_flight == 1 else "assumed"

    @property
    def _hints(self) -> Hints:
        return Hints(self.format, self.physical, self.filtered)

    @property
    def _contents(self) -> Hashable:
        status = self.file.stat()
        return self.file, self._hints, status.st_mtime_ns, status.st_size

    def open(self) -> AbstractContextManager[TraceReading]:
        return open_trace([self.file], self._hints)

    def _threads(self) -> int:
        return _count_threads(self.file, self._hints, self.file.stat().st_mtime_ns)

    def _tlb_after_pass(self, view: _native.CoreView) -> _native.Tlb | None:
        """Which the next pass of a loop meets. None for a long pass, in which it hardly matters."""
        with self.open() as reading:
            for chunk in islice(reading.chunks, _MOST_WARMING_CHUNKS):
                view.adapt(chunk)
            return None if next(reading.chunks, None) else view.tlb()

    def _read_ahead(self, view: _native.CoreView | None = None) -> Iterator[_native.Chunk]:
        """One pass. A thread decodes the next chunks meanwhile, and ends once this is dropped.

        It is not joined: the garbage collector may drop this while a lock of `threading` is held.
        """

        def read() -> Iterator[_native.Chunk]:
            with self.open() as reading:
                for chunk in reading.chunks:
                    if view:
                        view.adapt(chunk)
                    yield chunk

        read_next = partial(ThreadPoolExecutor(1).submit, partial(next, read(), None))
        coming = deque(read_next() for _ in range(_CHUNKS_AHEAD))
        while chunk := coming.popleft().result():
            coming.append(read_next())
            yield chunk


@lru_cache(maxsize=64)
def _count_threads(file: Path, hints: Hints, modified_ns: int) -> int:
    with open_trace([file], hints) as reading:
        if reading.threads is not None:
            return reading.threads
        for _ in reading.chunks:
            pass
        return reading.totals().threads
