"""A fitted scenario, and others that the counters cannot tell from it."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from math import isnan
from pathlib import Path

from ...models import InputError
from ...models.known import Known
from ...runs.summary_types import Record
from ...scenarios.schema.document import Tree
from .agreement import MOST_ERROR, TOLERANCE, misfit
from .attempt import Attempt
from .core_timing import least_latency_scale
from .next_measurement import next_measurement
from .platform_changes import fitted_values, with_other_replacements, with_slower_memory
from .run_input import Source
from .simulator import Simulator

FORMAT = 1
MOST_ALTERNATIVES = 100
# Of the central account: under every rule, under the chosen one, and before a fit is refused.
_FIRST_CORRECTIONS, _CORRECTIONS, _MOST_CORRECTIONS = 3, 5, 10
_CLEARLY_CLOSER = 0.5  # of the misfit under the platform's own rule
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
    source = Source(folder, keep, known)
    _allow_for_slower_memory(source)
    attempts = _attempts(source, seed, Simulator(progress))
    chosen = attempts[0]
    source, best, accounts = chosen.source, chosen.best, chosen.accounts
    cases = accounts.cases()
    changes = _alternatives(attempts, alternatives)
    speedups = {name: cases[name].speedups(each) for name, each in chosen.speedups().items()}
    open_ones = best.account, *accounts.others(best.account, _ACCOUNTS_TO_TELL_APART)
    scenario, workloads = accounts.scenario(best.account), list(map(accounts.workloads, open_ones))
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
        "measure_next": next_measurement(source, scenario, workloads, best.run, speedups),
        "unmeasured": dict(_unmeasured(source)),
        "cautions": source.cautions,
        "scenario": _with_p99_scales(source.tree(workloads[0]), best.rows)
        | {"seed": best.account.seed, "alternatives": changes},
    }


def _with_p99_scales(tree: Tree, agreement: Sequence[Record]) -> Tree:
    for row in (each for each in agreement if each["figure"] == "p99_seconds"):
        scale = float(f"{row['measured'] / row['simulated']:.4g}")
        tree["tenants"][row["subject"]]["p99_scale"] = scale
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
    """One for each replacement rule that the counters allow, the likeliest first."""
    sources = source, *map(source.on, with_other_replacements(source.platform))
    attempts = [Attempt(each, seed, simulator) for each in sources]
    for attempt in attempts:
        attempt.correct(_FIRST_CORRECTIONS)
    written, closest = attempts[0], min(attempts, key=lambda each: each.best.badness)
    for attempt in dict.fromkeys((written, closest)):
        attempt.correct(_CORRECTIONS)
    for attempt in dict.fromkeys((closest, written)):
        if min(closest.best.worst_error, written.best.worst_error) > MOST_ERROR:
            attempt.start_again()
            attempt.correct(_MOST_CORRECTIONS)
    chosen = closest if _is_clearly_closer(closest, written) else written
    if chosen is not written:
        rule = chosen.source.platform.llc.replacement
        chosen.source.cautions.append(f"The counters fit {rule} replacement, so that is taken.")
    allowed = min(max(chosen.best.worst_error, TOLERANCE) + TOLERANCE / 2, MOST_ERROR)
    rivals = (
        e for e in attempts if e.best.worst_error <= (MOST_ERROR if e is written else allowed)
    )
    return list(dict.fromkeys((chosen, *rivals)))


def _is_clearly_closer(other: Attempt, written: Attempt) -> bool:
    if other.best.worst_error > MOST_ERROR or written.best.worst_error <= TOLERANCE:
        return False
    is_closer = misfit(other.best.rows) < _CLEARLY_CLOSER * misfit(written.best.rows)
    return is_closer or written.best.worst_error > MOST_ERROR


def _alternatives(attempts: Sequence[Attempt], wanted: int) -> list[Tree]:
    """As changes to the central scenario. They are fitted under each rule in turn."""
    changes = []
    for first, attempt in enumerate(attempts[:wanted]):
        accounts = attempt.accounts
        drawn = accounts.others(attempt.best.account, wanted)
        changes += [
            {f"tenants.{name}.workload": each for name, each in accounts.workloads(account).items()}
            | fitted_values(attempt.source.platform)
            for account in attempt.agreeing(drawn[first :: len(attempts)])
        ]
    return changes


def _unmeasured(source: Source) -> Iterator[tuple[str, list[str]]]:
    """Counters that would have narrowed the fit, and the tenants that lack them."""
    main = source.main
    for counter in "references", "occupancy_bytes", "miss_stall_cycles", "memory_bytes":
        if names := [n for n in source.programs if isnan(getattr(main.tenants[n], counter))]:
            yield counter, names
