"""The one or two safe allocations whose counters would best tell a fit's accounts apart."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from math import ceil
from typing import Any

import numpy as np

from ...policies.baselines.fixed import Fixed, written_share
from ...runs.summary import figure_of
from ...runs.summary_types import Summary
from ...scenarios import Scenario
from ...traces.catalog import workload_kinds
from ...traces.workloads.profile_fit import Vector
from ..execution.quick_runs import run_all
from ..search.estimate import Estimator, account_of
from ..search.occupancy_floors import Floors, below_floors
from ..search.partitions import MOST_UNITS, cheapest
from ..search.space import Candidate, Space
from .run_input import Source
from .scenario_tree import Workloads

_UNDETERMINED_SPREAD = 1.15  # of a speedup's range
_ALLOWED_LOSS = 0.02
_HARM_WEIGHT = 10
_MOST_CHOICES, _LOG_AGE_STEP = 4, 0.25
_LEAST_GAIN = 0.003  # of throughput, in tenants that run at full speed, that is worth a trial
_HOPEFUL_SHARE, _HOPEFUL_WEIGHT = 0.1, 0.3  # of the accounts, and of an allocation's worth


def undetermined(speedups: Mapping[str, Any]) -> dict[str, float]:
    """The tenants whose range of speedups is too wide, each with its most over its least."""
    spreads = {name: each["most"] / each["least"] for name, each in speedups.items()}
    return {name: spread for name, spread in spreads.items() if spread > _UNDETERMINED_SPREAD}


def next_measurement(
    source: Source,
    scenario: Scenario,
    accounts: Sequence[Workloads],
    now: Summary,
    speedups: Mapping[str, Any],
    floors: Floors,
) -> dict[str, Any] | None:
    """None if nothing is undetermined, or if every way to find out could harm a critical tenant.

    `scenario` has the first account's workloads, and `now` is its run.
    """
    spreads = undetermined(speedups)
    space = Space.of(scenario, ["ways"])
    if not spreads or len(space.units) > MOST_UNITS:
        return None
    kinds, written = workload_kinds(), account_of(scenario)
    parsed = [
        {**written, **{name: kinds[w["kind"]].model_validate(w) for name, w in each.items()}}
        for each in accounts
    ]
    estimator = Estimator(scenario, space, parsed, now, floors)
    critical = list(filter(source.is_critical, source.main.tenants))

    def sufferers(run: Summary) -> set[str]:
        slowed = (name for name in critical if _suffers(name, run, now))
        return {*slowed, *below_floors(floors, run, now)}

    chosen = _safe_and_telling(scenario, space, estimator, sufferers)
    masks = [dict(Fixed(**space.policy(each).parameters).masks) for each in chosen]
    if not masks:
        return None
    return {
        "undetermined": sorted(spreads, key=lambda name: -spreads[name]),
        "masks": masks[0],
        "policy": _trial_policy(masks, source),
        "critical": [name for name in critical if not source.declared[name].get("priority")],
    }


def _trial_policy(masks: Sequence[dict[str, str]], source: Source) -> str:
    """It names the usual allocation too, which may be that of the policy that it replaces."""
    limits, main = source.platform.limits(), source.main
    usual = {n: written_share(own.mask, own.bandwidth_percent) for n, own in main.tenants.items()}
    shares = dict(zip(("masks", "then"), masks, strict=False))
    if set(usual.values()) != {str(limits.all_ways)} or any(map(source.is_confined, usual)):
        shares["usual"] = usual
    rest = {"*": str(limits.all_ways)} if source.left_out else {}
    parts = [
        f"{key}={','.join(f'{name}:{share}' for name, share in (each | rest).items())}"
        for key, each in shares.items()
    ]
    is_on_top = main.ddio_mask and main.ddio_mask.last == limits.ways - 1
    if is_on_top and main.ddio_mask.ways != limits.default_ddio.ways:
        parts.append(f"ddio_ways={main.ddio_mask.ways}")
    return ",".join(("trial", *parts))


def _safe_and_telling(
    scenario: Scenario, space: Space, estimator: Estimator, sufferers: Callable[[Summary], set[str]]
) -> list[Candidate]:
    """The formulas choose, and a simulation checks. If a tenant suffers there, they choose again
    among the allocations under which its lines stay longer."""
    suffering: dict[Candidate, set[str]] = {}
    least_log_ages = np.full(len(estimator.names), -np.inf)
    best: list[Candidate] = []
    for _ in range(_MOST_CHOICES):
        chosen = _most_telling(space, estimator, least_log_ages)
        new = [each for each in chosen if each not in suffering]
        runs = run_all([replace(scenario, policy=space.policy(each)) for each in new])
        suffering.update(zip(new, map(sufferers, runs), strict=True))
        best = max([each for each in chosen if not suffering[each]], best, key=len)
        if not any(suffering[each] for each in chosen):
            break
        for each, log_ages in zip(chosen, estimator.estimate(chosen).log_ages, strict=True):
            suffers = np.isin(estimator.names, [*suffering[each]])
            longer = np.where(suffers, log_ages.mean(axis=0) + _LOG_AGE_STEP, -np.inf)
            least_log_ages = np.maximum(least_log_ages, longer)
    return best


def _most_telling(space: Space, estimator: Estimator, least_log_ages: Vector) -> list[Candidate]:
    """The pair that shows most of what each tenant may gain, under one or the other. A fit is
    surest between what it has seen."""

    def prospects(candidates: Sequence[Candidate]) -> tuple[Vector, Vector]:
        """Gains by allocation, account and tenant, and each allocation's harm."""
        slowdowns, queue_risks, hidden_losses, log_ages = estimator.estimate(candidates)
        too_short = np.maximum(least_log_ages - log_ages.mean(axis=1), 0).sum(axis=1)
        losses = estimator.losses(slowdowns / estimator.slowdowns_now)
        gains = np.maximum(1 / slowdowns - 1 / estimator.slowdowns_now, 0)
        return gains, (losses + queue_risks + hidden_losses).max(axis=1) + too_short

    def best_beside(other: Candidate, start: Candidate | None = None) -> Candidate:
        shown, _ = prospects([other])

        def costs(candidates: Sequence[Candidate]) -> Vector:
            gains, harms = prospects(candidates)
            return _HARM_WEIGHT * harms - _worth(np.maximum(gains, shown))

        return cheapest(space, costs, start)

    second = best_beside(best_beside(space.declared))
    first = best_beside(second)  # the best by itself is often a compromise between two tenants
    pair = first, best_beside(first, start=second)
    gains, harms = prospects(pair)
    chosen, shown = [], np.zeros_like(gains[:1])
    for index in np.argsort(-_worth(gains), kind="stable"):
        with_it = np.maximum(gains[index], shown)
        if harms[index] <= _ALLOWED_LOSS and _worth(with_it) - _worth(shown) >= _LEAST_GAIN:
            chosen.append(pair[index])
            shown = with_it
    return chosen


def _worth(gains: Vector) -> Vector:
    """Of each allocation. The most hopeful accounts count more, so that an unlikely large gain is
    tried too."""
    hopeful = np.sort(gains, axis=1)[:, -ceil(_HOPEFUL_SHARE * gains.shape[1]) :].mean(axis=1)
    worth: Vector = ((1 - _HOPEFUL_WEIGHT) * gains.mean(axis=1) + _HOPEFUL_WEIGHT * hopeful).sum(1)
    return worth


def _suffers(name: str, run: Summary, now: Summary) -> bool:
    is_slower = figure_of(run, name, "ipc") < (1 - _ALLOWED_LOSS) * figure_of(now, name, "ipc")
    drops, before = (each["tenants"][name].get("drops") or 0 for each in (run, now))
    return bool(is_slower or drops > before)
