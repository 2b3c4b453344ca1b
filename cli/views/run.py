"""One run's summary on a terminal."""

from collections.abc import Iterator

from ...models.parsing.units import MIB
from ...runs.figures import latency_name_and_key, tail_percentile
from ...runs.summary_types import Summary, named
from ..terminal import console
from . import figures
from .figures import Format, shown
from .jobs import show_jobs

_COLUMNS: dict[str, tuple[str, Format]] = {
    "mask": ("mask", str),
    "IPC": ("ipc", figures.two_places),
    "LLC miss": ("llc_miss_ratio", figures.percent),
    "LLC MiB": ("llc_occupancy_bytes", lambda held_bytes: f"{held_bytes / MIB:.1f}"),
    "ops/s": ("operations_per_second", figures.count),
    "latency": ("mean_latency_seconds", figures.seconds),
    "drops": ("drops", figures.count),
}


def show_run(summary: Summary) -> None:
    table = figures.table("tenant", *_COLUMNS)
    for name, tenant in summary["tenants"].items():
        table.add_row(name, *(shown(named(tenant, key), form) for key, form in _COLUMNS.values()))
    ddio, out = summary["ddio"], console()
    out.print(f"{figures.heading(summary)}, under {summary['policy']}\n", style="bold")
    if summary["tenants"]:
        out.print(table)
    if "jobs" in summary:
        show_jobs(summary["jobs"])
    traffic = shown(summary["memory_bytes_per_second"], lambda b: f"{figures.gigabytes(b)} GB/s")
    has_ddio = any(each["ddio"]["ways"] for each in summary["sockets"])
    out.print(
        f"\nMemory traffic {traffic}; "
        f"DDIO mask {ddio['mask'] or ('differs by socket' if has_ddio else 'none')}; "
        f"DDIO write misses {shown(ddio['write_miss_ratio'], figures.percent)}; "
        f"changes after warm-up {summary['reallocations']}."
    )
    for line in _service_lines(summary):
        out.print(line)
    out.print(figures.method(summary), style="dim")


def _service_lines(summary: Summary) -> Iterator[str]:
    for name, tenant in summary["tenants"].items():
        if "time_on_target" in tenant:
            tail, key = latency_name_and_key(tail_percentile(tenant))
            latency = shown(named(tenant, key), figures.seconds)
            yield (
                f"{name}: {tail} latency {latency}; "
                f"on target {shown(tenant['time_on_target'], figures.percent)} of the time."
            )
    if "emu" in summary:
        emu, used = (shown(summary[key], figures.percent) for key in ("emu", "cpu_utilization"))
        yield f"EMU {emu}; CPU use {used}."
    if cleared := summary.get("sanitizing"):
        yield (
            f"Sanitized {cleared['ways']} ways and {cleared['cores']} cores; "
            f"leaked lines {shown(summary.get('leaked_lines'), figures.count)}."
        )
