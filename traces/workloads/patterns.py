"""Workloads that roam over one buffer in a simple pattern."""

from math import inf
from typing import Annotated

import numpy as np
from pydantic import Field

from ...models import _native
from ...models.keys import key_for
from ...models.parsing.settings import added_key, within
from ...models.parsing.units import GIB, LINE_BYTES, Bytes, Share
from ..translation import PageVisits, random_visits, zipf_visits
from ..workload import Lap, Lines, Mapping, StreamSetup, StreamWorkload

Instructions = Annotated[float, within(1, 100_000)]
_SURVEYED_LINES = 2**16
_PREFETCHED_STRIDE_BYTES = 2048  # the longest that Intel's stride prefetcher follows


class Generated(StreamWorkload):
    size_bytes: Annotated[Bytes, within(LINE_BYTES, 64 * GIB, "64B to 64GiB")] = Field(alias="size")
    """Of one buffer, which the tenant's cores share."""
    write_share: Share = Field(0, alias="writes")
    """The share of accesses that read and rewrite their line."""
    instructions_per_access: Instructions = Field(80, alias="instructions")
    """For each access. 80 is about what a call to rand() and a modulo cost."""

    def step_bytes(self) -> int:
        return LINE_BYTES

    def stream(self, settings: _native.GeneratorSettings) -> _native.Stream:
        raise NotImplementedError

    @property
    def laps(self) -> list[Lap]:
        lines = self.size_bytes / max(self.step_bytes(), LINE_BYTES)
        return [Lap(self.lap_instructions, lines)] if self.lap_instructions < inf else []

    def mappings(self, cores: int) -> list[Mapping]:
        return [Mapping(self.size_bytes, shared=cores > 1)]

    def survey(self, cores: int, key: int) -> list[Lines]:
        if _native.fits_l1(self.size_bytes, self.step_bytes()):
            return []
        step_bytes = max(self.step_bytes(), LINE_BYTES)
        end_bytes = min(self.size_bytes, _SURVEYED_LINES * step_bytes)
        return [Lines(np.arange(0, end_bytes, step_bytes, dtype=np.uint64))]

    def page_visits(self, page_bytes: int) -> list[PageVisits]:
        return random_visits(self.size_bytes, page_bytes, 1 / self.instructions_per_access)

    def streams(
        self, pages: _native.Pages, cores: int, key: int, setup: StreamSetup
    ) -> list[_native.Stream]:
        footprint = _native.Footprint(pages, self.size_bytes, self.step_bytes(), setup.sampled)
        pattern = self.kind, self.size_bytes, self.step_bytes()
        tlb = setup.translation
        misses = tlb.misses_per_instruction(self.page_visits(tlb.page_bytes)) if tlb else (0, 0)
        return [
            self.stream(
                _native.GeneratorSettings(
                    footprint=footprint,
                    layout_key=key,
                    bookmark=pages.bookmark(key_for(key, core, *pattern)),
                    start_fraction=core / cores,
                    write_share=self.write_share,
                    instructions_per_access=self.instructions_per_access,
                    first_tlb_misses=misses[0] * self.instructions_per_access,
                    page_walks=misses[1] * self.instructions_per_access,
                    layout=pages.bookmark(key_for(key, "layout")),
                )
            )
            for core in range(cores)
        ]


class Random(Generated):
    """Reads, or reads and rewrites, uniformly random lines."""

    kind: str = "random"

    def stream(self, settings: _native.GeneratorSettings) -> _native.Stream:
        return _native.uniform_stream(settings)


class Sweep(Generated):
    """Goes through the buffer from front to back, again and again."""

    instructions_per_access: Instructions = Field(8, alias="instructions")
    """For each access."""

    @property
    def lap_instructions(self) -> float:
        return self.size_bytes / self.step_bytes() * self.instructions_per_access

    def page_visits(self, page_bytes: int) -> list[PageVisits]:
        pages = -(-self.size_bytes // max(page_bytes, self.step_bytes()))
        accesses = -(-self.size_bytes // self.step_bytes())
        return [PageVisits(pages, 1 / (accesses * self.instructions_per_access), in_turn=True)]


class Sequential(Sweep):
    """Sweeps the buffer a line at a time, with the prefetcher's help."""

    kind: str = "sequential"

    def stream(self, settings: _native.GeneratorSettings) -> _native.Stream:
        return _native.prefetched_walk_stream(settings)


class Strided(Sweep):
    """Sweeps the buffer in fixed steps; those under 2 KiB are prefetched."""

    kind: str = "strided"
    stride_bytes: Annotated[Bytes, within(1, GIB, "1B to 1GiB")] = Field(alias="stride")
    """The step."""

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
    """The skew. 0 is uniform."""

    def page_visits(self, page_bytes: int) -> list[PageVisits]:
        lines, rate = self.size_bytes // LINE_BYTES, 1 / self.instructions_per_access
        return zipf_visits(lines, self.exponent, self.size_bytes, page_bytes, rate)

    def stream(self, settings: _native.GeneratorSettings) -> _native.Stream:
        return _native.zipf_stream(settings, self.exponent)


class Chase(Generated):
    """Follows pointers round one shuffled cycle, waiting out every latency."""

    kind: str = "chase"
    instructions_per_access: Instructions = Field(2, alias="instructions")
    """For each access."""
    node_bytes: Annotated[Bytes, within(8, LINE_BYTES, "8B to 64B")] = added_key(64, alias="node")
    """The size of a node."""

    @property
    def lap_instructions(self) -> float:
        return self.size_bytes / self.node_bytes * self.instructions_per_access

    def stream(self, settings: _native.GeneratorSettings) -> _native.Stream:
        return _native.chase_stream(settings, LINE_BYTES // self.node_bytes)
