"""What `doctor` and `calibrate` found, on a terminal."""

from typing import TYPE_CHECKING

from rich.text import Text

from ...models.parsing.units import KIB
from ..terminal import console
from .figures import gigabytes, shown, table

if TYPE_CHECKING:  # the host backend cannot be imported everywhere
    from ...backends.host.calibrate.calibration import Calibration
    from ...backends.host.doctor import Finding

_COLOURS = {"ok": "green", "missing": "red", "warning": "yellow"}


def show_findings(findings: list["Finding"]) -> None:
    found = table("layer")
    found.add_column("status")
    found.add_column("what was found, or the remedy", overflow="fold")
    for finding in findings:
        found.add_row(finding.layer, Text(finding.status, _COLOURS[finding.status]), finding.detail)
    console().print(found)


def show_calibration(found: "Calibration") -> None:
    levels = table("level", "KiB found", "KiB stated", "ns", "cycles")
    for name, step in found.levels.items():
        sizes = (
            shown(size, _kibibytes) for size in (step.size_bytes, found.stated_bytes.get(name))
        )
        cycles = step.latency_ns * found.clock_hz / 1e9
        levels.add_row(name, *sizes, f"{step.latency_ns:.1f}", f"{cycles:.0f}")
    loaded = table("memory traffic, GB/s", "ns")
    for rate, latency_ns in found.loaded_latency:
        loaded.add_row(gigabytes(rate), f"{latency_ns:.0f}")
    throttled = table("MBA", "one core's GB/s")
    for percent, rate in found.mba_bytes_per_second.items():
        throttled.add_row(f"{percent}%", gigabytes(rate))
    out = console()
    out.print(
        f"Clock {found.clock_hz / 1e9:.2f} GHz; one core reads "
        f"{gigabytes(found.core_bytes_per_second)} GB/s; {found.huge_share:.0%} on huge pages",
        style="bold",
    )
    for each in levels, loaded, throttled:
        if each.rows:
            out.print()
            out.print(each)


def _kibibytes(size_bytes: float) -> str:
    return f"{size_bytes / KIB:,.0f}"
