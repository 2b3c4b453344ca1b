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
from ..search.uncertainty import written_value
from .agreement import TOLERANCE
from .attempt import Attempt
from .core_timing import least_latency_scale
from .doubts import doubts
from .duels import platforms_of
from .hidden_needs import floors_of
from .next_measurement import next_measurement
from .platform_changes import fitted_keys, with_slower_memory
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
    source = Source(folder, keep, known)
    source.cautions += doubts(source)
    _allow_for_slower_memory(source)
    simulator = Simulator(progress)
    attempts = plausible_attempts(source, seed, simulator)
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


def _alternatives(attempts: Sequence[Attempt], wanted: int) -> list[Tree]:
    """As changes to the central scenario. Each rule has one, and more the closer it fits."""
    weights = [1 / each.best.misfit_with_noise for each in attempts]
    turns = ((step / weight, n) for n, weight in enumerate(weights) for step in range(wanted))
    owners = [owner for _, owner in sorted(turns)[:wanted]]
    source, changes = attempts[0].source, []
    has_overload = any(source.main.tenants[name].is_overloaded for name in source.devices)
    keys = fitted_keys(source.platform, has_overload)
    for index, attempt in enumerate(attempts[:wanted]):
        accounts = attempt.accounts
        drawn = accounts.others(attempt.best.account, wanted)
        own = [each for each, owner in zip(drawn, owners, strict=True) if owner == index]
        changes += [
            {f"tenants.{name}.workload": each for name, each in accounts.workloads(account).items()}
            | {f"platform.{key}": written_value(platform, key) for key in keys}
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
