"""A recorded program as a workload."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import lru_cache, partial
from itertools import count, islice
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, ValidationInfo, model_validator

from ...models import _native
from ...models.parsing.settings import ExistingFile, any_case, within
from ...models.parsing.units import KIB, NS_PER_SECOND, Count
from ...models.platform import Platform
from ..files.detection import FORMATS, Format
from ..files.reading import Hints, Reading, open_trace
from ..workload import Mapping, SetCounts, StreamWorkload, l2_sets_of

_PAGE_BYTES = 4 * KIB
_START_SLACK_LINES = 20_000  # a short start is uneven by chance, and is soon outweighed


class Trace(StreamWorkload):
    """Replays a trace file. Its threads are dealt to the cores; a lone one runs on each."""

    kind: str = "trace"
    file: ExistingFile
    format: Annotated[Format, any_case(*FORMATS)] | None = None
    physical: bool | None = None
    filtered: bool | None = None
    at_end: Annotated[Literal["loop", "stop"], any_case("loop", "stop")] = "stop"
    repeat: Annotated[Count, within(1, 10**9)] = 1  # times, before its end
    extra_instructions_per_access: Annotated[float, within(0, 1000)] = Field(
        0, alias="extra_instructions"
    )

    @model_validator(mode="before")
    @classmethod
    def _fill_a_timed_run(cls, given: Any, info: ValidationInfo) -> Any:
        """Unless it says otherwise, a trace loops where the run has a duration."""
        says = given.get("at_end") is not None or given.get("repeat") is not None
        if (info.context or {}).get("timed") and not says:
            return {**given, "at_end": "loop"}
        return given

    @property
    def ends(self) -> bool:
        return self.at_end == "stop"

    def mappings(self, cores: int) -> list[Mapping]:
        shared = cores > 1 and self._threads() > 1
        with self.open() as reading:
            return [Mapping(0, shared, reading.physical)] * (1 if shared else cores)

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
        l2, shared = platform.l2, len(frames) < cores
        copies = [_native.SetCensus(l2.sets, l2.ways, shared) for _ in frames]
        cycles = ns * platform.clock_hz / NS_PER_SECOND * (cores if shared else 1)
        instructions_left = cycles / platform.core.cycles_per_instruction
        with self.open() as reading:
            for chunks, chunk in enumerate(reading.chunks, start=1):
                pages = chunk.new_pages() * np.uint64(_PAGE_BYTES)
                for census, own_frames in zip(copies, frames, strict=True):
                    census.add(chunk, l2_sets_of(own_frames, pages, platform).tolist())
                if chunks.bit_count() == 1:
                    misses = np.sum([census.misses for census in copies], axis=0)
                    yield SetCounts(misses, least_kept=0, slack_lines=_START_SLACK_LINES)
                if (instructions_left := instructions_left - chunk.instructions) < 0:
                    break
        if (lines := np.sum([census.lines for census in copies], axis=0)).any():
            yield SetCounts(lines)
            yield SetCounts(np.sum([census.misses for census in copies], axis=0))

    def streams(
        self, pages: _native.Pages, cores: int, key: int, sampled: bool
    ) -> list[_native.Stream]:
        busy_cores = self._threads() if cores > 1 else 1
        return [
            _native.Replay(
                reader=partial(next, self._passes() if core < busy_cores else iter(()), None),
                pages=pages,
                core=core,
                cores=cores,
                sampled=sampled,
                loops=not self.ends,
                extra_instructions_per_access=self.extra_instructions_per_access,
            )
            for core in range(cores)
        ]

    @property
    def _hints(self) -> Hints:
        return Hints(self.format, self.physical, self.filtered)

    def open(self) -> AbstractContextManager[Reading]:
        return open_trace([self.file], self._hints)

    def _threads(self) -> int:
        return _count_threads(self.file, self._hints, self.file.stat().st_mtime_ns)

    def _passes(self) -> Iterator[_native.Chunk | None]:
        """Pass after pass, each ended by None. A thread decodes the next chunk meanwhile."""
        for played in count(1):
            with self.open() as reading, ThreadPoolExecutor(1) as reader:
                coming = reader.submit(next, reading.chunks, None)
                while chunk := coming.result():
                    coming = reader.submit(next, reading.chunks, None)
                    yield chunk
            if not self.ends or played == self.repeat:
                yield None


@lru_cache(maxsize=64)
def _count_threads(file: Path, hints: Hints, modified_ns: int) -> int:
    with open_trace([file], hints) as reading:
        if reading.threads is not None:
            return reading.threads
        for _ in reading.chunks:
            pass
        return reading.totals().threads
