"""A stand-in for a program that cannot be traced, from its measured misses and IPC."""

from dataclasses import replace
from itertools import chain
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from ...models import _native
from ...models.keys import key_for
from ...models.parsing.settings import BadKey, ExistingFile, added_key, within
from ...models.parsing.units import GIB, KIB, LINE_BYTES, SMALL_PAGE_BYTES, Bytes, Share
from ...models.platform import Platform
from ..translation import PageVisits, random_visits
from ..workload import Lap, Lines, Mapping, StreamSetup, StreamWorkload
from .measured_curve import MeasuredCurve, read_curve
from .patterns import Sequential
from .profile_fit import SMALLEST_LOOP_BYTES, Fit, fit

MOST_UNCACHED = 500
_MOST_ENTRIES = 64
_SURVEYED_BYTES = _UNCACHED_BYTES = 2**22
_PerThousand = Annotated[float, within(0, 1000)]
_Part = tuple[
    Annotated[Bytes, within(SMALLEST_LOOP_BYTES, 64 * GIB, "64KiB to 64GiB")],
    Annotated[float, within(0.0001, 1000)],
]


class Profile(StreamWorkload):
    """Loops fitted to a measured curve of misses and IPC; each core runs its own copy."""

    kind: str = "profile"
    file: ExistingFile | None = None
    """A table of measured curves."""
    program: str | None = None
    """Which curve, if the table has several."""
    mpki: tuple[_PerThousand, ...] | None = None
    """LLC misses for each thousand instructions, at 1, 2, 3... ways."""
    ipc: tuple[Annotated[float, within(0.001, 16)], ...] | None = None
    """The IPC at the same numbers of ways."""
    rpki: _PerThousand | None = None
    """LLC references for each thousand instructions."""
    way_bytes: Annotated[Bytes, within(4 * KIB, GIB, "4KiB to 1GiB")] | None = Field(
        None, alias="way_size"
    )
    """Of the machine that measured the curve. By default, the platform's."""
    page_bytes: Annotated[Bytes, within(4 * KIB, GIB, "4KiB to 1GiB")] | None = added_key(
        None, alias="page_size"
    )
    """Of the pages with which the curve was measured. By default, the table's, or 4 KiB."""
    loops: tuple[_Part, ...] | None = None
    """In place of a curve: pairs of a size and its accesses for each thousand instructions."""
    tables: tuple[_Part, ...] | None = added_key(None)
    """Such pairs for data that is read at random, beside `loops` or without them."""
    cycles_per_instruction: Annotated[float, within(0.05, 100)] | None = Field(None, alias="cpi")
    """Cycles for each instruction, with no waiting for the LLC or memory."""
    write_share: Share = Field(0, alias="writes")
    """The share of accesses that write, which a curve does not show."""
    uncached_stores: Annotated[float, within(0, MOST_UNCACHED)] = added_key(0, alias="uncached")
    """Lines that it writes past the caches, for each thousand instructions."""
    scattered_share: Share | None = added_key(None, alias="scattered")
    """The share of accesses that go to a random page of their loop or table, and so may miss the
    TLBs. By default, all of the tables' and none of the loops'."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        given = [k for k in ("file", "mpki", "loops", "tables") if getattr(self, k) is not None]
        if len(given) != 1 and given != ["loops", "tables"]:
            raise BadKey((given or ["file"])[-1], "give one of file, mpki, and loops or tables")
        for key, needs in ("program", "file"), ("ipc", "mpki"), ("rpki", "mpki"):
            if getattr(self, key) is not None and needs not in given:
                raise BadKey(key, f"goes with {needs}")
        if self.mpki is not None and not 2 <= len(self.mpki) <= _MOST_ENTRIES:
            raise BadKey("mpki", f"needs a value for each of 2 to {_MOST_ENTRIES} numbers of ways")
        if self.mpki and self.ipc is not None and len(self.ipc) != len(self.mpki):
            raise BadKey("ipc", f"has {len(self.ipc)} values, and mpki {len(self.mpki)}")
        for key, parts in ("loops", self.loops), ("tables", self.tables):
            if parts is not None and not 1 <= len(parts) <= _MOST_ENTRIES:
                raise BadKey(key, f"allowed: 1 to {_MOST_ENTRIES} of [size, accesses]")
        if self._size_bytes > 64 * GIB:
            raise BadKey(given[-1], "take more than 64GiB together, which is the limit")
        return self

    def check_files(self) -> None:
        self.curve()

    def curve(self) -> MeasuredCurve | None:
        if self.file:
            curve = read_curve(self.file, self.program)
        elif self.mpki:
            ways = tuple(range(1, len(self.mpki) + 1))
            curve = MeasuredCurve(ways, self.mpki, self.ipc, self.rpki)
        else:
            return None
        return replace(
            curve,
            way_bytes=self.way_bytes or curve.way_bytes,
            page_bytes=self.page_bytes or curve.page_bytes,
        )

    def fitted_to(self, platform: Platform) -> Self:
        """A `cpi` or a `parallel` that was given wins over the fitted one."""
        curve = self.curve()
        found = fit(curve, platform) if curve else Fit(self.loops or ())
        usual = platform.core.cycles_per_instruction
        cycles = self.cycles_per_instruction or found.cycles_per_instruction or usual
        fits_pace = found.loads_in_flight and self.loads_in_flight == 1
        fitted = {
            "loops": found.loops or None,
            "cycles_per_instruction": cycles,
            "own_stalls_per_instruction": self.own_stalls_per_instruction + cycles - usual,
            "loads_in_flight": found.loads_in_flight if fits_pace else self.loads_in_flight,
        }
        return self.model_copy(update=fitted)

    @property
    def laps(self) -> list[Lap]:
        loops = ((size / LINE_BYTES, rate) for size, rate in self.loops or ())
        return [Lap(1000 * lines / rate, lines) for lines, rate in loops]

    def page_visits(self, page_bytes: int) -> list[PageVisits]:
        """Loops often stand for a measured curve, whose IPC includes the program's TLB misses."""
        share, parts = self.scattered_share, self._parts
        if share is None:
            share, parts = 1, self.tables or ()
        visits = (random_visits(size, page_bytes, share * rate / 1000) for size, rate in parts)
        return list(chain(*visits)) if share else []

    def mappings(self, cores: int) -> list[Mapping]:
        return [Mapping(self._size_bytes, shared=False)] * cores

    def survey(self, cores: int, key: int) -> list[Lines]:
        offsets = np.arange(0, min(self._size_bytes, _SURVEYED_BYTES), LINE_BYTES, dtype=np.uint64)
        return [Lines(offsets, mapping) for mapping in range(cores)]

    def streams(
        self, pages: _native.Pages, cores: int, key: int, setup: StreamSetup
    ) -> list[_native.Stream]:
        if not self.uncached_stores:
            return self._cached_streams(pages, cores, key, setup, share=1)
        accesses = self.uncached_stores + sum(rate for _, rate in self._parts)
        share = self.uncached_stores / accesses  # of the instructions too
        sweep = Sequential(size=_UNCACHED_BYTES, writes=1)
        sweep = sweep.model_copy(update={"instructions_per_access": 1000 / accesses})
        first_page = (self._size_bytes - _UNCACHED_BYTES) // SMALL_PAGE_BYTES
        stores = sweep.streams(
            _native.LaterPages(pages, first_page), cores, key, setup.for_part(share)
        )
        cached = self._cached_streams(pages, cores, key, setup, 1 - share)
        by_part = (
            [_native.MixPart(each, 0, 1 - share) for each in cached],
            [_native.MixPart(_native.NonTemporal(each), first_page, share) for each in stores],
        )
        return [_native.Mix(list(parts)) for parts in zip(*by_part, strict=True)]

    def _cached_streams(
        self, pages: _native.Pages, cores: int, key: int, setup: StreamSetup, share: float
    ) -> list[_native.Stream]:
        """`share` is of the instructions, in which it makes all of its accesses."""
        sizes, rates = zip(*self._parts, strict=True)
        footprint = _native.Footprint(pages, sum(sizes), LINE_BYTES, setup.sampled)
        tlb, per_access = setup.translation, 1000 / sum(rates)
        walks = tlb.misses_per_instruction(self.page_visits(tlb.page_bytes))[1] if tlb else 0
        by_core = (
            _native.GeneratorSettings(
                footprint=footprint,
                layout_key=key,
                bookmark=pages.bookmark(key_for(key, core, sizes)),
                start_fraction=0,
                write_share=self.write_share,
                instructions_per_access=share * per_access,
                page_walks=walks * per_access,
            )
            for core in range(cores)
        )
        loops = len(self.loops or ())
        return [_native.working_sets_stream(each, sizes, rates, loops) for each in by_core]

    @property
    def _parts(self) -> tuple[_Part, ...]:
        return (self.loops or ()) + (self.tables or ())

    @property
    def _size_bytes(self) -> int:
        """Uncached stores go to whole pages of their own, at the end."""
        cached_bytes = sum(size for size, _ in self._parts)
        padding_bytes = -cached_bytes % SMALL_PAGE_BYTES
        return cached_bytes + (padding_bytes + _UNCACHED_BYTES if self.uncached_stores else 0)
