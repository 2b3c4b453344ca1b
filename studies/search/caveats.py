"""Where advice rests on parts of the model that no measurement of a real Xeon has checked."""

from collections.abc import Iterator

from ...models.platform import Platform
from ...runs import figures
from ...runs.summary_types import Summary
from ...scenarios import Scenario
from ...scenarios.schema.presets import preset
from .occupancy_floors import below_floors, declared_floors

CHECKED_PLATFORMS = "xeon-gold-6140", "xeon-silver-4314"
DDIO_PLATFORM = "xeon-gold-6140"
MOST_DDIO_WAYS = 6


def outside_validated_range(scenario: Scenario, advised: Summary, now: Summary) -> Iterator[str]:
    """From the scenario's summaries under the allocation that is advised, and the present one."""
    timeline, platform = scenario.timeline, scenario.timeline.platform
    if platform.name not in CHECKED_PLATFORMS:
        yield (
            f"No measurement of {platform.name} has been checked against the model; "
            f"those of {' and '.join(CHECKED_PLATFORMS)} have."
        )
    elif _caches(platform) != _caches(preset(platform.name)):
        yield f"The caches are not those of {platform.name}, on which the model was checked."
    if advised["ddio"]["write_miss_ratio"] is not None:
        if platform.name != DDIO_PLATFORM:
            yield f"DDIO has been checked only on {DDIO_PLATFORM}."
        if (ways := advised["ddio"]["ways"] or 0) > MOST_DDIO_WAYS:
            yield f"DDIO has {ways:g} ways, and has been checked with up to {MOST_DDIO_WAYS}."
    if throttled := [
        k for k, t in advised["tenants"].items() if (t["bandwidth_percent"] or 100) < 100
    ]:
        yield (
            f"It limits the bandwidth of {', '.join(throttled)}. How much an MBA setting slows a "
            "core is assumed, and differs between CPUs."
        )
    for name in below_floors(declared_floors(scenario), advised, now):
        yield (
            f"It leaves {name} less of the LLC than it has been seen with. Counters do not show "
            "what its page tables or its L2 need, so it may lose more than is predicted."
        )
    peak = platform.memory.loaded_latency[-1][0]
    if (traffic := max(s["memory_bytes_per_second"] or 0 for s in advised["sockets"])) > peak:
        yield (
            f"Memory traffic of {figures.gigabytes(traffic)} GB/s on a socket is past the end of "
            f"the platform's latency curve, at {figures.gigabytes(peak)} GB/s."
        )
    if timeline.what_ifs:
        yield f"The scenario has hardware that does not exist: {', '.join(timeline.what_ifs)}."


def _caches(platform: Platform) -> tuple[int, ...]:
    llc = platform.llc
    return platform.l2.size_bytes, llc.slices, llc.sets, llc.ways, llc.inclusive
