"""How often a generated workload misses a core's TLBs.

A generator makes only the accesses that fall in sampled sets, so no TLB can see them all. Its
misses follow from how often it visits each page instead, by Che's approximation: an LRU cache holds
whatever was used within some span of time.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import expm1, inf, sqrt
from typing import Self

from ..models.parsing.units import GIB, MIB, SMALL_PAGE_BYTES
from ..models.platform import Tlb
from ..models.tenant import PageSize

_HUGE_PAGE_BYTES = 2 * MIB
_BAND_GROWTH = 1.5


@dataclass(frozen=True)
class PageVisits:
    """Pages that are visited equally often."""

    pages: float
    per_instruction: float  # to each
    in_turn: bool = False  # or else at random

    def scaled(self, share: float) -> Self:
        return replace(self, per_instruction=self.per_instruction * share)

    def share_held(self, span_instructions: float) -> float:
        visits = self.per_instruction * span_instructions
        return min(visits, 1) if self.in_turn else -expm1(-visits)

    def misses_per_instruction(self, span_instructions: float) -> float:
        held = self.share_held(span_instructions)
        return self.pages * self.per_instruction * (held < 1 if self.in_turn else 1 - held)


def random_visits(size_bytes: int, page_bytes: int, per_instruction: float) -> list[PageVisits]:
    pages = -(-size_bytes // page_bytes)
    return [PageVisits(pages, per_instruction / pages)]


def zipf_share_up_to(items: int, exponent: float, rank: float) -> float:
    """Of all draws, the share that goes to the most popular items up to this rank."""
    power = 1 - exponent or 1e-6
    return float(((rank + 0.5) ** power - 0.5**power) / ((items + 0.5) ** power - 0.5**power))


def zipf_visits(
    items: int, exponent: float, size_bytes: int, page_bytes: int, per_instruction: float
) -> list[PageVisits]:
    """Items are scattered, so each page has one of the most popular, and its share of the rest."""
    pages = min(-(-size_bytes // page_bytes), items)
    share_up_to = partial(zipf_share_up_to, items, exponent)
    rest, visits, first = (1 - share_up_to(pages)) / pages, [], 0
    while first < pages:
        end = min(int(first * _BAND_GROWTH) + 1, pages)
        own = (share_up_to(end) - share_up_to(first)) / (end - first)
        visits.append(PageVisits(end - first, (own + rest) * per_instruction))
        first = end
    return visits


@dataclass(frozen=True)
class Translation:
    """One hardware thread's two TLBs, for one page size."""

    page_bytes: int
    entries: tuple[int, int]
    spans_instructions: tuple[float, ...] = (inf, inf)  # for which each keeps a page

    @classmethod
    def of(cls, tlb: Tlb, pages: PageSize, size_bytes: int, threads: int) -> Self:
        """`threads` share the core. A small mapping has no room for a transparent huge page."""
        if pages == "4K" or (pages == "thp" and 0 < size_bytes < 2 * _HUGE_PAGE_BYTES):
            page_bytes, entries = SMALL_PAGE_BYTES, tlb.small
        else:
            page_bytes, entries = (
                (GIB, tlb.giant) if pages == "1G" else (_HUGE_PAGE_BYTES, tlb.huge)
            )
        return cls(page_bytes, (max(entries[0] // threads, 1), max(entries[1] // threads, 1)))

    def under(self, everything: Sequence[PageVisits]) -> Self:
        spans = tuple(_span_instructions(everything, each) for each in self.entries)
        return replace(self, spans_instructions=spans)

    def for_part(self, share: float) -> Self:
        """As a part with this share of the instructions sees them."""
        return replace(self, spans_instructions=tuple(s * share for s in self.spans_instructions))

    def misses_per_instruction(self, visits: Sequence[PageVisits]) -> list[float]:
        """Of the first TLB, and of both."""
        return [
            sum(each.misses_per_instruction(span) for each in visits)
            for span in self.spans_instructions
        ]


def _span_instructions(visits: Sequence[PageVisits], entries: int) -> float:
    if sum(each.pages for each in visits) <= entries:
        return inf
    low, high = 1e-3, 1e15
    while high > low * 1.001:
        middle = sqrt(low * high)
        held = sum(each.pages * each.share_held(middle) for each in visits)
        low, high = (middle, high) if held < entries else (low, middle)
    return low
