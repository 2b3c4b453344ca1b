"""Memory's latency under load, which several platforms' experiments measure alike."""

from collections.abc import Iterator

from ...models.parsing.units import LINE_BYTES
from ...scenarios.schema.presets import preset
from .experiment import Lab, Span
from .figure import Figure, near

PREFETCH_DEPTH = (Span("core.prefetches_in_flight", 8, 32),)


def _measure(lab: Lab, platform: str, cores: int, instructions: float) -> tuple[float, float]:
    """GB/s and nanoseconds, with one of the cores chasing pointers."""
    load = {"tenants.load.cores": cores - 1, "tenants.load.workload.instructions": instructions}
    summary = lab.run("memory-latency", {"platform.preset": platform, **load})
    chase = summary["tenants"]["chase"]
    return summary["memory_bytes_per_second"] / 1e9, chase["mean_latency_seconds"] * 1e9


def at_peak(
    lab: Lab, platform: str, cores: int, gb_per_second: float, latency_ns: float
) -> Iterator[Figure]:
    rate, latency = _measure(lab, platform, cores, 1)
    yield Figure("peak read bandwidth", rate, near(gb_per_second), "GB/s")
    yield Figure("latency at the peak", latency, near(latency_ns), "ns")


def at_rate(lab: Lab, platform: str, cores: int, gb_per_second: float, latency_ns: float) -> Figure:
    known = preset(platform)
    cycles_per_line = (cores - 1) * LINE_BYTES * known.clock_hz / (gb_per_second * 1e9)
    instructions = cycles_per_line / known.core.cycles_per_instruction
    latency = _measure(lab, platform, cores, instructions)[1]
    return Figure(f"latency at {gb_per_second:g} GB/s", latency, near(latency_ns), "ns")


def idle(lab: Lab, platform: str, latency_ns: float) -> Figure:
    return Figure("idle latency", _measure(lab, platform, 2, 100_000)[1], near(latency_ns), "ns")
