"""Runs each case by default and with --exact, and prints the errors. Exits 1 if one is too large.

python benchmarks/accuracy.py [CASE ...]
"""

import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from os import cpu_count
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl
from accuracy_cases import CASES, looping_trace, write_case

from waylab.scenarios import load, run

Summary = dict[str, Any]

TOLERANCE_PERCENT = {"miss ratio": 2, "IPC": 3, "occupancy": 3, "memory traffic": 3}
# An error in a figure near zero is taken as a share of these, not of the figure.
_LEAST_OCCUPANCY_BYTES = 2**20
_LEAST_MEMORY_BYTES_PER_SECOND = 1e8
_LEAST_REFERENCES = 10_000  # below this a miss ratio says nothing


@dataclass(frozen=True)
class Error:
    figure: str
    subject: str
    percent: float  # points, for a miss ratio

    @property
    def too_large(self) -> bool:
        return self.percent > TOLERANCE_PERCENT[self.figure]


def errors(default: Summary, exact: Summary) -> Iterator[Error]:
    def relative(got: Summary, wanted: Summary, key: str, least: float = 0) -> float:
        return float(100 * abs(got[key] - wanted[key]) / max(wanted[key], least))

    for name, wanted in exact["tenants"].items():
        got = default["tenants"][name]
        yield Error("IPC", name, relative(got, wanted, "ipc"))
        held = relative(got, wanted, "llc_occupancy_bytes", _LEAST_OCCUPANCY_BYTES)
        yield Error("occupancy", name, held)
        if wanted["llc_references"] >= _LEAST_REFERENCES:
            yield Error("miss ratio", name, relative(got, wanted, "llc_miss_ratio", 1))
    if exact["ddio"]["write_miss_ratio"] is not None:
        points = relative(default["ddio"], exact["ddio"], "write_miss_ratio", 1)
        yield Error("miss ratio", "DDIO", points)
    traffic = relative(default, exact, "memory_bytes_per_second", _LEAST_MEMORY_BYTES_PER_SECOND)
    yield Error("memory traffic", "machine", traffic)


def measure(name: str) -> tuple[Summary, list[Error]]:
    """The default mode's summary, and its errors."""
    with TemporaryDirectory() as folder:
        file = write_case(name, Path(folder))
        summarize = _with_mean_occupancy if CASES[name][0] is looping_trace else run
        default = summarize(file)
        return default, list(errors(default, summarize(file, exact=True)))


def _with_mean_occupancy(file: Path, exact: bool = False) -> Summary:
    """It swings by a fifth in each pass of the trace, so its last value is a matter of chance."""
    out = file.with_name(f"exact-{exact}")
    summary = run(load(file, {"sample": "2ms"}), exact=exact, out=out)
    rows = pl.read_parquet(out / "intervals.parquet").filter(~pl.col("warmup"))
    for tenant, mean in rows.group_by("tenant").agg(pl.mean("llc_occupancy_bytes")).rows():
        summary["tenants"][tenant]["llc_occupancy_bytes"] = mean
    return summary


def _columns(label: str, cells: Any) -> str:
    return f"{label:22}" + "".join(f"{cell:>16}" for cell in cells)


def main(names: list[str]) -> int:
    print(_columns("worst error, %", [*TOLERANCE_PERCENT, "1 set in", "% of the time"]))
    everything: list[Error] = []
    with ThreadPoolExecutor(cpu_count()) as threads:
        for name, (summary, found) in zip(names, threads.map(measure, names), strict=True):
            everything += found
            worst = [
                max((each.percent for each in found if each.figure == figure), default=0)
                for figure in TOLERANCE_PERCENT
            ]
            (sets,), (share,) = summary["sampling"].values()
            cells = [*(f"{each:.2f}" for each in worst), sets, f"{100 * share:.0f}"]
            misses = [f"  {each.figure} of {each.subject}" for each in found if each.too_large]
            print(_columns(name, cells), *misses, flush=True)
    for reduce in median, max:
        by_figure = ([e.percent for e in everything if e.figure == f] for f in TOLERANCE_PERCENT)
        print(_columns(reduce.__name__, (f"{reduce(each or [0]):.2f}" for each in by_figure)))
    return any(each.too_large for each in everything)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or list(CASES)))
