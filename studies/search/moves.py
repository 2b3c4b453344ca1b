"""Where a search starts, and the steps that it takes from an allocation."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import accumulate, combinations, combinations_with_replacement, permutations, product

from ...runs.summary_types import TenantSummary, named
from .space import Candidate, Space, WayRange

Spans = dict[int, tuple[int, int]]  # by unit: its first way, and one past its last
Move = tuple[Hashable, Candidate]  # the same step from another allocation has the same name

# Traffic hardly falls until a throttle is tight, and then falls fast.
_TIGHTENING_PERCENTS = (50, 30, 20, 10), (70, 40)


def starts(space: Space, alone: Mapping[str, TenantSummary]) -> Iterator[Candidate]:
    """The usual rules of thumb. `alone` holds each tenant's figures from its solo run."""
    shared = space.shared
    by_socket = [list(_layouts(space, units, alone)) for units in shared.units_by_socket.values()]
    yield space.declared
    yield shared
    yield _spread(space, shared)
    for rule in range(max(map(len, by_socket))):
        spans = (layouts[min(rule, len(layouts) - 1)] for layouts in by_socket)
        yield _with(shared, {unit: span for each in spans for unit, span in each.items()})


def throttled_starts(
    space: Space, base: Candidate, alone: Mapping[str, TenantSummary]
) -> Iterator[Candidate]:
    """The heaviest user of memory is held back, then more of them. Critical tenants come last."""

    def turn(unit: int) -> tuple[bool, float]:
        tenants = space.units[unit]
        rates = (named(alone[tenant.name], "memory_bytes_per_second") or 0 for tenant in tenants)
        return any(tenant.critical for tenant in tenants), -sum(rates)

    in_turn = sorted(range(len(space.units)), key=turn)
    ordinary = sum(not turn(unit)[0] for unit in in_turn)
    counts = sorted({1, min(2, len(in_turn)), ordinary, len(in_turn)} - {0})
    for percents in _TIGHTENING_PERCENTS:
        for count, percent in product(counts, percents):
            throttled = base
            for unit in in_turn[:count]:
                throttled = _throttled(throttled, unit, percent)
            yield throttled


def _layouts(
    space: Space, units: Sequence[int], alone: Mapping[str, TenantSummary]
) -> Iterator[Spans]:
    """Equal shares; then the heaviest users of memory are confined, and the others split or not."""

    def total(unit: int, key: str) -> float:
        return sum(named(alone[tenant.name], key) or 0 for tenant in space.units[unit])

    ways, least = space.limits.ways, space.limits.least_ways
    for top in ways, ways - space.declared.ddio_ways:
        yield _divided(dict.fromkeys(units, 1), 0, top)
    heaviest = sorted(units, key=lambda unit: -total(unit, "memory_bytes_per_second"))
    for count in range(len(units)):
        confined, low = dict.fromkeys(heaviest[:count], (0, least)), least if count else 0
        rest = [unit for unit in units if unit not in confined]
        yield confined | dict.fromkeys(rest, (low, ways))
        yield confined | _divided({u: total(u, "llc_occupancy_bytes") + 1 for u in rest}, low, ways)


def _divided(weights: Mapping[int, float], low: int, high: int) -> Spans:
    """A way each, and the rest by weight; the first units get what rounding leaves."""
    spare = max(high - low - len(weights), 0)
    widths = [1 + int(spare * weight / sum(weights.values())) for weight in weights.values()]
    left_over = high - low - sum(widths)
    widths = [width + (index < left_over) for index, width in enumerate(widths)]
    ends = zip(weights, widths, accumulate(widths), strict=True)
    return {u: (min(low + end - width, high - 1), min(low + end, high)) for u, width, end in ends}


def moves(space: Space, base: Candidate) -> Iterator[Move]:
    """The likeliest to help come first. Some may be outside the space."""
    ways = space.limits.ways
    yield from _placement_moves(space, base)
    yield from _ddio_moves(space, base)
    for kind in _shifts, _reorderings, _carvings, _single_changes:
        for socket, units in base.units_by_socket.items():
            spans = {unit: base.shares[unit][:2] for unit in units}
            for name, changed in kind(spans, ways):
                yield (socket, kind, name), _with(base, changed)
    for unit, (_, _, percent) in enumerate(base.shares):
        steps = {"half": 50, "least": 10, "full": 100, "up": percent + 10, "down": percent - 10}
        for name, new in steps.items():
            yield (unit, name), _throttled(base, unit, new)


def simplifications(space: Space, base: Candidate) -> Iterator[Candidate]:
    """Each gives one setting up."""
    yield base._replace(ddio_ways=space.declared.ddio_ways)
    yield from (_throttled(base, unit, 100) for unit in range(len(space.units)))
    yield from (_with(base, {unit: (0, space.limits.ways)}) for unit in range(len(space.units)))
    yield from (_placed(base, {unit: own}) for unit, own in enumerate(space.declared.sockets))


def _placed(base: Candidate, sockets: Mapping[int, int]) -> Candidate:
    return base._replace(sockets=tuple(sockets.get(i, each) for i, each in enumerate(base.sockets)))


def _spread(space: Space, base: Candidate) -> Candidate:
    """Each unit in turn goes to the L3 with the fewest others."""
    for unit, choices in reversed(list(enumerate(space.socket_choices))):
        others = [each for index, each in enumerate(base.sockets) if index != unit]
        steps = (_placed(base, {unit: socket}) for socket in sorted(choices, key=others.count))
        base = next(filter(space.allows, steps), base)
    return base


def _placement_moves(space: Space, base: Candidate) -> Iterator[Move]:
    """Empty L3s are all alike, so one stands for them. A unit that moves gets every way."""
    for unit, choices in enumerate(space.socket_choices):
        empty = [each for each in choices if each not in base.sockets][:1]
        for socket in *empty, *(each for each in choices if each in base.sockets):
            if socket != base.sockets[unit]:
                ways = {unit: (0, space.limits.ways)} if "ways" in space.knobs else {}
                yield ("move", unit, socket), _with(_placed(base, {unit: socket}), ways)
    for one, other in combinations(range(len(space.units)), 2):
        swapped = _placed(base, {one: base.sockets[other], other: base.sockets[one]})
        yield ("swap", one, other), swapped


def _with(base: Candidate, spans: Spans) -> Candidate:
    shares = (WayRange(*spans.get(i, each[:2]), each[2]) for i, each in enumerate(base.shares))
    return base._replace(shares=tuple(shares))


def _throttled(base: Candidate, unit: int, percent: int) -> Candidate:
    share = base.shares[unit]._replace(bandwidth_percent=percent)
    return base._replace(shares=(*base.shares[:unit], share, *base.shares[unit + 1 :]))


def _ddio_moves(space: Space, base: Candidate) -> Iterator[Move]:
    ways = space.limits.ways
    without_io = [i for i, unit in enumerate(space.units) if not any(t.does_io for t in unit)]
    for step in (2, 1, -1, 0) if len(without_io) < len(space.units) else ():
        resized = base._replace(ddio_ways=base.ddio_ways + step)
        spans = {unit: base.shares[unit][:2] for unit in without_io}
        yield ("ddio", step), resized
        yield ("off ddio", step), _with(resized, _squeezed(spans, 0, ways - resized.ddio_ways))


def _squeezed(spans: Spans, low: int, high: int) -> Spans:
    """The same layout, scaled to fill other ways."""
    edges = [edge for span in spans.values() for edge in span]

    def scaled(edge: int) -> int:
        return low + round((edge - min(edges)) * (high - low) / (max(edges) - min(edges)))

    firsts = {unit: min(scaled(first), high - 1) for unit, (first, _) in spans.items()}
    return {unit: (first, max(scaled(spans[unit][1]), first + 1)) for unit, first in firsts.items()}


def _cuts(spans: Spans, ways: int) -> list[int]:
    return sorted({edge for span in spans.values() for edge in span} - {0, ways})


def _shifts(spans: Spans, ways: int) -> Iterator[tuple[Hashable, Spans]]:
    """Hands ways from one partition to another; those between them move over."""
    cuts = _cuts(spans, ways)
    for step in 1, -1, 2, -2:
        for low, high in combinations_with_replacement(range(len(cuts)), 2):
            if abs(step) == 1 or low == high:
                moved = {cut: cut + step for cut in cuts[low : high + 1]}
                shifted = {u: (moved.get(a, a), moved.get(b, b)) for u, (a, b) in spans.items()}
                yield (low, high, step), shifted


def _reorderings(spans: Spans, ways: int) -> Iterator[tuple[Hashable, Spans]]:
    """Position matters: DDIO has the top ways, and consumed packets go to the lowest."""
    yield "mirror", {unit: (ways - end, ways - first) for unit, (first, end) in spans.items()}
    for index, cut in enumerate(_cuts(spans, ways)):
        below = {u: (a + ways - cut, b + ways - cut) for u, (a, b) in spans.items() if b <= cut}
        yield index, below | {u: (a - cut, b - cut) for u, (a, b) in spans.items() if a >= cut}
    for one, other in combinations(spans, 2):
        yield (one, other), {one: spans[other], other: spans[one]}


def _carvings(spans: Spans, ways: int) -> Iterator[tuple[Hashable, Spans]]:
    """Gives one unit ways of its own at either end, and fits the others into the rest."""
    for width in dict.fromkeys((1, ways // 2, 2, ways - 2)):
        for unit in spans:
            others = {other: span for other, span in spans.items() if other != unit}
            low, high = {unit: (0, width)}, {unit: (ways - width, ways)}
            yield (unit, width), low | _squeezed(others, width, ways)
            yield (unit, -width), high | _squeezed(others, 0, ways - width)


def _single_changes(spans: Spans, ways: int) -> Iterator[tuple[Hashable, Spans]]:
    for unit, (first, end) in spans.items():
        yield unit, {unit: (0, ways)}
        for low, high in (0, 1), (-1, 0), (0, -1), (1, 0), (1, 1), (-1, -1):
            yield (unit, low, high), {unit: (first + low, end + high)}
    for unit, other in permutations(spans, 2):
        yield (unit, other), {unit: spans[other]}
