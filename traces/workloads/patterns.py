"""Workloads that roam over one buffer in a simple pattern."""

from typing import Annotated

import numpy as np
from pydantic import Field

from ...models import _native
from ...models.keys import key_for
from ...models.parsing.settings import within
from ...models.parsing.units import GIB, LINE_BYTES, Bytes, Share
from ..workload import Lines, Mapping, StreamWorkload

Instructions = Annotated[float, within(1, 100_000)]
_SURVEYED_LINES = 2**16
_PREFETCHED_STRIDE_BYTES = 2048  # the longest that Intel's stride prefetcher follows


class Generated(StreamWorkload):
    size_bytes: Annotated[Bytes, within(LINE_BYTES, 64 * GIB, "64B to 64GiB")] = Field(alias="size")
    write_share: Share = Field(0, alias="writes")
    # About what a call to rand() and a modulo cost.
    instructions_per_access: Instructions = Field(80, alias="instructions")

    def step_bytes(self) -> int:
        return LINE_BYTES

    def stream(self, settings: _native.GeneratorSettings) -> _native.Stream:
        raise NotImplementedError

    def mappings(self, cores: int) -> list[Mapping]:
        return [Mapping(self.size_bytes, shared=cores > 1)]

    def survey(self, cores: int, key: int) -> list[Lines]:
        if _native.fits_l1(self.size_bytes, self.step_bytes()):
            return []
        step_bytes = max(self.step_bytes(), LINE_BYTES)
        end_bytes = min(self.size_bytes, _SURVEYED_LINES * step_bytes)
        return [Lines(np.arange(0, end_bytes, step_bytes, dtype=np.uint64))]

    def streams(
        self, pages: _native.Pages, cores: int, key: int, sampled: bool
    ) -> list[_native.Stream]:
        footprint = _native.Footprint(pages, self.size_bytes, self.step_bytes(), sampled)
        pattern = self.kind, self.size_bytes, self.step_bytes()
        return [
            self.stream(
                _native.GeneratorSettings(
                    footprint=footprint,
                    layout_key=key,
                    bookmark=pages.bookmark(key_for(key, core, *pattern)),
                    start_fraction=core / cores,
                    write_share=self.write_share,
                    instructions_per_access=self.instructions_per_access,
                )
            )
            for core in range(cores)
        ]


class Random(Generated):
    """Reads, or reads and rewrites, uniformly random lines."""

    kind: str = "random"

    def stream(self, settings: _native.GeneratorSettings) -> _native.Stream:
        return _native.uniform_stream(settings)


class Sequential(Generated):
    """Sweeps the buffer a line at a time, with the prefetcher's help."""

    kind: str = "sequential"
    instructions_per_access: Instructions = Field(8, alias="instructions")

    def stream(self, settings: _native.GeneratorSettings) -> _native.Stream:
        return _native.prefetched_walk_stream(settings)


class Strided(Generated):
    """Sweeps the buffer in fixed steps; those under 2 KiB are prefetched."""

    kind: str = "strided"
    stride_bytes: Annotated[Bytes, within(1, GIB, "1B to 1GiB")] = Field(alias="stride")
    instructions_per_access: Instructions = Field(8, alias="instructions")

    def step_bytes(self) -> int:
        return self.stride_bytes

    def stream(self, settings: _native.GeneratorSettings) -> _native.Stream:
        if self.stride_bytes < _PREFETCHED_STRIDE_BYTES:
            return _native.prefetched_walk_stream(settings)
        return _native.walk_stream(settings)


class Zipf(Generated):
    """Picks lines by Zipf's law; the popular ones are scattered over the buffer."""

    kind: str = "zipf"
    exponent: Annotated[float, within(0, 2)] = 0.99

    def stream(self, settings: _native.GeneratorSettings) -> _native.Stream:
        return _native.zipf_stream(settings, self.exponent)


class Chase(Generated):
    """Follows pointers round one shuffled cycle, waiting out every latency."""

    kind: str = "chase"
    instructions_per_access: Instructions = Field(2, alias="instructions")

    def stream(self, settings: _native.GeneratorSettings) -> _native.Stream:
        return _native.chase_stream(settings)
