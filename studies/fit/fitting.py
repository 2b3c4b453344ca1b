"""A fitted scenario, and others that the counters cannot tell from it."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import cycle
from math import isnan
from pathlib import Path

from ...models import InputError
from ...models.known import Known
from ...runs.summary import figure_of
from ...runs.summary_types import Record
from ...scenarios.schema.document import Tree
from ..search.occupancy_floors import Floors
from .agreement import MOST_ERROR, TOLERANCE, misfit
from .attempt import Attempt
from .core_timing import least_latency_scale
from .doubts import doubts
from .duels import platforms_of, sides_of
from .hidden_needs import floors_of
from .next_measurement import next_measurement
from .platform_changes import fitted_values, with_other_replacements, with_slower_memory
from .run_input import Source
from .scenario_tree import scenario_of, tree_of
from .simulator import Simulator
from .surroundings import BIMODAL_RULES

FORMAT = 1
MOST_ALTERNATIVES = 100
MOST_SEED = 2**63 - 2000  # the alternatives' follow it
# Of the central account: under every rule, under the chosen one, and before a fit is refused.
_FIRST_CORRECTIONS, _CORRECTIONS, _MOST_CORRECTIONS = 3, 5, 10
_CLEARLY_CLOSER = 0.5  # of the misfit under the platform's own rule
_DUELLING_HANDICAP = 4  # on its misfit, when a rule is chosen to be resized
_NOISE_MISFIT = 0.015**2  # that even the true workloads leave
_ACCOUNTS_TO_TELL_APART = 64  # by the next measurement; they are not simulated


def fit_run(
    folder: Path,
    *,
    alternatives: int = 8,
    keep: Collection[str] = (),
    known: Mapping[str, Known] | None = None,
    seed: int = 1,
    progress: Callable[[float], None] = lambda share: None,
) -> Record:
    """Its `scenario` holds the keys of a scenario file. docs/fit.md describes the rest."""
    if not 0 <= alternatives <= MOST_ALTERNATIVES:
        raise InputError(f"alternatives = {alternatives}: allowed: 0 to {MOST_ALTERNATIVES}")
    if not 0 <= seed <= MOST_SEED:
        raise InputError(f"seed = {seed}: allowed: 0 to {MOST_SEED}")
    source = Source(folder, keep, known)
    source.cautions += doubts(source)
    _allow_for_slower_memory(source)
    simulator = Simulator(progress)
    attempts = _attempts(source, seed, simulator)
    chosen = attempts[0]
    source, best, accounts = chosen.source, chosen.best, chosen.accounts
    cases = accounts.cases()
    changes = _alternatives(attempts, alternatives)
    speedups = {name: cases[name].speedups(each) for name, each in chosen.speedups().items()}
    open_ones = best.account, *accounts.others(best.account, _ACCOUNTS_TO_TELL_APART)
    scenario, workloads = accounts.scenario(best.account), list(map(accounts.workloads, open_ones))
    floors = floors_of(source, best.simulated)
    return {
        "format": FORMAT,
        "run": source.name,
        "platform": source.platform.name,
        "allocations": [
            {"seconds": p.seconds, "masks": {n: str(c.mask) for n, c in p.tenants.items()}}
            for p in source.points
        ],
        "agreement": best.rows,
        "worst_error": best.worst_error,
        "alternatives": len(changes),
        "alternatives_tried": alternatives,
        "speedups": speedups,
        "measure_next": next_measurement(source, scenario, workloads, best.run, speedups, floors),
        "unmeasured": dict(_unmeasured(source)),
        "cautions": source.cautions,
        "scenario": _central_tree(attempts, floors, simulator) | {"alternatives": changes},
    }


def _central_tree(attempts: Sequence[Attempt], floors: Floors, simulator: Simulator) -> Tree:
    """Its warm-up suits every alternative."""
    chosen = attempts[0]
    source = chosen.source.after(max(each.source.warmup_ms for each in attempts))
    workloads, seed = chosen.accounts.workloads(chosen.best.account), chosen.best.account.seed
    tree: Tree = {**tree_of(source, workloads), "seed": seed}
    for name, share in floors.items():
        tree["tenants"][name]["least_occupancy"] = f"{share:.0%}"
    latencies = {n: e.latencies_seconds for n, e in source.known.items() if e.latencies_seconds}
    run = chosen.best.run
    if latencies and source.warmup_ms != chosen.source.warmup_ms:
        (run,) = simulator.run([scenario_of(source, workloads).with_seed(seed)])
    for name, known in latencies.items():
        scales = {k: s / figure_of(run, name, f"{k}_latency_seconds") for k, s in known.items()}
        written = {key: float(f"{each:.4g}") for key, each in scales.items() if each > 0}
        tree["tenants"][name]["latency_scales"] = written
    return tree


def _allow_for_slower_memory(source: Source) -> None:
    compared = source.programs if len(source.points) > 1 else ()
    scales = (least_latency_scale(name, source.points, source.platform) for name in compared)
    if (scale := max(scales, default=1)) > 1 + TOLERANCE / 2:
        source.platform = with_slower_memory(source.platform, scale)
        source.cautions.append(
            f"Misses cost {scale - 1:.0%} more than the platform's latency, so that is raised."
        )


def _attempts(source: Source, seed: int, simulator: Simulator) -> list[Attempt]:
    """One for each replacement rule and cause of drops that the counters allow, the likeliest
    first."""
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
        if min(closest.best.worst_error, written.best.worst_error) > MOST_ERROR:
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
    """One more, if it is clearly closer. It is freer than the others, so it is always a little."""
    duelling = [each for each in attempts if each.source.platform.llc.replacement == "duelling"]
    if not duelling:
        return []
    sides = [Attempt(each, seed, simulator) for each in sides_of(_closest_of(duelling).source)]
    for side in sides:
        side.borrow_from(attempts)
        side.correct(_FIRST_CORRECTIONS)
    if (winner := _closest_of(sides)).is_off:
        winner.resize()
    winner.correct(_CORRECTIONS)
    return [winner] * _is_clearly_closer(winner, _closest_of(attempts))


def _closest_of(attempts: Sequence[Attempt]) -> Attempt:
    return min(attempts, key=lambda each: each.best.badness)


def _distance(attempt: Attempt) -> float:
    """A close duel goes one way or the other as sizes change, which misleads a search."""
    duels = attempt.source.platform.llc.replacement == "duelling"
    return misfit(attempt.best.rows) * (_DUELLING_HANDICAP if duels else 1)


def _is_clearly_closer(other: Attempt, written: Attempt) -> bool:
    is_refused = other.best.worst_error > MOST_ERROR
    if is_refused != (written.best.worst_error > MOST_ERROR):
        return not is_refused
    theirs, own = (misfit(each.best.rows) + _NOISE_MISFIT for each in (other, written))
    may_differ = written.is_off or len(written.source.points) > 1
    return may_differ and theirs < _CLEARLY_CLOSER * own


def _alternatives(attempts: Sequence[Attempt], wanted: int) -> list[Tree]:
    """As changes to the central scenario. Each rule has one, and more the closer it fits."""
    weights = [1 / (misfit(each.best.rows) + _NOISE_MISFIT) for each in attempts]
    turns = ((step / weight, n) for n, weight in enumerate(weights) for step in range(wanted))
    owners = [owner for _, owner in sorted(turns)[:wanted]]
    source, changes = attempts[0].source, []
    has_overload = any(source.main.tenants[name].is_overloaded for name in source.devices)
    for index, attempt in enumerate(attempts[:wanted]):
        accounts = attempt.accounts
        drawn = accounts.others(attempt.best.account, wanted)
        own = [each for each, owner in zip(drawn, owners, strict=True) if owner == index]
        changes += [
            {f"tenants.{name}.workload": each for name, each in accounts.workloads(account).items()}
            | fitted_values(platform, has_overload)
            | {"seed": account.seed}
            for account, platform in zip(attempt.agreeing(own), cycle(platforms_of(attempt.source)))
        ]
    return changes


def _unmeasured(source: Source) -> Iterator[tuple[str, list[str]]]:
    """Counters that would have narrowed the fit, and the tenants that lack them."""
    main = source.main
    for counter in "references", "occupancy_bytes", "miss_stall_cycles", "memory_bytes":
        if names := [n for n in source.programs if isnan(getattr(main.tenants[n], counter))]:
            yield counter, names
