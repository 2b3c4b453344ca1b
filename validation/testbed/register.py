"""Whether writing DDIO's register does anything on this CPU, from a sweep of its ways."""

from collections.abc import Sequence
from statistics import fmean

from ...runs.figures import percent
from ...runs.summary_types import Summary
from .trials import dma_bytes_per_second

_LEAST_BYTES_PER_SECOND = 5e7
_LEAST_FALL = 0.05  # in the share of writes that miss


def register_effect(narrowest: Sequence[Summary], widest: Sequence[Summary]) -> str:
    """Each holds the repeats of one mask. Every wide one must beat every narrow one."""
    if min(map(dma_bytes_per_second, (*narrowest, *widest))) < _LEAST_BYTES_PER_SECOND:
        return "Whether MSR 0xC8B has an effect is unknown: devices wrote under 50 MB/s."
    narrow, wide = (
        [run["ddio"]["write_miss_ratio"] for run in runs] for runs in (narrowest, widest)
    )
    seen = (
        f"{percent(fmean(narrow))} of DMA writes missed in {narrowest[0]['ddio']['ways']} ways, "
        f"and {percent(fmean(wide))} in {widest[0]['ddio']['ways']}"
    )
    if fmean(narrow) - fmean(wide) >= _LEAST_FALL and max(wide) < min(narrow):
        return f"MSR 0xC8B has an effect on this CPU: {seen}."
    if fmean(narrow) < 2 * _LEAST_FALL or fmean(narrow) - fmean(wide) >= _LEAST_FALL:
        return (
            f"Whether MSR 0xC8B has an effect is unknown; too few missed, or too unevenly: {seen}."
        )
    return f"MSR 0xC8B showed no effect on this CPU, under this traffic: {seen}."
