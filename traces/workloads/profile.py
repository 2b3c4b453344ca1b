"""A stand-in for a program that cannot be traced, from its measured misses and IPC."""

from dataclasses import replace
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from ...models import _native
from ...models.keys import key_for
from ...models.parsing.settings import BadKey, ExistingFile, within
from ...models.parsing.units import GIB, KIB, LINE_BYTES, Bytes, Share
from ...models.platform import Platform
from ..workload import Lap, Lines, Mapping, StreamSetup, StreamWorkload
from .measured_curve import MeasuredCurve, read_curve
from .profile_fit import SMALLEST_LOOP_BYTES, Fit, fit

_MOST_ENTRIES = 64
_SURVEYED_BYTES = 2**22
_PerThousand = Annotated[float, within(0, 1000)]
_Loop = tuple[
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
    loops: tuple[_Loop, ...] | None = None
    """In place of a curve: pairs of a size and its accesses for each thousand instructions."""
    cycles_per_instruction: Annotated[float, within(0.05, 100)] | None = Field(None, alias="cpi")
    """Cycles for each instruction, with no waiting for the LLC or memory."""
    write_share: Share = Field(0, alias="writes")
    """The share of accesses that write, which a curve does not show."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        given = [key for key in ("file", "mpki", "loops") if getattr(self, key) is not None]
        if len(given) != 1:
            raise BadKey((given or ["file"])[-1], "give one of file, mpki and loops")
        for key, needs in ("program", "file"), ("ipc", "mpki"), ("rpki", "mpki"):
            if getattr(self, key) is not None and needs not in given:
                raise BadKey(key, f"goes with {needs}")
        if self.mpki is not None and not 2 <= len(self.mpki) <= _MOST_ENTRIES:
            raise BadKey("mpki", f"needs a value for each of 2 to {_MOST_ENTRIES} numbers of ways")
        if self.mpki and self.ipc is not None and len(self.ipc) != len(self.mpki):
            raise BadKey("ipc", f"has {len(self.ipc)} values, and mpki {len(self.mpki)}")
        if self.loops is not None and not 1 <= len(self.loops) <= _MOST_ENTRIES:
            raise BadKey("loops", f"allowed: 1 to {_MOST_ENTRIES} of [size, accesses]")
        if self._size_bytes > 64 * GIB:
            raise BadKey("loops", "take more than 64GiB together, which is the limit")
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
        return replace(curve, way_bytes=self.way_bytes or curve.way_bytes)

    def fitted_to(self, platform: Platform) -> Self:
        """A `cpi` or a `parallel` that was given wins over the fitted one."""
        curve = self.curve()
        found = fit(curve, platform) if curve else Fit(self.loops or ())
        usual = platform.core.cycles_per_instruction
        cycles = self.cycles_per_instruction or found.cycles_per_instruction or usual
        fits_pace = found.loads_in_flight and self.loads_in_flight == 1
        fitted = {
            "loops": found.loops,
            "cycles_per_instruction": cycles,
            "own_stalls_per_instruction": self.own_stalls_per_instruction + cycles - usual,
            "loads_in_flight": found.loads_in_flight if fits_pace else self.loads_in_flight,
        }
        return self.model_copy(update=fitted)

    @property
    def laps(self) -> list[Lap]:
        loops = ((size / LINE_BYTES, rate) for size, rate in self.loops or ())
        return [Lap(1000 * lines / rate, lines) for lines, rate in loops]

    def mappings(self, cores: int) -> list[Mapping]:
        return [Mapping(self._size_bytes, shared=False)] * cores

    def survey(self, cores: int, key: int) -> list[Lines]:
        offsets = np.arange(0, min(self._size_bytes, _SURVEYED_BYTES), LINE_BYTES, dtype=np.uint64)
        return [Lines(offsets, mapping) for mapping in range(cores)]

    def streams(
        self, pages: _native.Pages, cores: int, key: int, setup: StreamSetup
    ) -> list[_native.Stream]:
        sizes, rates = zip(*self.loops or (), strict=True)
        footprint = _native.Footprint(pages, self._size_bytes, LINE_BYTES, setup.sampled)
        by_core = (
            _native.GeneratorSettings(
                footprint=footprint,
                layout_key=key,
                bookmark=pages.bookmark(key_for(key, core, sizes)),
                start_fraction=0,
                write_share=self.write_share,
                instructions_per_access=1000 / sum(rates),
            )
            for core in range(cores)
        )
        return [_native.loops_stream(settings, sizes, rates) for settings in by_core]

    @property
    def _size_bytes(self) -> int:
        return sum(size for size, _ in self.loops or ())
