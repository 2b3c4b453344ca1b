"""Searching on a shortened scenario, and trying only the best few at full length.

A fixed allocation settles within a fraction of a second, so most of a long run tells nothing more.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from math import isclose
from typing import TypeVar

from ...models import Duration
from ...models.parsing.settings import Settings
from ...runs.summary_types import Summary, named
from ...scenarios import Scenario
from .goals import Score
from .searcher import Searcher
from .space import Candidate

_Keys = TypeVar("_Keys", bound=Settings)

_FIRST_STRETCH_NS = 80_000_000  # between events, on average
_LENGTHENING = 4  # also the least saving that is worth the finalists' runs
_SEMIFINALISTS, _FINALISTS, _MOST_ROUNDS = 12, 3, 4
_AGREEMENT = 0.15  # in each tenant's speed, under the present allocation


def best_of(whole: Searcher, searcher_on: Callable[[Scenario], Searcher], runs: int) -> Candidate:
    """Without a shorter scenario that agrees with the whole one, all runs have the full length."""
    shorter = map(searcher_on, _ever_longer(whole.scenario) if runs > _SEMIFINALISTS else ())
    short = next((each for each in shorter if _agree(each.current, whole.current)), whole)
    ranked = short.search(runs)
    if longer := next(shorter, None):
        ranked, short = _ranked_again(ranked, _SEMIFINALISTS, short, longer), longer
    return (ranked if short is whole else _ranked_again(ranked, _FINALISTS, short, whole))[0]


def shortened(scenario: Scenario, measured_ns: int) -> Scenario:
    """Its events come as much sooner, after a warm-up of half the measured time."""
    timeline, warmup_ns = scenario.timeline, measured_ns // 2
    assert timeline.duration_ns
    scale = measured_ns / (timeline.duration_ns - timeline.warmup_ns)

    def sooner(at_ns: int) -> int:
        if at_ns <= timeline.warmup_ns:
            return at_ns * warmup_ns // max(timeline.warmup_ns, 1)
        return warmup_ns + round((at_ns - timeline.warmup_ns) * scale)

    return _with_times(scenario, sooner).retimed(
        (replace(each, at_ns=sooner(each.at_ns)) for each in timeline.events),
        duration_ns=warmup_ns + measured_ns,
        warmup_ns=warmup_ns,
        sample_ns=warmup_ns,
    )


def _with_times(scenario: Scenario, sooner: Callable[[int], int]) -> Scenario:
    """Stored runs are recognised by the settings, so those must have the new times too."""

    def moved(keys: _Keys, *names: str) -> _Keys:
        times = {name: time for name in names if (time := getattr(keys, name))}
        return keys.model_copy(update={k: Duration.from_ns(sooner(t)) for k, t in times.items()})

    settings = scenario.settings
    changes = {
        "events": tuple(moved(each, "at") for each in settings.events),
        "tenants": {name: moved(each, "start", "stop") for name, each in settings.tenants.items()},
    }
    return replace(scenario, settings=settings.model_copy(update=changes))


def _ever_longer(scenario: Scenario) -> Iterator[Scenario]:
    timeline = scenario.timeline
    if timeline.job_kinds or not timeline.duration_ns:
        return
    if not all(each and each.is_steady for each in {plan.workload for plan in timeline.plans}):
        return
    measured_ns = _FIRST_STRETCH_NS * len({event.at_ns for event in timeline.events})
    while measured_ns * _LENGTHENING <= timeline.duration_ns - timeline.warmup_ns:
        yield shortened(scenario, measured_ns)
        measured_ns *= _LENGTHENING


def _agree(short: Summary, whole: Summary) -> bool:
    return all(
        isclose(
            named(short["tenants"][name], key) or 0, named(tenant, key) or 0, rel_tol=_AGREEMENT
        )
        for name, tenant in whole["tenants"].items()
        for key in ("operations_per_second", "ipc")
    )


def _ranked_again(
    ranked: list[Candidate], count: int, short: Searcher, longer: Searcher
) -> list[Candidate]:
    """The best few, the declared allocation and the shared one. The best in a short run may keep a
    limit only by chance, so if all now break one, those that had more room are tried next."""
    space = longer.space
    slack = {each: short.objective.slack(short.runs[each]) for each in ranked}
    scores: dict[Candidate, Score] = {}
    chosen = ranked[:count]
    for _ in range(_MOST_ROUNDS):
        tried = [*chosen, *filter(space.allows, [space.declared, space.shared])]
        scores |= dict(zip(tried, longer.scores(tried), strict=True))
        keeps_limits = any(not scores[each].excess for each in chosen)
        most_slack = max(slack[each] for each in chosen)
        chosen = [each for each in ranked if slack[each] > most_slack][:count]
        if keeps_limits or not chosen:
            break
    return sorted(scores, key=lambda each: (scores[each], space.complexity(each)))
