"""Fitting a platform's core to half of the programs, and judging it on the other half."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from ...models.parsing.units import NS_PER_SECOND
from ...models.platform import Platform
from ...runs.figures import percent
from ...runs.summary import figure_of
from ...scenarios import load, run
from ...studies.reports.findings import Findings, Table
from ...studies.reports.run_data import read_intervals
from .cases import Case, cases_for

FORMAT = 1
_RANGES = {
    "cycles_per_instruction": (0.15, 1.5),
    "reads_in_flight": (4, 64),
    "prefetches_in_flight": (8, 128),
    "misprediction": (5, 50),
}
_MOST_STEPS = 4


def time_programs(platform: Platform, progress: Callable[[float], None]) -> dict[str, Any]:
    """The machine should be otherwise idle. `core` holds the fitted keys."""
    with TemporaryDirectory() as folder, ThreadPoolExecutor(2) as threads:
        cases, real = list(cases_for(platform, Path(folder))), {}
        for index, case in enumerate(cases):
            real[case] = case.time_ns()
            case.record()
            progress(0.7 * index / len(cases))

        def simulate(chosen: Sequence[Case], core: Mapping[str, float]) -> list[float]:
            return list(threads.map(partial(_simulated_ns, platform, core), chosen))

        def errors(logarithms: NDArray[np.float64]) -> NDArray[np.float64]:
            fitted = [case for case in cases if case.is_fitted]
            times_ns = np.array(simulate(fitted, _core(logarithms)))
            return np.asarray(np.log(times_ns / [real[case][0] for case in fitted]))

        low, high = np.log([*_RANGES.values()]).T
        limits: dict[str, Any] = {"diff_step": 0.05, "max_nfev": _MOST_STEPS, "f_scale": 0.2}
        core = _core(
            least_squares(errors, (low + high) / 2, bounds=(low, high), loss="soft_l1", **limits).x
        )
        rows = [
            {
                "case": case.name,
                "fitted": case.is_fitted,
                "real_ns": real[case][0],
                "spread": real[case][1],
                "simulated_ns": simulated_ns,
                "error": simulated_ns / real[case][0] - 1,
            }
            for case, simulated_ns in zip(cases, simulate(cases, core), strict=True)
        ]
    return {"format": FORMAT, "platform": platform.name, "core": core, "cases": rows}


def timing_findings(found: Mapping[str, Any]) -> Findings:
    left_out = [row for row in found["cases"] if not row["fitted"]]
    errors = [abs(row["error"]) for row in left_out]
    keys = ", ".join(f"{key} {value:g}" for key, value in found["core"].items())
    rows = [
        [
            *(row["case"], "fitted" if row["fitted"] else "left out"),
            *(f"{row['real_ns']:.3g}", percent(row["spread"])),
            *(f"{row['simulated_ns']:.3g}", f"{row['error']:+.0%}"),
        ]
        for row in found["cases"]
    ]
    headings = "program", "use", "real, ns", "range of runs", "simulated, ns", "error"
    conclusion = [
        f"On the {len(left_out)} cases that were left out of the fit, the median error in time is "
        f"{median(errors):.0%}, and the worst {max(errors):.0%}. The real runs of a case differ by "
        f"{median(row['spread'] for row in left_out):.0%} at the median.",
        f"The fitted core has {keys}.",
    ]
    return Findings(
        "Real programs", conclusion, [Table("For each operation", headings, rows, text_columns=2)]
    )


def _core(logarithms: NDArray[np.float64]) -> dict[str, float]:
    return dict(zip(_RANGES, np.exp(logarithms).round(3).tolist(), strict=True))


def _simulated_ns(platform: Platform, core: Mapping[str, float], case: Case) -> float:
    """From the pace of the run's second half, since the first warms the caches."""
    tenant = {"pages": case.pages, "workload": {"kind": "trace", "file": str(case.trace)}}
    scenario = load(
        {
            "platform": platform.model_dump(mode="json", exclude_none=True),
            "sample": "500us",
            "tenants": {"program": tenant},
        },
        {f"platform.core.{key}": value for key, value in core.items()},
    )
    with TemporaryDirectory() as out:
        whole = run(scenario, exact=True, out=out)
        rows = read_intervals(Path(out))
    instructions = figure_of(whole, "program", "instructions")
    done, cycles = ([0, *rows[column].cum_sum()] for column in ("instructions", "cycles"))
    later_cycles = cycles[-1] - np.interp(instructions / 2, done, cycles)
    return float(later_cycles / platform.clock_hz * NS_PER_SECOND / case.operations)
