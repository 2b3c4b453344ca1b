"""A stand-in's page walks, which no counter of a log shows, and which grow dearer in few ways."""

from math import exp

import numpy as np

from ...models.parsing.units import LINE_BYTES
from ...models.platform import Core, Platform
from ...models.tenant import PageSize
from ...scenarios.schema.document import Tree
from ...traces.translation import Translation
from ...traces.workloads.profile import Profile

_LEAST_PREFETCH_GAIN = 1.3  # in overlap, as on a Skylake
_LEAST_WORK_CYCLES = 0.3  # for each instruction, that walks must leave
_ENTRIES_PER_LINE = 8  # of a page table


def with_page_walks(keys: Tree, platform: Platform, pages: PageSize) -> Tree:
    """A profile's `cpi` stands for all that its misses do not explain, so walks are taken out of
    it. A program that is too fast for so many has fewer."""
    share = _unprefetched_share(keys["parallel"], platform.core)
    profile = Profile.model_validate(keys | {"scattered": 1})
    all_cycles = _walk_cycles(profile, platform, pages) / keys["parallel"]
    if all_cycles:
        share = min(share, max(keys["cpi"] - _LEAST_WORK_CYCLES, 0) / all_cycles)
    return keys | {"cpi": round(keys["cpi"] - share * all_cycles, 3), "scattered": round(share, 2)}


def _unprefetched_share(loads_in_flight: float, core: Core) -> float:
    """Only a prefetcher overlaps more misses than a core has buffers for, and it follows runs of
    lines, which need few walks."""
    prefetched = max(core.prefetches_in_flight or 0, _LEAST_PREFETCH_GAIN * core.reads_in_flight)
    return float(np.interp(loads_in_flight, (core.reads_in_flight, prefetched), (1, 0)))


def _walk_cycles(profile: Profile, platform: Platform, pages: PageSize) -> float:
    """For each instruction, if the LLC holds the page table."""
    tlb = Translation.of(platform.tlb, pages, size_bytes=0, threads=1)
    visits = profile.page_visits(tlb.page_bytes)
    _, walks = tlb.under(visits).misses_per_instruction(visits)
    if not (walks and platform.tlb.enabled):
        return 0
    table_lines = sum(each.pages for each in visits) / _ENTRIES_PER_LINE
    accesses = sum(each.pages * each.per_instruction for each in visits)
    between_reads_bytes = LINE_BYTES * table_lines * (1 + accesses / walks)
    l2_cycles = platform.l2.latency_cycles
    past_l2 = exp(-platform.l2.size_bytes / between_reads_bytes)
    read_cycles = l2_cycles + past_l2 * (platform.llc_hit_cycles - l2_cycles)
    return walks * (platform.tlb.walk_cycles + read_cycles)
