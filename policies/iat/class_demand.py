"""One class of service as IAT tracks it: its counters, and whether it wants more ways or fewer."""

from collections.abc import Iterable, Sequence
from math import isfinite, nan
from typing import Literal, NamedTuple

from ...models import SeenTenant
from ...models.counters import ratio
from ...models.parsing.units import NS_PER_SECOND
from .trends import Trends

BEST_EFFORT, CRITICAL, SWITCH = range(3)
_RANKS = {"best-effort": BEST_EFFORT, "critical": CRITICAL, "switch": SWITCH}


class ClassRates(NamedTuple):
    """Per second."""

    cycles: float = nan
    instructions: float = nan
    references: float = nan
    misses: float = nan

    @property
    def ipc(self) -> float:
        return ratio(self.instructions, self.cycles)

    @property
    def miss_rate(self) -> float:
        """Per instruction, since a tenant that misses less runs faster and so misses more often."""
        return ratio(self.misses, self.instructions)


def declaration_of(members: Sequence[SeenTenant]) -> list[tuple[object, ...]]:
    return [(each.name, each.priority, each.does_io, each.initial_mask) for each in members]


class Claim:
    def __init__(self, name: str, members: Sequence[SeenTenant], least_ways: int) -> None:
        self.name = name
        self.tenants = tuple(each.name for each in members)
        self.declaration = declaration_of(members)
        self.rank = max(_RANKS[each.priority] for each in members)
        self.does_io = self.rank == SWITCH or any(each.does_io for each in members)
        self.declared = next((each.initial_mask for each in members if each.initial_mask), None)
        self.initial_ways = self.declared.ways if self.declared else least_ways
        self.ways = self.initial_ways
        self.wish: Literal["more", "fewer"] | None = None
        self.on_trial = False  # it has gained a way whose effect is not known yet
        self.rates = self._judged = ClassRates()  # the last ones that were not missing
        self.sampled = self.ipc_moved = self.llc_moved = False
        self.hurt = False  # its IPC fell and its miss rate rose
        self.miss_rate_growth = 0.0

    def poll(self, members: Sequence[SeenTenant]) -> Iterable[tuple[float, float]]:
        """Takes this interval's counters, and pairs them with the last ones."""
        old, new = self.rates, _summed(members)
        self.sampled = isfinite(sum(new))
        self.rates = new if self.sampled else old
        return zip(old[1:], new[1:], strict=True)  # a busy core's cycles never vary

    def judge(self, trends: Trends) -> None:
        """Compares the rates with those that it last judged."""
        old, new = self._judged, self.rates
        self.ipc_moved = self.llc_moved = self.hurt = False
        self.miss_rate_growth = 0
        if not self.sampled or trends.in_doubt:
            return
        self._judged = new
        ipc = trends.of(old.ipc, new.ipc)
        references = trends.of_rate(old.references, new.references)
        misses = trends.of_rate(old.misses, new.misses)
        floor = ratio(trends.floor_per_second, new.instructions)
        before, now = old.miss_rate, new.miss_rate
        miss_rate = trends.of(before, now, floor)
        self.ipc_moved, self.llc_moved = bool(ipc), bool(references or misses or miss_rate)
        if now > before:
            self.miss_rate_growth = now / max(before, floor) if before or floor else now
        self.hurt = ipc < 0 < miss_rate
        helped = self.on_trial and now > floor and before - now > max(trends.stable * before, floor)
        if self.hurt or helped:
            self.wish = "more"
        elif references < 0:
            self.wish = "fewer"
        elif self.on_trial or (references > 0 and self.wish == "fewer"):
            self.wish = None
        self.on_trial = False


def _summed(members: Sequence[SeenTenant]) -> ClassRates:
    instructions = cycles = references = misses = 0.0
    for each in members:
        scale = ratio(NS_PER_SECOND, each.elapsed_ns)
        instructions += each.instructions * scale
        cycles += each.cycles * scale
        references += each.llc_references * scale
        misses += each.llc_misses * scale
    return ClassRates(cycles, instructions, references, misses)
