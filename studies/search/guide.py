"""Choosing what to simulate by the estimate, which each run then corrects.

A search that simulates can afford only the scenario as written, and a few hundred steps. The
estimate weighs thousands of allocations, over all of the scenario's alternatives together.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np

from ...runs.summary_types import Summary
from ...scenarios import Scenario
from ...scenarios.variants import alternative
from ...traces.workloads.profile_fit import Vector
from .cache_curves import has_curve
from .corrected_estimate import CorrectedEstimate, Rows
from .estimate import Estimator, account_of
from .goals import Objective
from .occupancy_floors import protected_floors
from .partitions import MOST_UNITS, cheapest, opened, widened
from .slowdown_goals import goal_costs, most_slowdowns
from .space import Candidate, Space

Simulate = Callable[[Sequence[Candidate]], Mapping[Candidate, Summary]]

_MOST_ALTERNATIVES = 16
_HARM_WEIGHT, _EXCESS_WEIGHT = 10, 10  # against a share of the goal
_RUNS_BEFORE_OVERLAPS = 9  # the estimate is least sure of masks that overlap in part
_BATCH = 3  # fixed, so that the answer does not depend on the number of workers


class _Stance(NamedTuple):
    """How careful to be, since the estimate may misjudge limits and queues."""

    margin: float = 0  # to the limits
    accounts_share: float = 0  # in which they must hold
    spares_queues: bool = False


_CAREFUL, _BOLD = _Stance(margin=0.1, accounts_share=0.9), _Stance(margin=0.05, accounts_share=0.5)


class Guide:
    """`now` is a run of the scenario as it stands."""

    def __init__(
        self, scenario: Scenario, space: Space, objective: Objective, now: Summary, protects: bool
    ) -> None:
        count = min(len(scenario.settings.alternatives), _MOST_ALTERNATIVES)
        accounts = map(account_of, (scenario, *(alternative(scenario, n) for n in range(count))))
        floors = protected_floors(scenario, objective)
        self._estimator = estimator = Estimator(scenario, space, list(accounts), now, floors)
        self._space, self._objective, self._protects = space, objective, protects
        self._estimate = CorrectedEstimate(estimator, space.declared, now)
        careful, bold = (_CAREFUL, _BOLD) if objective.limits else (_Stance(), _Stance())
        safest = careful._replace(spares_queues=protects and estimator.has_queues)
        self._stances = list(dict.fromkeys((safest, careful, bold)))

    @staticmethod
    def applies(scenario: Scenario, space: Space) -> bool:
        has_curves = any(map(has_curve, account_of(scenario).values()))
        return has_curves and "ways" in space.knobs and len(space.units) <= MOST_UNITS

    def explore(self, simulate: Simulate, most_runs: int) -> list[Candidate]:
        """Returns what it simulated."""
        for stance in self._stances:
            cheapest(self._space, partial(self._costs_of, stance))
        stances = cycle(self._stances)
        tried: list[Candidate] = []
        while len(tried) < most_runs:
            batch: list[Candidate] = []
            for stance in islice(stances, min(_BATCH, most_runs - len(tried))):
                batch += self._most_promising(stance, batch)
            if not batch:
                break
            self._estimate.runs |= simulate(batch)
            tried += batch
        return tried

    def favourites(self) -> list[Candidate]:
        """Of those that were simulated, the best for each stance."""
        has_tried = len(self._estimate.runs) > 1
        return list(dict.fromkeys(map(self._favourite, self._stances))) if has_tried else []

    def _favourite(self, stance: _Stance) -> Candidate:
        tried = [each for each in self._estimate.runs if each != self._space.declared]
        return tried[self._costs_of(stance, tried).argmin()]

    def _most_promising(self, stance: _Stance, chosen: Sequence[Candidate]) -> list[Candidate]:
        """One, if any is left. What is unlike all that was tried gets the benefit of the doubt."""
        estimate, costs_of = self._estimate, partial(self._costs_of, stance)
        best = estimate.candidates[costs_of(estimate.candidates).argmin()]
        estimate.rows_of(list(opened(self._space, cheapest(self._space, costs_of, start=best))))
        if len(estimate.runs) > _RUNS_BEFORE_OVERLAPS:
            estimate.rows_of(list(widened(self._space, self._favourite(stance))))
        taken, everything = estimate.rows_of([*estimate.runs, *chosen]), estimate.candidates
        costs = self._costs(stance, np.arange(len(everything)), estimate.hopes(taken))
        costs[taken] = np.inf
        return [everything[costs.argmin()]] if len(taken) < len(everything) else []

    def _costs_of(self, stance: _Stance, candidates: Sequence[Candidate]) -> Vector:
        return self._costs(stance, self._estimate.rows_of(candidates))

    def _costs(self, stance: _Stance, rows: Rows, hopes: Vector | float = 0) -> Vector:
        estimate, names = self._estimate, self._estimator.names
        slowdowns, (now,) = estimate.slowdowns(rows, hopes), estimate.slowdowns(np.array([0]))
        runs = list(estimate.runs.values())
        bounds = most_slowdowns(self._objective, names, now, runs, stance.margin)
        excess = np.maximum(slowdowns / bounds - 1, 0).sum(axis=2)
        harms = self._estimator.losses(slowdowns / now) + estimate.hidden_losses[rows]
        harms += stance.spares_queues * estimate.queue_risks[rows]
        total: Vector = goal_costs(self._objective, names, slowdowns).mean(axis=1)
        total += _EXCESS_WEIGHT * np.quantile(excess, stance.accounts_share, axis=1)
        total += self._protects * _HARM_WEIGHT * harms.max(axis=1)
        return total
