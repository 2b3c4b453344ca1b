"""How closely a fitted profile, once simulated, follows the curve that it was fitted to."""

from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median
from typing import Any

from ..models import Duration, InputError
from ..models.parsing.units import format_size
from ..traces.workloads.measured_curve import read_curve
from ..traces.workloads.profile import Profile
from .curve import CurveSetup, Point, curve

_SIGNIFICANT_MPKI = 1


def check_profile(
    file: Path,
    program: str | None,
    platform: str,
    duration: Duration,
    progress: Callable[[float], None] = lambda share: None,
) -> dict[str, Any]:
    """Gives the fitted workload, both curves, and the median errors over the numbers of ways."""
    wanted = read_curve(file, program)
    workload = {"kind": "profile", "file": str(file.resolve()), "program": program}
    pages = "2M" if wanted.has_huge_pages else "4K"
    bench = CurveSetup(platform, {"workload": workload, "pages": pages})
    limits, fitted = bench.limits, bench.workload
    assert isinstance(fitted, Profile)
    if wanted.way_bytes not in (None, limits.way_bytes) or max(wanted.ways) > limits.ways:
        raise InputError(
            f"{file}: the curve has {max(wanted.ways)} ways of "
            f"{format_size(wanted.way_bytes or limits.way_bytes)}, and {bench.platform.name} has "
            f"{limits.ways} of {format_size(limits.way_bytes)}; name its machine with --platform"
        )
    simulated = curve(bench, wanted.ways, duration, progress=progress)
    measured = [
        {"ways": ways, "mpki": wanted.mpki[index], "ipc": wanted.ipc and wanted.ipc[index]}
        for index, ways in enumerate(wanted.ways)
    ]
    return {
        "platform": bench.platform.name,
        "workload": {
            "kind": "profile",
            "cpi": fitted.cycles_per_instruction,
            "parallel": fitted.loads_in_flight,
            "loops": [[format_size(size), rate] for size, rate in fitted.loops or ()],
        },
        "measured": measured,
        "simulated": simulated,
        "mpki_error": _median_error(simulated, measured, "mpki", _SIGNIFICANT_MPKI),
        "ipc_error": _median_error(simulated, measured, "ipc", 0),
    }


def _median_error(
    simulated: Sequence[Point], measured: Sequence[Point], name: str, above: float
) -> float | None:
    pairs = zip(simulated, measured, strict=True)
    errors = [abs(ours[name] / real[name] - 1) for ours, real in pairs if (real[name] or 0) > above]
    return median(errors) if errors else None
