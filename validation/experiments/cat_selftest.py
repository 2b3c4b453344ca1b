from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ...runs.summary import figure_of
from ..published import sources
from ..published.experiment import Experiment, Lab
from ..published.figure import Figure, within

_STEP, _HALF_LINE_BYTES = 23, 32
_NO_PREFETCH = (
    "the test's count may include prefetches, and a prefetched neighbour takes room; the model "
    "fetches only the lines that are read"
)
# The platform, the buffer's lines, and the misses in per cent by ways.
_PARTS: dict[str, tuple[dict[str, Any], int, dict[int, float]]] = {
    "Skylake": (
        {"preset": "xeon-gold-6140", "cores": 16, "llc": {"slices": 16}},
        131_072,
        {1: 81, 2: 66, 3: 47, 4: 28},
    ),
    "Ice Lake": ({"preset": "xeon-platinum-8360y"}, 368_640, {1: 91, 2: 77, 3: 60, 4: 44}),
}


class CatSelftest(Experiment):
    """One core's misses in few ways, over the second pass through a buffer.

    Read i is of half line 23 i, modulo their number. The pages are taken to be of 4 KiB.
    """

    source = sources.SELFTESTS
    platform = "xeon-gold-6140, xeon-platinum-8360y"
    quick = True

    def predicted(self, lab: Lab) -> Iterator[Figure]:
        with TemporaryDirectory() as folder:
            for part, (platform, lines, percents) in _PARTS.items():
                file, reads = Path(folder, f"{lines}.npy"), 2 * lines
                np.save(file, np.arange(reads, dtype=np.uint64) * _STEP % reads * _HALF_LINE_BYTES)
                for ways, measured in percents.items():
                    once, twice = (_misses(lab, platform, file, ways, n) for n in (1, 2))
                    percent, target = 100 * (twice - once) / reads, within(5, of=measured)
                    yield Figure(f"{part}, {ways} ways", percent, target, "%", _NO_PREFETCH)


def _misses(lab: Lab, platform: dict[str, Any], file: Path, ways: int, passes: int) -> float:
    workload = {"kind": "trace", "file": str(file), "repeat": passes}
    tenants = {"reader": {"mask": hex(2**ways - 1), "workload": workload}}
    scenario = {"platform": platform, "one_set_in": 1, "tenants": tenants}
    return figure_of(lab.run(scenario), "reader", "llc_misses")
