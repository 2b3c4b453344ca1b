"""Dividing ways by marginal utility, after Qureshi and Patt (MICRO 2006)."""

from collections.abc import Sequence

Costs = Sequence[float]
"""By number of ways, from 0 to all of them. Lower is better."""


def lookahead(costs: Sequence[Costs], total_ways: int, least_ways: int = 1) -> list[int]:
    """Grants, again and again, the step of any size that saves most for each of its ways.

    Long steps get past the flat parts of a curve. Ways that help nobody go to whoever has fewest.
    """
    held = [least_ways] * len(costs)

    def merit(grant: tuple[int, int]) -> tuple[float, int, int]:
        who, step = grant
        saved = costs[who][held[who]] - costs[who][held[who] + step]
        return saved / step, -step, -held[who]

    while (spare := total_ways - sum(held)) > 0:
        grants = ((who, step) for who in range(len(costs)) for step in range(1, spare + 1))
        who, step = max(grants, key=merit)
        held[who] += step
    return held
