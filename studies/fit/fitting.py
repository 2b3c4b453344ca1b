"""A fitted scenario, and others that the counters cannot tell from it."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import chain
from math import isnan
from operator import itemgetter
from pathlib import Path

from ...models import InputError
from ...models.known import Known
from ...runs.summary import figure_of
from ...runs.summary_types import Record
from ...scenarios.schema.document import Tree
from ..search.occupancy_floors import Floors
from .agreement import TOLERANCE
from .alternatives import alternatives_of
from .attempt import Attempt
from .core_timing import least_latency_scale
from .doubts import doubts, undercounted_tenants, unplaced_tenants, unseen_tenants
from .guesses import traffic_scale, uncounted_figures
from .hidden_needs import floors_of
from .next_measurement import next_measurement
from .platform_changes import with_slower_memory
from .rule_choice import plausible_attempts
from .run_input import Source
from .scenario_tree import scenario_of, tree_of
from .simulator import Simulator

FORMAT = 1
MOST_ALTERNATIVES = 100
MOST_SEED = 2**63 - 2000  # the alternatives' follow it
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
    busiest = Source(folder, keep, known)
    sources = [busiest, *busiest.other_periods()]
    simulator = Simulator(progress, fits=len(sources))
    by_period = [_attempts(each, seed, simulator) for each in sources]
    chosen = [attempts[0] for attempts in by_period]
    speedups, floors = _speedups(chosen), _floors(chosen)
    changes = alternatives_of(by_period, alternatives)
    tree = _central_tree([each for attempts in by_period for each in attempts], floors, simulator)
    return {
        "format": FORMAT,
        "run": busiest.name,
        "platform": chosen[0].source.platform.name,
        "allocations": [each for one in chosen for each in _allocations(one.source)],
        "agreement": list(_agreement(chosen)),
        "worst_error": max(each.best.worst_error for each in chosen),
        "unseen": unseen_tenants(busiest),
        "unplaced": unplaced_tenants(busiest),
        "undercounted": undercounted_tenants(busiest),
        "stray_share": busiest.stray_share,
        "alternatives": len(changes),
        "alternatives_tried": max(alternatives, len(changes)),
        "speedups": speedups,
        "measure_next": _next_measurement(chosen[0], speedups, floors),
        "unmeasured": dict(_unmeasured(sources)),
        "cautions": list(_cautions([each.source for each in chosen])),
        "scenario": tree | {"alternatives": changes},
    }


def _attempts(source: Source, seed: int, simulator: Simulator) -> list[Attempt]:
    source.cautions += doubts(source)
    _allow_for_slower_memory(source)
    return plausible_attempts(source, seed, simulator)


def _allocations(source: Source) -> Iterator[Record]:
    for point in source.points:
        masks = {name: str(each.mask) for name, each in point.tenants.items()}
        yield {"seconds": point.seconds, "masks": masks, "period": source.period.label}


def _agreement(chosen: Sequence[Attempt]) -> Iterator[Record]:
    """Each period's allocations are numbered after those of the one before."""
    first = 0
    for attempt in chosen:
        yield from (row | {"allocation": first + row["allocation"]} for row in attempt.best.rows)
        first += len(attempt.source.points)


def _speedups(chosen: Sequence[Attempt]) -> dict[str, dict[str, float]]:
    """Each tenant's is that of the longest period in which it works."""
    speedups: dict[str, dict[str, float]] = {}
    for attempt in sorted(chosen, key=lambda each: each.source.period.time_share):
        cases, resting = attempt.accounts.cases(), attempt.source.period.resting
        fitted = attempt.speedups().items()
        speedups |= {n: cases[n].speedups(each) for n, each in fitted if n not in resting}
    return speedups


def _floors(chosen: Sequence[Attempt]) -> Floors:
    """The highest that any period asks for."""
    floors = (floors_of(each.source, each.best.simulated).items() for each in chosen)
    return dict(sorted(chain(*floors), key=itemgetter(1)))


def _next_measurement(attempt: Attempt, speedups: Record, floors: Floors) -> Record | None:
    if undercounted_tenants(attempt.source):  # nobody can say which masks are safe
        return None
    best, accounts = attempt.best, attempt.accounts
    open_ones = best.account, *accounts.others(best.account, _ACCOUNTS_TO_TELL_APART)
    scenario, workloads = accounts.scenario(best.account), list(map(accounts.workloads, open_ones))
    return next_measurement(attempt.source, scenario, workloads, best.run, speedups, floors)


def _cautions(sources: Sequence[Source]) -> Iterator[str]:
    if sources[0].period.label:
        periods = (f"{e.period.label} ({e.period.time_share:.0%} of the time)" for e in sources)
        yield f"Not every tenant is always at work, so the log is fitted {', and '.join(periods)}."
    yield from dict.fromkeys(each for source in sources for each in source.cautions)


def _central_tree(attempts: Sequence[Attempt], floors: Floors, simulator: Simulator) -> Tree:
    """Its warm-up suits every alternative."""
    chosen = attempts[0]
    source = chosen.source.after(max(each.source.warmup_ms for each in attempts))
    workloads, seed = chosen.accounts.workloads(chosen.best.account), chosen.best.account.seed
    tree: Tree = {**tree_of(source, workloads), "seed": seed}
    tree["guessed"] = list(uncounted_figures(source))
    tree["left_out"] = source.left_out
    if any(map(source.declared.is_confined, source.main.tenants)) and _is_unpartitioned(tree):
        tree["policy"] = "shared"  # on the run's own scenario, `static` would set what never held
    tree["traffic_scale"] = traffic_scale(source.main, chosen.best.simulated[0])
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


def _is_unpartitioned(tree: Tree) -> bool:
    return not any({"mask", "bandwidth"} & keys.keys() for keys in tree["tenants"].values())


def _allow_for_slower_memory(source: Source) -> None:
    compared = source.programs if len(source.points) > 1 else ()
    scales = (least_latency_scale(name, source.points, source.platform) for name in compared)
    if (scale := max(scales, default=1)) > 1 + TOLERANCE / 2:
        source.platform = with_slower_memory(source.platform, scale)
        source.cautions.append(
            f"Misses cost {scale - 1:.0%} more than the platform's latency, so that is raised."
        )


def _unmeasured(sources: Sequence[Source]) -> Iterator[tuple[str, list[str]]]:
    """Counters that would have narrowed the fit, and the tenants that lack them."""
    for counter in "references", "occupancy_bytes", "miss_stall_cycles", "memory_bytes":
        counts = (each for source in sources for each in source.main.tenants.items())
        measured = {name for name, own in counts if not isnan(getattr(own, counter))}
        if names := [name for name in sources[0].programs if name not in measured]:
            yield counter, names
