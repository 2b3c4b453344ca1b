"""Choosing who shares DDIO's ways."""

from collections.abc import Iterator, Sequence

from ...models import WayMask
from ...models.layout import Layout, in_order
from .class_demand import BEST_EFFORT, Claim


def shuffled(
    claims: Sequence[Claim], before: Layout, total_ways: int, ddio: WayMask, tie: float
) -> Layout:
    """`claims` are in the order of their ways. LLC references within a share `tie` are equal."""
    critical = {claim.name for claim in claims if claim.rank != BEST_EFFORT}

    def placed(sharers: list[Claim], position: int) -> Layout:
        others = [claim for claim in claims if claim not in sharers]
        order = others[:position] + sharers[::-1] + others[position:]
        return in_order({c.name: c.ways for c in order}, before, total_ways, ddio, critical)

    def cost(layout: Layout) -> tuple[int, ...]:
        shared = {name: (mask & ddio).ways for name, mask in layout.items()}
        moved = sum((mask - before.get(name, mask)).ways for name, mask in layout.items())
        return sum(shared[name] for name in critical), sum(shared.values()), moved

    middle = ddio.first + ddio.last
    nearest_first = claims[::-1]
    if on_top := ddio.last == total_ways - 1:
        excess = sum(claim.ways for claim in claims) - ddio.first
    else:
        excess = max(sum(claim.ways for claim in claims) - (total_ways - ddio.ways), 1)
        at = {name: abs(mask.first + mask.last - middle) for name, mask in before.items()}
        nearest_first = sorted(claims, key=lambda claim: at.get(claim.name, total_ways))
    sharers: list[Claim] = []
    willing = _most_willing_first(list(nearest_first), tie)
    while sum(claim.ways for claim in sharers) < excess and len(sharers) < len(claims):
        sharers.append(next(willing))
    if on_top:
        return placed(sharers, len(claims))
    return min((placed(sharers, position) for position in range(len(claims) + 1)), key=cost)


def _most_willing_first(left: list[Claim], tie: float) -> Iterator[Claim]:
    """The lowest priority, and in it the fewest LLC references. Ties keep the order given."""
    while left:
        rank = min(claim.rank for claim in left)
        peers = [claim for claim in left if claim.rank == rank]
        known = (claim.rates.references for claim in peers if claim.rates.references >= 0)
        tied = min(known, default=0) * (1 + tie)
        chosen = next(claim for claim in peers if not claim.rates.references > tied)
        left.remove(chosen)
        yield chosen
