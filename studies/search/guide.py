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
from ...scenarios.variants import variant
from ...traces.workloads.profile_fit import Vector
from ..results import metrics
from .cache_curves import has_curve
from .corrections import doubts, expected_errors, traits_of
from .estimate import Estimator, account_of
from .goals import Objective
from .partitions import MOST_UNITS, cheapest, opened
from .slowdown_goals import goal_costs, most_slowdowns
from .space import Candidate, Space

Simulate = Callable[[Sequence[Candidate]], Mapping[Candidate, Summary]]

_MOST_ALTERNATIVES = 16
_HARM_WEIGHT, _EXCESS_WEIGHT = 10, 10  # against a share of the goal
_BATCH = 3  # fixed, so that the answer does not depend on the number of workers
_HOPE, _LEAST_HOPE = 0.1, 0.003  # of the range of a tenant's slowdown, and of the slowdown


class _Stance(NamedTuple):
    """How careful to be, since the estimate may misjudge limits and queues."""

    margin: float  # to the limits
    accounts_share: float  # in which they must hold
    spares_queues: bool


class Guide:
    """`now` is a run of the scenario as it stands."""

    def __init__(
        self, scenario: Scenario, space: Space, objective: Objective, now: Summary, protects: bool
    ) -> None:
        alternatives = scenario.settings.alternatives[:_MOST_ALTERNATIVES]
        accounts = map(account_of, (scenario, *(variant(scenario, e) for e in alternatives)))
        self._estimator = estimator = Estimator(scenario, space, list(accounts), now)
        self._space, self._objective, self._protects = space, objective, protects
        self._rows: dict[Candidate, int] = {space.declared: 0}  # in the three arrays below
        self._slowdowns, self._queue_risks, self._traits = self._estimated([space.declared])
        self._runs = {space.declared: now}
        has_limits = bool(objective.limits)
        self._stances = list(
            dict.fromkeys(
                [
                    _Stance(0.1 * has_limits, 0.9 * has_limits, protects and estimator.has_queues),
                    _Stance(0.1 * has_limits, 0.9 * has_limits, False),
                    _Stance(0.05 * has_limits, 0.5 * has_limits, False),
                ]
            )
        )

    @staticmethod
    def applies(scenario: Scenario, space: Space) -> bool:
        has_curves = any(map(has_curve, account_of(scenario).values()))
        return has_curves and "ways" in space.knobs and len(space.units) <= MOST_UNITS

    def explore(self, simulate: Simulate, most_runs: int) -> list[Candidate]:
        """Returns what it simulated."""
        for stance in self._stances:
            cheapest(self._space, partial(self._costs_of, stance))
        stances, tried = cycle(self._stances), []
        while len(tried) < most_runs:
            batch: list[Candidate] = []
            for stance in islice(stances, min(_BATCH, most_runs - len(tried))):
                batch += self._most_promising(stance, batch)
            if not batch:
                break
            self._runs |= simulate(batch)
            tried += batch
        return tried

    def favourites(self) -> list[Candidate]:
        """Of those that were simulated, the best for each stance."""
        tried = [each for each in self._runs if each != self._space.declared]
        best = (tried[self._costs_of(each, tried).argmin()] for each in self._stances if tried)
        return list(dict.fromkeys(best))

    def _most_promising(self, stance: _Stance, chosen: Sequence[Candidate]) -> list[Candidate]:
        """One, if any is left. What is unlike all that was tried gets the benefit of the doubt."""
        everything = list(self._rows)
        best = everything[self._costs(stance, np.arange(len(everything))).argmin()]
        best = cheapest(self._space, partial(self._costs_of, stance), start=best)
        self._rows_of(list(opened(self._space, best)))
        taken, everything = self._rows_of([*self._runs, *chosen]), list(self._rows)
        ranges = np.ptp(np.log(self._slowdowns[:, 0]), axis=0)
        hopes = (_HOPE * ranges + _LEAST_HOPE) * doubts(self._traits, self._traits[taken])
        costs = self._costs(stance, np.arange(len(everything)), hopes)
        costs[taken] = np.inf
        return [everything[costs.argmin()]] if len(taken) < len(everything) else []

    def _costs_of(self, stance: _Stance, candidates: Sequence[Candidate]) -> Vector:
        return self._costs(stance, self._rows_of(candidates))

    def _costs(self, stance: _Stance, rows: Vector, hopes: Vector | float = 0) -> Vector:
        names, (now,) = self._estimator.names, self._corrected(np.array([0]))
        slowdowns = self._corrected(rows, hopes)
        runs = list(self._runs.values())
        bounds = most_slowdowns(self._objective, names, now, runs, stance.margin)
        excess = np.maximum(slowdowns / bounds - 1, 0).sum(axis=2)
        harms = self._estimator.losses(slowdowns / now)
        harms += stance.spares_queues * self._queue_risks[rows]
        total: Vector = goal_costs(self._objective, names, slowdowns).mean(axis=1)
        total += _EXCESS_WEIGHT * np.quantile(excess, stance.accounts_share, axis=1)
        total += self._protects * _HARM_WEIGHT * harms.max(axis=1)
        return total

    def _corrected(self, rows: Vector, hopes: Vector | float = 0) -> Vector:
        """The alternatives are taken to be as far off as the scenario itself."""
        seen, names = self._rows_of(list(self._runs)), self._estimator.names
        simulated = [[metrics.SLOWDOWN.of(run, n) for n in names] for run in self._runs.values()]
        errors = np.nan_to_num(np.log(np.array(simulated, float) / self._slowdowns[seen, 0]))
        expected = expected_errors(self._traits[rows], self._traits[seen], errors)
        corrected: Vector = self._slowdowns[rows] * np.exp(expected - hopes)[:, None]
        return corrected

    def _rows_of(self, candidates: Sequence[Candidate]) -> Vector:
        if new := [each for each in dict.fromkeys(candidates) if each not in self._rows]:
            self._rows |= {each: row for row, each in enumerate(new, len(self._rows))}
            kept = self._slowdowns, self._queue_risks, self._traits
            joined = map(np.concatenate, zip(kept, self._estimated(new), strict=True))
            self._slowdowns, self._queue_risks, self._traits = joined
        return np.array([self._rows[each] for each in candidates])

    def _estimated(self, candidates: Sequence[Candidate]) -> tuple[Vector, Vector, Vector]:
        slowdowns, queue_risks = self._estimator.estimate(candidates)
        return slowdowns, queue_risks, traits_of(self._estimator.spans(candidates), slowdowns[:, 0])
