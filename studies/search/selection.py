"""Choosing among a search's best allocations by how they fare in every trial."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from math import ceil, log1p
from statistics import fmean

from ...models import WayMask
from ..results.statistics import ci95_of
from .goals import Score, gain
from .moves import simplifications
from .searcher import Searcher
from .space import Candidate, Space

NEAR_TIE = 0.01
DEPENDABLE_SHARE = 0.9  # of the trials, in which the limits must hold
MOST_FINALISTS = 6
_NOT_WORTH_A_SETTING = NEAR_TIE / 3
_SAFETY_MARGINS = 0.05, 0.2
_SLIGHT_EXCESS = log1p(0.5)
_LEAST_DISTANCE = 3
_GAINS_OVER_LOSSES = 10  # summed over the trials, for a change that may lose to be worth its risk


def shortlist(
    searcher: Searcher,
    ranked: Sequence[Candidate],
    most: int = MOST_FINALISTS,
    first: Sequence[Candidate] = (),
) -> list[Candidate]:
    current = searcher.space.declared if searcher.scenario.policy.name == "static" else None
    ranked = [each for each in ranked if each != current] or ranked
    chosen = list(first)
    entrants = (e for e in _entrants(searcher, ranked) if e != current and e not in chosen)
    while len(chosen) < most and (entrant := next(entrants, None)):
        chosen.append(entrant)
    return chosen or [ranked[0]]


def _entrants(searcher: Searcher, ranked: Sequence[Candidate]) -> Iterator[Candidate]:
    """The best; a plainer form of it; the best with room under the limits; then unlike ones."""
    yield ranked[0]
    yield (plain := _simplified(searcher, ranked[0]))
    unlike = dict.fromkeys((ranked[0], plain))
    for margin in _SAFETY_MARGINS:
        with_room = (c for c in ranked if searcher.objective.slack(searcher.runs[c]) >= margin)
        if roomy := next(with_room, None):
            unlike[roomy] = None
            yield roomy
    for candidate in ranked:
        if len(unlike) >= MOST_FINALISTS:
            break
        if all(_distance(searcher.space, candidate, other) >= _LEAST_DISTANCE for other in unlike):
            unlike[candidate] = None
            yield _simplified(searcher, candidate)


def _simplified(searcher: Searcher, best: Candidate) -> Candidate:
    """A search keeps settings that only noise speaks for."""
    space, plain = searcher.space, best
    (top,) = searcher.scores([best])
    for index, _ in enumerate(simplifications(space, best)):
        plainer = list(simplifications(space, plain))[index]
        if space.allows(plainer) and space.complexity(plainer) < space.complexity(plain):
            (score,) = searcher.scores([plainer])
            if score.excess <= top.excess and all(
                gain(own, over=tops) >= -_NOT_WORTH_A_SETTING
                for own, tops in zip(score[1:], top[1:], strict=True)
            ):
                plain = plainer
    return plain


def _distance(space: Space, one: Candidate, other: Candidate) -> int:
    """In ways that a unit gains, loses or shares otherwise, wherever in the cache they are. A
    throttle, which may do nothing, counts as one."""
    moves = _LEAST_DISTANCE * (one.sockets != other.sockets)
    shared = zip(_shared_ways(space, one), _shared_ways(space, other), strict=True)
    throttles = zip(one.shares, other.shares, strict=True)
    return (
        moves
        + sum(abs(a - b) for a, b in shared)
        + sum(a.bandwidth_percent != b.bandwidth_percent for a, b in throttles)
    )


def _shared_ways(space: Space, candidate: Candidate) -> Iterator[int]:
    """Of each mask with itself and with every other, DDIO's among them if a tenant does I/O."""
    masks = [share.mask for share in candidate.shares]
    if candidate.ddio_ways and any(each.does_io for unit in space.units for each in unit):
        masks.append(WayMask.span(space.limits.ways - candidate.ddio_ways, candidate.ddio_ways))
    return ((a & b).ways for a, b in combinations_with_replacement(masks, 2))


@dataclass(frozen=True, eq=False)
class Finalist:
    scores: Sequence[Score]  # by trial
    complexity: tuple[int, ...] = ()
    harms: Sequence[float] = ()  # to critical tenants, by trial

    @property
    def harmful_trials(self) -> int:
        return sum(map(bool, self.harms))

    @property
    def meets_limits(self) -> int:
        return sum(not score.excess for score in self.scores)

    @property
    def mostly_meets_limits(self) -> bool:
        return 2 * self.meets_limits >= len(self.scores)

    @property
    def is_dependable(self) -> bool:
        return self.meets_limits >= ceil(DEPENDABLE_SHARE * len(self.scores))

    @property
    def mean(self) -> Score:
        return Score(*map(fmean, zip(*self.scores, strict=True)))

    @property
    def rank(self) -> tuple[float, ...]:
        """The goal decides between those that break the limits as seldom, and only slightly."""
        if self.is_dependable:
            return 0, 0, *self.mean[1:]
        excesses = [score.excess for score in self.scores if score.excess]
        is_slight = self.mostly_meets_limits and fmean(excesses) < _SLIGHT_EXCESS
        return len(excesses), 0 if is_slight else self.mean.excess, *self.mean[1:]

    def keeps_limits_as_well_as(self, current: "Finalist") -> bool:
        """A trial that breaks a limit under the present allocation too is not held against it."""
        pairs = zip(self.scores, current.scores, strict=True)
        is_no_worse = all(now.excess or not own.excess for own, now in pairs)
        return self.is_dependable or (current.mostly_meets_limits and is_no_worse)

    def gains(self, over: "Finalist") -> list[float]:
        return [gain(a.cost, b.cost) for a, b in zip(self.scores, over.scores, strict=True)]

    def is_surely_better(self, than: "Finalist") -> bool:
        """Gains that are all large but far apart have a wide interval, and are still sure."""
        gains = self.gains(than)
        nearly_always = self.beats(than) >= ceil(DEPENDABLE_SHARE * len(gains))
        return nearly_always or fmean(gains) > (ci95_of(gains) or 0)

    def nearly_ties(self, other: "Finalist") -> bool:
        close = abs(gain(self.mean.cost, other.mean.cost)) <= NEAR_TIE
        return close and self.rank[0] == other.rank[0]

    def beats(self, other: "Finalist") -> int:
        """In how many trials: by meeting limits that the other breaks, or by more than a tie."""
        return sum(
            not own.excess and (bool(others.excess) or gain(own.cost, others.cost) > NEAR_TIE)
            for own, others in zip(self.scores, other.scores, strict=True)
        )

    def wins(self, field: Sequence["Finalist"]) -> int:
        """In how many trials it meets the limits and nobody who does is more than a tie ahead.
        Those that harm a critical tenant are no rivals."""
        rivals = (each for each in field if not each.harmful_trials)
        bests = map(min, zip(*(each.scores for each in (self, *rivals)), strict=True))
        return sum(
            not own.excess and gain(own.cost, best.cost) >= -NEAR_TIE
            for own, best in zip(self.scores, bests, strict=True)
        )


def hardest_trial(finalists: Sequence[Finalist]) -> int | None:
    """Where the best does most harm, or else where they break the limits most.

    None if the best is harmless and keeps the limits, or if nobody ever keeps them.
    """
    best = min(finalists, key=lambda each: each.mean[1:])
    if best.harmful_trials:
        return best.harms.index(max(best.harms))
    if best.is_dependable or not any(each.meets_limits for each in finalists):
        return None
    excesses = [[each.scores[n].excess for each in finalists] for n in range(len(best.scores))]
    return excesses.index(max(excesses, key=lambda own: (min(own), sum(own))))


def has_nothing_to_gain(
    current: Finalist, finalists: Sequence[Finalist], least_gain: float
) -> bool:
    """If even those that do harm or break a limit gain too little, safer ones are not sought."""
    most_gain = max(gain(each.mean.cost, current.mean.cost) for each in finalists)
    return current.is_dependable and most_gain <= least_gain


def winner_of(finalists: Sequence[Finalist]) -> Finalist:
    """The plainest of those that the trials cannot tell from the best of the least harmful."""
    least = min(each.harmful_trials for each in finalists)
    ranked = sorted((e for e in finalists if e.harmful_trials == least), key=lambda e: e.rank)
    return min(_as_good_as(ranked[0], ranked), key=lambda each: each.complexity)


def _as_good_as(best: Finalist, others: Sequence[Finalist]) -> Iterator[Finalist]:
    for other in others:
        as_fast = gain(other.mean.lost_throughput, best.mean.lost_throughput) >= -NEAR_TIE
        close = best.is_dependable and as_fast and other.nearly_ties(best)
        is_behind = gain(other.mean.cost, best.mean.cost) < -_NOT_WORTH_A_SETTING
        if other is best or (close and not (is_behind and best.is_surely_better(other))):
            yield other


def is_worth_changing(current: Finalist, winner: Finalist, least_gain: float) -> bool:
    """The goal may get worse only if the current allocation breaks a limit in most trials."""
    worsens_goal = winner.mean.cost > current.mean.cost
    if winner.harmful_trials or (worsens_goal and current.mostly_meets_limits):
        return False
    if current.rank[0] != winner.rank[0]:
        return winner.rank[0] < current.rank[0]
    less_excess = gain(winner.mean.excess, current.mean.excess)
    if not winner.is_dependable and abs(less_excess) > least_gain:
        return less_excess > 0
    enough = gain(winner.mean.cost, current.mean.cost) > least_gain
    is_sure = _risks_little(winner.gains(current)) or winner.is_surely_better(current)
    return enough and is_sure and winner.keeps_limits_as_well_as(current)


def _risks_little(gains: Sequence[float]) -> bool:
    won, lost = (sum(max(sign * each, 0) for each in gains) for sign in (1, -1))
    return min(gains) >= -NEAR_TIE or won >= _GAINS_OVER_LOSSES * lost
