"""A descent over allocations whose masks are equal or apart, for costs that are quick to get.

Masks that overlap in part are at the mercy of the replacement rule, which is seldom known.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, combinations, permutations

from ...traces.workloads.profile_fit import Vector
from .space import Candidate, Space

Costs = Callable[[Sequence[Candidate]], Vector]
Partitions = list[tuple[frozenset[int], int]]  # from the lowest ways up: units, and their ways

MOST_UNITS = 12  # the steps from one allocation grow as their square
_DESCENTS_TIMES_UNITS, _MOST_STEPS = 96, 16
_LEAST_STEP = 3e-4


def cheapest(space: Space, costs: Costs, start: Candidate | None = None) -> Candidate:
    """By steepest descent from `start`, or else the best few layouts. It changes only masks."""
    known: dict[Candidate, float] = {}

    def ranked(candidates: Iterable[Candidate]) -> list[Candidate]:
        distinct = dict.fromkeys(map(space.sparing_secure, candidates))
        if new := [each for each in distinct if each not in known and space.allows(each)]:
            known.update(zip(new, costs(new), strict=True))
        return sorted((each for each in distinct if each in known), key=known.__getitem__)

    everyone = [(frozenset(range(len(space.units))), space.limits.ways)]
    shared = _laid_out(space.declared, everyone)
    ends = [space.declared]
    descents = _DESCENTS_TIMES_UNITS // len(space.units)
    for base in ranked([start] if start else [shared, *_steps(space, shared)])[:descents]:
        for _ in range(_MOST_STEPS):
            best, *_others = ranked([base, *_steps(space, base)])
            if known[best] > known[base] - _LEAST_STEP:
                break
            base = best
        ends.append(base)
    return next(iter(ranked(ends)), space.declared)


def opened(space: Space, base: Candidate) -> Iterator[Candidate]:
    """In each, those who share one mask get every way, and the others stay confined."""
    everything = {"first": 0, "end": space.limits.ways}
    for mask in dict.fromkeys(share.mask for share in base.shares):
        shares = (
            each._replace(**everything) if each.mask == mask else each for each in base.shares
        )
        if space.allows(candidate := base._replace(shares=tuple(shares))):
            yield candidate


def widened(space: Space, base: Candidate) -> Iterator[Candidate]:
    """In each, one unit also gets the next way on one side, or every way."""
    for unit, share in enumerate(base.shares):
        spans = (share.first - 1, share.end), (share.first, share.end + 1), (0, space.limits.ways)
        for first, end in spans:
            wider = share._replace(first=first, end=end)
            shares = *base.shares[:unit], wider, *base.shares[unit + 1 :]
            if space.allows(candidate := base._replace(shares=shares)):
                yield candidate


def _steps(space: Space, base: Candidate) -> Iterator[Candidate]:
    least = space.limits.least_ways
    for units in base.units_by_socket.values():
        parts = [
            (frozenset(u for u in units if base.shares[u][:2] == (first, end)), end - first)
            for first, end in sorted({base.shares[unit][:2] for unit in units})
        ]
        for kind in _resized, _regrouped, _split, _reordered:
            for changed in kind(parts, least):
                if all(ways >= least for _, ways in changed):
                    yield _laid_out(base, changed)


def _laid_out(base: Candidate, parts: Partitions) -> Candidate:
    shares = list(base.shares)
    for (units, ways), end in zip(parts, accumulate(ways for _, ways in parts), strict=True):
        for unit in units:
            shares[unit] = shares[unit]._replace(first=end - ways, end=end)
    return base._replace(shares=tuple(shares))


def _moved(parts: Partitions, giver: int, taker: int, units: set[int], ways: int) -> Partitions:
    moved = list(parts)
    moved[giver] = parts[giver][0] - units, parts[giver][1] - ways
    moved[taker] = parts[taker][0] | units, parts[taker][1] + ways
    return [each for each in moved if each[0]]


def _resized(parts: Partitions, least: int) -> Iterator[Partitions]:
    for giver, taker in permutations(range(len(parts)), 2):
        spare = parts[giver][1] - least
        for ways in sorted({1, 2, spare // 2, spare}):
            yield _moved(parts, giver, taker, set(), ways)


def _regrouped(parts: Partitions, least: int) -> Iterator[Partitions]:
    """A unit joins another partition. If it was alone, its ways may go to any."""
    for giver, taker in permutations(range(len(parts)), 2):
        units, ways = parts[giver]
        for unit in sorted(units):
            if len(units) > 1:
                yield from (_moved(parts, giver, taker, {unit}, n) for n in (0, ways // 2))
                continue
            for heir in (each for each in range(len(parts)) if each != giver):
                yield _moved(_moved(parts, giver, heir, set(), ways), giver, taker, {unit}, 0)


def _split(parts: Partitions, least: int) -> Iterator[Partitions]:
    """One unit or two get a partition of their own, below or above the others."""
    for index, (units, ways) in enumerate(parts):
        for leaving in map(frozenset, (*combinations(units, 1), *combinations(units, 2))):
            for own in sorted({least, ways // 2, ways - least}) if leaving < units else ():
                halves = [(leaving, own), (units - leaving, ways - own)]
                for order in halves, halves[::-1]:
                    yield [*parts[:index], *order, *parts[index + 1 :]]


def _reordered(parts: Partitions, least: int) -> Iterator[Partitions]:
    """Position matters, since DDIO has the top ways."""
    for index, part in enumerate(parts):
        yield [*parts[:index], *parts[index + 1 :], part]
