"""The few values of a platform that counters can show to be wrong."""

from functools import reduce
from typing import Any

import polars as pl

from ...models.platform import Platform
from ..search.uncertainty import CHOICES, scaled, written_value

_REPLACEMENT, _MEMORY_LATENCY = "llc.replacement", "memory.loaded_latency"
_FITTED_WITH = "llc.latency", _MEMORY_LATENCY, "core.hidden_cycles", _REPLACEMENT
_PACKET_TIMING = "core.cycles_per_instruction", "core.reads_in_flight"
_TURBO_SCALES = 1.03, 2  # more cycles than that come from more CPUs than were declared


def fitted_keys(platform: Platform, has_overload: bool, has_throttle: bool) -> list[str]:
    """Of the values that workloads are fitted with. Trials that changed those alone would no longer
    agree with the counters."""
    keys = _FITTED_WITH + _PACKET_TIMING * has_overload + ("memory.mba_delay",) * has_throttle
    return [key for key in keys if key not in platform.basis.measured]


def with_other_replacements(platform: Platform) -> list[Platform]:
    """None unless its own rule is only assumed."""
    is_open = _REPLACEMENT not in (*platform.basis.measured, *platform.basis.derived)
    rules = (rule for rule in CHOICES[_REPLACEMENT] if is_open and rule != platform.llc.replacement)
    return [with_replacement(platform, rule) for rule in rules]


def with_replacement(platform: Platform, rule: str) -> Platform:
    return _with_fitted(platform, _REPLACEMENT, rule)


def with_slower_memory(platform: Platform, scale: float) -> Platform:
    latencies = scaled(written_value(platform, _MEMORY_LATENCY), scale)
    return _with_fitted(platform, _MEMORY_LATENCY, latencies)


def with_counted_clock(platform: Platform, intervals: pl.DataFrame) -> Platform:
    """Cores in turbo count more cycles than the platform's clock has. Fewer may be idle time."""
    each_hz = pl.col("cycles") / pl.col("cpus") / pl.col("elapsed_seconds")
    by_tenant = intervals.filter(pl.col("cpus") > 0).group_by("tenant").agg(each_hz.quantile(0.9))
    least_hz, most_hz = (scale * platform.clock_hz for scale in _TURBO_SCALES)
    clocks_hz = [hz for hz in by_tenant["cycles"].drop_nulls() if least_hz < hz < most_hz]
    return (
        _with_fitted(platform, "clock", f"{max(clocks_hz) / 1e9:.1f}GHz") if clocks_hz else platform
    )


def _with_fitted(platform: Platform, key: str, value: Any) -> Platform:
    tree, (*parts, name) = platform.model_dump(mode="json", exclude_none=True), key.split(".")
    reduce(dict.__getitem__, parts, tree)[name] = value
    tree["basis"] = {kind: [k for k in keys if k != key] for kind, keys in tree["basis"].items()}
    tree["basis"]["fitted"].append(key)
    return Platform.model_validate(tree)
