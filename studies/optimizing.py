"""From a scenario to advice: search, try the best under what is uncertain, and choose."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict
from math import ceil, isfinite
from pathlib import Path

from ..backends.recipes.choice import fixed_recipes
from ..models import InputError
from ..policies.baselines.fixed import Fixed
from ..runs.folder import write_json
from ..runs.summary_types import Record, Summary
from ..scenarios import Scenario, load
from ..scenarios.scenario import Location, Source
from .execution.entries import label_of
from .execution.executors import choose_workers
from .execution.task_runner import TaskRunner
from .execution.tasks import Method
from .results.records import FORMAT
from .results.rows import tenant_rows
from .results.statistics import averaged
from .search.caveats import outside_validated_range
from .search.goals import Objective, gain, guessed_figures
from .search.searcher import Searcher, allowed_runs
from .search.selection import (
    MOST_FINALISTS,
    Finalist,
    hardest_trial,
    has_nothing_to_gain,
    is_worth_changing,
    shortlist,
    winner_of,
)
from .search.space import KNOBS, USUAL_KNOBS, Candidate, Space
from .search.uncertainty import Trials, trials_of

_MOST_SAFER = 2
_GUIDED_SHARE, _GUIDED_RUNS_PER_UNIT = 0.875, 9
_GUIDED_SHARE_BEFORE_THROTTLES = 1 / 3  # the estimate knows only ways


def optimize(
    scenario: Scenario | Source,
    goal: str = "throughput",
    *,
    at_most: Mapping[str, object] | None = None,
    at_least: Mapping[str, object] | None = None,
    search: Collection[str] = USUAL_KNOBS,
    runs: int | None = None,
    trials: int = 20,
    least_gain: float = 0.02,
    protect_critical: bool = True,
    seed: int | None = None,
    exact: bool = False,
    out: Location | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Callable[[float], None] | None = None,
) -> Record:
    """The static allocation that is best for `goal`, within limits such as `{"web.p99": "2ms"}`.

    It tries up to `runs` allocations, and then the best few in `trials` variations of whatever is
    assumed. `advice` is the winner, or `current` if that gains `least_gain` or less; its `policy`
    is text that `run` and `compare` take. With `protect_critical`, it harms no critical tenant in
    any trial. docs/advice.md describes the other keys.
    """
    base = scenario if isinstance(scenario, Scenario) else load(scenario)
    base = base if seed is None else base.with_seed(seed)
    if misfit := base.settings.misfit:
        raise InputError(f"{base.name} gives no advice. {misfit}")
    if not 0 <= least_gain < 1:
        raise InputError(f"least gain = {least_gain:.0%}: allowed: 0% to 99%")
    space, objective = Space.of(base, search), Objective.parse(base, goal, at_most, at_least)
    if "placement" in space.knobs and (left_out := base.settings.left_out):
        raise InputError(
            f"placement could give away the CPUs of {', '.join(left_out)}, which the fit left out; "
            "count again while every tenant works, or leave placement out of the search"
        )
    most_runs, varied = allowed_runs(space, runs), trials_of(base, trials)
    method = Method(exact, judges_targets=False)
    folder = None if out is None else Path(out).absolute()
    reference = method.task(label_of(base.policy), base).with_seed(base.timeline.seed)
    with TaskRunner(choose_workers(workers, scheduler, "sim"), folder, progress) as runner:
        runner.results.refuse_others({reference.key: reference.label}, "search")
        each_trial = 1 + MOST_FINALISTS + len(base.timeline.tenants)
        runner.expected_runs += min(most_runs, space.size) + (1 + trials) * each_trial
        searcher = Searcher(
            runner, method, reference, space, objective, protect_critical, by_period=True
        )
        explored, proposed = _guided(searcher, most_runs, protect_critical)
        ranked = searcher.search(most_runs, first=explored)
        most_finalists = min(MOST_FINALISTS + len(proposed), most_runs // 2)
        finalists = shortlist(searcher, ranked, most_finalists, proposed)
        hard_case = _hard_case(searcher, finalists, len(proposed), varied, least_gain)
        if hard_case:
            runner.expected_runs += 2 * most_runs
            finalists += _safer(searcher, finalists, hard_case, most_runs)
        result = {
            "format": FORMAT,
            "scenario": base.name,
            "fit": base.settings.description if base.settings.alternatives else None,
            "goal": goal,
            "limits": list(map(str, objective.limits)),
            "least_gain": least_gain,
            "searched": [knob for knob in KNOBS if knob in space.knobs],
            "tried": len(ranked),
            "exhaustive": space.size <= most_runs,
            "searched_again": bool(searcher.hard_cases),
            "periods": len(searcher.current.get("periods", ())),
            "trials": trials,
            "varied": varied.varied,
            **_verdict(searcher, finalists, varied, least_gain),
        }
        if folder:
            _write(searcher, ranked, result, folder)
    return result


def _guided(
    searcher: Searcher, most_runs: int, protects: bool
) -> tuple[list[Candidate], list[Candidate]]:
    """The allocations that the estimate had simulated, and its favourites among them."""
    scenario, space = searcher.scenario, searcher.space
    if space.size <= most_runs:
        return [], []
    from .search.guide import Guide  # SciPy would slow every study's start

    if not Guide.applies(scenario, space):
        return [], []
    guide = Guide(scenario, space, searcher.objective, searcher.current, protects)
    share = _GUIDED_SHARE_BEFORE_THROTTLES if searcher.needs_throttles else _GUIDED_SHARE
    runs = min(ceil(share * most_runs), _GUIDED_RUNS_PER_UNIT * len(space.units))
    return guide.explore(searcher.simulate, runs), guide.favourites()


def _hard_case(
    searcher: Searcher,
    finalists: Sequence[Candidate],
    proposed: int,
    trials: Trials,
    least_gain: float,
) -> Scenario | None:
    """A search ends at the edge of the limits. If trials cross it, it goes on in the hardest.

    The first `proposed` finalists were chosen over all the alternatives, so a sound one will do.
    """
    policies = [searcher.scenario.policy, *map(searcher.space.policy, finalists)]
    current, *field = _scored(searcher, finalists, searcher.try_on(trials.scenarios, policies))
    if not trials.scenarios or has_nothing_to_gain(current, field, least_gain):
        return None
    most_met = max(each.meets_limits for each in field)
    if any(not each.harmful_trials and each.meets_limits == most_met for each in field[:proposed]):
        return None
    hardest = hardest_trial(field)
    return None if hardest is None else trials.scenarios[hardest]


def _safer(
    searcher: Searcher, finalists: Sequence[Candidate], hard_case: Scenario, most_runs: int
) -> list[Candidate]:
    searcher.hard_cases.append(hard_case)
    best = shortlist(searcher, searcher.search(most_runs, first=finalists), _MOST_SAFER)
    return [each for each in best if each not in finalists]


def _scored(
    searcher: Searcher, finalists: Sequence[Candidate], runs: Sequence[Sequence[Summary]]
) -> list[Finalist]:
    """The present allocation comes first, in `runs` and in the result."""
    complexities = [(), *map(searcher.space.complexity, finalists)]
    return [
        Finalist(list(map(searcher.objective.score, own)), complexity, searcher.harms(own, runs[0]))
        for own, complexity in zip(runs, complexities, strict=True)
    ]


def _verdict(
    searcher: Searcher, finalists: Sequence[Candidate], trials: Trials, least_gain: float
) -> Record:
    scenario, space, objective = searcher.scenario, searcher.space, searcher.objective
    policies = [scenario.policy, *map(space.policy, finalists)]
    if trials.scenarios:
        runs = searcher.try_on(trials.scenarios, policies)
    else:
        runs = [[searcher.current], *([searcher.runs[each]] for each in finalists)]
    field = _scored(searcher, finalists, runs)
    current = field[0]
    worthwhile = [each for each in field[1:] if is_worth_changing(current, each, least_gain)]
    change, winner = bool(worthwhile), winner_of(worthwhile or field[1:])
    advised = winner if change else current
    printed = space.spelt_out(scenario.policy), *policies[1:]
    masks = map(space.written_shares, (space.declared, *finalists))
    entries: dict[Finalist, Record] = {
        finalist: {"policy": label_of(policy), "masks": shares}
        | _standing(finalist, field, objective)
        | {"summary": averaged(own)}
        for finalist, policy, shares, own in zip(field, printed, masks, runs, strict=True)
    }
    others = sorted((each for each in field[1:] if each is not winner), key=lambda each: each.rank)
    best = Fixed(**policies[field.index(winner)].parameters)
    is_feasible = advised.keeps_limits_as_well_as(current)
    is_advised = change and is_feasible
    recipes = fixed_recipes(best, scenario.timeline, scenario.policy.build()) if is_advised else {}
    summaries = (entries[each]["summary"] for each in (advised, current))
    limited = [limit.figure for limit in objective.limits]
    guesses = (
        f"The {each.label} is only the fit's guess, and so is the size of its gain."
        for each in guessed_figures(scenario)
        if each in objective.parts
    )
    idle = [
        f"{name} was left out of the fit. Advice gives it no class, and ignores its work."
        for name in scenario.settings.left_out
    ]
    return {
        "change": change,
        "feasible": is_feasible,
        "advice": entries[advised],
        "current": entries[current],
        "finalists": [entries[each] for each in (winner, *others)],
        "near_ties": [entries[each]["policy"] for each in others if each.nearly_ties(winner)],
        "recipes": {tool: asdict(recipe) for tool, recipe in recipes.items()},
        "limited": list(dict.fromkeys(figure.name for figure in limited)),
        "cautions": [*outside_validated_range(scenario, *summaries), *guesses, *idle],
    }


def _standing(finalist: Finalist, field: Sequence[Finalist], objective: Objective) -> Record:
    current, value = field[0], objective.goal.metric.cost(finalist.mean.cost)
    gains = finalist.gains(current)
    return {
        "goal": value if isfinite(value) else None,
        "gain": gain(finalist.mean.cost, current.mean.cost),
        "gain_range": [min(gains), max(gains)],
        "wins": finalist.wins(field),
        "beats_current": finalist.beats(current),
        "meets_limits": finalist.meets_limits,
        "harmful_trials": finalist.harmful_trials,
    }


def _write(searcher: Searcher, ranked: Sequence[Candidate], result: Record, folder: Path) -> None:
    from .results.tables import table_of, write_results

    rows = [
        {
            "rank": rank,
            "policy": label_of(searcher.space.policy(candidate)),
            "meets_limits": searcher.objective.slack(searcher.runs[candidate]) >= 0,
            **row,
        }
        for rank, candidate in enumerate(ranked, 1)
        for row in tenant_rows(searcher.runs[candidate])
    ]
    write_results(table_of(rows, []), folder)
    write_json(folder / "advice.json", result)
