"""Fitting under each replacement rule that may hold, and finding those that the counters allow."""

from collections.abc import Sequence
from itertools import zip_longest

from .agreement import MOST_ERROR, TOLERANCE, misfit
from .attempt import Attempt
from .duels import sides_of
from .platform_changes import with_other_replacements
from .run_input import Source
from .simulator import Simulator
from .surroundings import BIMODAL_RULES

# Of the central account: under every rule, under the chosen one, and before a fit is refused.
_FIRST_CORRECTIONS, _CORRECTIONS, _MOST_CORRECTIONS = 3, 5, 10
_CLEARLY_CLOSER = 0.5  # of a simpler attempt's misfit
_DUELLING_HANDICAP = 4  # on its misfit, when a rule is chosen to be resized


def plausible_attempts(source: Source, seed: int, simulator: Simulator) -> list[Attempt]:
    """One for each replacement rule, cause of drops and cause of memory traffic that the counters
    allow, the likeliest first."""
    causes = [_by_rule(each, seed, simulator) for each in (source, *source.blaming_prefetches())]
    if _is_clearly_closer(causes[-1][0], causes[0][0]):
        causes.reverse()
    allowed = causes[:1] + [each for each in causes[1:] if not each[0].best.is_refused]
    return [attempt for rank in zip_longest(*allowed) for attempt in rank if attempt]


def _by_rule(source: Source, seed: int, simulator: Simulator) -> list[Attempt]:
    by_rule = source, *map(source.on, with_other_replacements(source.platform))
    sources = (each for one in by_rule for each in (one, *one.blaming_guests()))
    attempts = [Attempt(each, seed, simulator) for each in sources]
    for attempt in attempts:
        attempt.correct(_FIRST_CORRECTIONS)
    if len(source.points) > 1 or all(each.is_off for each in attempts):
        _bring_closer(attempts)
    if len(source.points) > 1 and all(each.is_off for each in attempts):
        attempts += _with_open_duel(attempts, seed, simulator)
    written, closest = attempts[0], _closest_of(attempts)
    for attempt in dict.fromkeys((written, closest)):
        attempt.correct(_CORRECTIONS)
    for attempt in dict.fromkeys((closest, written)):
        if closest.best.is_refused and written.best.is_refused:
            attempt.start_again()
            attempt.correct(_MOST_CORRECTIONS)
    chosen = closest if _is_clearly_closer(closest, written) else written
    rule = chosen.source.platform.llc.replacement
    if chosen.source.duel_is_open:
        chosen.source.cautions.append(
            f"The counters fit a duel that {rule} replacement wins under the first allocation, but "
            "not under all. That rule is taken, and half of its alternatives duel."
        )
    elif rule != source.platform.llc.replacement:
        chosen.source.cautions.append(f"The counters fit {rule} replacement, so that is taken.")
    allowed = min(max(chosen.best.worst_error, TOLERANCE) + TOLERANCE / 2, MOST_ERROR)
    rivals = (
        e for e in attempts if e.best.worst_error <= (MOST_ERROR if e is written else allowed)
    )
    return list(dict.fromkeys((chosen, *rivals)))


def _bring_closer(attempts: Sequence[Attempt]) -> None:
    """The right rule may be the slowest to come close, above all a bimodal one, whose estimate is
    the roughest."""
    for attempt in (each for each in attempts if each.is_off):
        attempt.borrow_from([e for e in attempts if e.best.badness < attempt.best.badness])
    if all(each.is_off for each in attempts):
        for attempt in attempts:
            attempt.correct(_CORRECTIONS)
    bimodal = [e for e in attempts if e.source.platform.llc.replacement in BIMODAL_RULES]
    resized = None
    for rivals in filter(None, (bimodal, attempts)):
        closest = min(rivals, key=_distance)
        if closest is not resized and all(each.is_off for each in rivals):
            closest.resize()
            resized = closest


def _with_open_duel(attempts: Sequence[Attempt], seed: int, simulator: Simulator) -> list[Attempt]:
    """One more attempt, if it fits clearly better. Being freer, it often fits a little better."""
    duelling = [each for each in attempts if each.source.platform.llc.replacement == "duelling"]
    if not duelling:
        return []
    sides = [Attempt(each, seed, simulator) for each in sides_of(_closest_of(duelling).source)]
    for side in sides:
        side.borrow_from(attempts)
        side.correct(_FIRST_CORRECTIONS)
    for side in sorted(sides, key=lambda each: each.best.badness):
        if all(each.is_off for each in sides):
            side.resize()
    winner = _closest_of(sides)
    winner.correct(_CORRECTIONS)
    return [winner] * _is_clearly_closer(winner, _closest_of(attempts))


def _closest_of(attempts: Sequence[Attempt]) -> Attempt:
    return min(attempts, key=lambda each: each.best.badness)


def _distance(attempt: Attempt) -> float:
    """A close duel goes one way or the other as sizes change, which misleads a search."""
    duels = attempt.source.platform.llc.replacement == "duelling"
    return misfit(attempt.best.rows) * (_DUELLING_HANDICAP if duels else 1)


def _is_clearly_closer(other: Attempt, simpler: Attempt) -> bool:
    theirs, own = other.best, simpler.best
    if theirs.is_refused != own.is_refused:
        return own.is_refused
    may_differ = simpler.is_off or len(simpler.source.points) > 1
    return may_differ and theirs.misfit_with_noise < _CLEARLY_CLOSER * own.misfit_with_noise
