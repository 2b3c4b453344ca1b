"""A recorded program as a workload."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from typing import Annotated, Any, Literal, get_args

import numpy as np
from pydantic import Field, ValidationInfo, model_validator

from ..models import _native
from ..models.settings import ExistingFile, any_case, within
from ..models.units import LINE_BYTES
from .formats import Format, read_chunks
from .workload import Lines, Mapping, StreamWorkload

_SURVEYED_ACCESSES = 2**20
_PAGE_LINES = 64


class Trace(StreamWorkload):
    """Replays a .npy, ChampSim or valgrind lackey file; each core runs its own copy."""

    kind: str = "trace"
    file: ExistingFile
    format: Annotated[Format, any_case(*get_args(Format))] | None = None
    at_end: Annotated[Literal["loop", "stop"], any_case("loop", "stop")] = "stop"
    extra_instructions_per_access: Annotated[float, within(0, 1000)] = Field(
        0, alias="extra_instructions"
    )

    @model_validator(mode="before")
    @classmethod
    def _fill_a_timed_run(cls, given: Any, info: ValidationInfo) -> Any:
        """Unless it says otherwise, a trace loops where the run has a duration."""
        if (info.context or {}).get("timed") and given.get("at_end") is None:
            return {**given, "at_end": "loop"}
        return given

    @property
    def ends(self) -> bool:
        return self.at_end == "stop"

    def mappings(self, cores: int) -> list[Mapping]:
        return [Mapping(0, shared=False)] * cores

    def check_files(self) -> None:
        """Reads only the start, where the commonest faults show."""
        with closing(read_chunks(self.file, self.format)) as chunks:
            next(chunks)
            next(chunks, None)

    def survey(self, cores: int, key: int) -> list[Lines]:
        lines, pages, count = [], [], 0
        with closing(read_chunks(self.file, self.format)) as chunks:
            for chunk in chunks:
                lines.append(chunk.lines())
                pages.append(chunk.new_pages())
                if (count := count + len(lines[-1])) >= _SURVEYED_ACCESSES:
                    break
        page, within_page = np.divmod(np.concatenate(lines), _PAGE_LINES)
        offsets = (np.concatenate(pages)[page] * _PAGE_LINES + within_page) * LINE_BYTES
        kinds = offsets, np.unique(offsets)
        return [Lines(each, mapping) for mapping in range(cores) for each in kinds]

    def streams(
        self, pages: _native.Pages, cores: int, key: int, sampled: bool
    ) -> list[_native.Stream]:
        return [
            _native.Replay(
                reader=partial(next, self._passes()),
                pages=pages,
                sampled=sampled,
                loops=not self.ends,
                extra_instructions_per_access=self.extra_instructions_per_access,
            )
            for _ in range(cores)
        ]

    def _passes(self) -> Iterator[_native.Chunk | None]:
        """Pass after pass, each ended by None. A thread decodes the next chunk meanwhile."""
        while True:
            with (
                closing(read_chunks(self.file, self.format)) as chunks,
                ThreadPoolExecutor(1) as reader,
            ):
                coming = reader.submit(next, chunks, None)
                while chunk := coming.result():
                    coming = reader.submit(next, chunks, None)
                    yield chunk
            yield None
