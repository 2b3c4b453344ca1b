"""The programs and their sizes, and how each is timed and recorded."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from ...models import RunError
from ...models.parsing.units import format_size
from ...models.platform import Platform
from ...models.tenant import PageSize
from ...traces.files.conversion import save
from ...traces.record.recorder import UNTIL_MARK, InstructionWindow, record

# With the operations that each is timed over. Every other one is left out of the fit.
_PROGRAMS = {
    **{"chase": 600_000, "hash-join": 400_000, "gather": 600_000, "histogram": 600_000},
    **{"stream": 600_000, "matrix-multiply": 1_000_000, "sort": 40_960, "binary-search": 40_000},
    **{"compressor": 100_000, "interpreter": 30_000},
}
_SCRIPTS = "compressor", "interpreter"
_TIMINGS = 7


@dataclass(frozen=True)
class Case:
    program: str
    size_bytes: int
    is_fitted: bool
    command: tuple[str, ...]
    trace: Path

    @property
    def name(self) -> str:
        return f"{self.program}, {format_size(self.size_bytes)}"

    @property
    def operations(self) -> int:
        """That are timed. As many warm the caches first."""
        return _PROGRAMS[self.program]

    @property
    def pages(self) -> PageSize:
        return "4K" if self.program in _SCRIPTS else "thp"

    def time_ns(self) -> tuple[float, float]:
        """The median for an operation, and the range of the runs as a share of that."""
        runs = (subprocess.run(self.command, capture_output=True) for _ in range(_TIMINGS))
        times_ns = [float(run.stdout or "nan") for run in runs]
        if not sum(times_ns) > 0:
            raise RunError(f"{self.name} failed; there may be too little memory")
        return median(times_ns), (max(times_ns) - min(times_ns)) / median(times_ns)

    def record(self) -> None:
        with (
            self.trace.open("wb") as stream,
            self.trace.with_suffix(".txt").open("w") as output,
            record(self.command, InstructionWindow(skip=UNTIL_MARK), output) as recording,
        ):
            save(recording.reading, stream, small=False)


def cases_for(platform: Platform, folder: Path) -> Iterator[Case]:
    """Each program within L2, within the LLC, and beyond it."""
    limits, here, kernels = platform.limits(), Path(__file__).parent, folder / "kernels"
    llc_bytes = limits.ways * limits.way_bytes
    sizes = platform.l2.size_bytes // 2, 4 * platform.l2.size_bytes, 4 * llc_bytes
    if not shutil.which("cc"):
        raise RunError("the programs need a C compiler (cc)")
    subprocess.run(["cc", "-O2", here / "kernels.c", "-o", kernels], check=True)
    for index, (program, operations) in enumerate(_PROGRAMS.items()):
        start = (sys.executable, "-I", here / "scripts.py") if program in _SCRIPTS else (kernels,)
        for size_bytes in (1 << each.bit_length() - 1 for each in sizes):
            command = tuple(map(str, (*start, program, size_bytes, operations)))
            trace = folder / f"{program}-{size_bytes}.wlt"
            yield Case(program, size_bytes, index % 2 == 0, command, trace)
