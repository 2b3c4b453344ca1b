"""Finding the shapes of reuse that agree with the counters, for all tenants together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from ...models import WayMask
from ...models.keys import key_for
from ...traces.workloads.profile_fit import Vector
from .estimate import estimate_of
from .evidence import Evidence
from .observed import Point
from .run_input import Source
from .shapes import Guess, Programs, Shapes, Stores, between, references_of
from .surroundings import Surroundings

_CANDIDATES, _LIKELY, _AS_OTHERS = 3000, 256, 12
_SWEEPS, _MOVES = 2, 10
_TAILS = 4  # Student's degrees of freedom, so that one odd counter cannot decide
_TYPICAL_MISS_RATIO_SPREAD = 0.1
_STEP_SIZES = 0.003, 0.4  # along one coordinate
_NEIGHBOURS, _DESCENTS = 160, 4
_STEP_COST, _LONGEST_STEP = 4, 0.25  # in the estimate's errors; no step costs more than that one
_SAME_SHAPE, _FADING = 0.03, 0.5  # a distance, and what a simulation counts for beside the next


@dataclass(frozen=True)
class _Check:
    """By how much the estimate was off for one shape, at each point, as the simulator saw it."""

    coordinates: Vector
    errors: Vector


class Reuse:
    """Whatever is neither a program nor a service only presses on the cache as it did."""

    def __init__(self, source: Source, seed: int) -> None:
        self._points, self._platform = source.points, source.platform
        self._limits = source.platform.limits()
        self._ages_seconds = source.replay().ages_seconds()
        self._chance = np.random.default_rng(key_for(seed, "shapes"))
        families = dict.fromkeys(source.programs, Programs) | dict.fromkeys(source.services, Stores)
        self._drawn = {name: self._draw(name, each) for name, each in families.items()}
        self._biases = {name: np.zeros((len(self._points), 2)) for name in families}
        self._checks: dict[str, list[_Check]] = {name: [] for name in families}

    def likely(self) -> Guess:
        """Shapes that are drawn as often as the counters make them likely."""
        likely: dict[str, Shapes] = {}
        for name in _SWEEPS * list(self._drawn):
            evidence, drawn = self._evidence(name, self._points, _few_of(likely)), self._drawn[name]
            surprises = self._surprises(name, evidence, drawn)
            weights = np.exp(surprises.min() - surprises)
            shapes = drawn.rows(
                self._chance.choice(len(weights), _LIKELY, p=weights / sum(weights))
            )
            likely[name] = self._shaken(name, evidence, shapes) if name in likely else shapes
        return likely

    def central(self, likely: Guess) -> Guess:
        """Each one's that fits well, and has about the mean of the likely ones' miss curves."""
        others, ways, central = _few_of(likely), self._limits.ways, {}
        for name, shapes in likely.items():
            curves = np.column_stack(
                [self.miss_ratios_alone(name, shapes, n) for n in (ways // 4, ways // 2, ways)]
                + [np.log(shapes.references)]
            )
            oddness = (((curves - curves.mean(axis=0)) / _TYPICAL_MISS_RATIO_SPREAD) ** 2).mean(1)
            surprises = self._surprises(name, self._evidence(name, self._points, others), shapes)
            central[name] = shapes.row(int((oddness / 2 + surprises).argmin()))
        return central

    def plain(self, name: str, guess: Guess) -> list[Shapes]:
        """Of each kind of single working set, the size that fits best."""
        evidence, own = self._evidence(name, self._points, guess), guess[name]
        kinds = (own.plain(kind, _NEIGHBOURS) for kind in range(len(own.PLAIN)))
        return [each.row(int(self._surprises(name, evidence, each).argmin())) for each in kinds]

    def miss_ratios_alone(self, name: str, shapes: Shapes, ways: int) -> Vector:
        alone = replace(self._points[0].tenants[name], mask=WayMask.span(0, max(ways, 1)))
        return estimate_of(shapes, alone, Surroundings()).misses_and_bytes()[0]

    def calibrate(self, guess: Guess, simulated: Sequence[Point]) -> None:
        """Later draws allow for how far the estimate was from the simulator."""
        self._biases = {name: self._check(name, guess, simulated).errors for name in guess}

    def corrected(self, guess: Guess, simulated: Sequence[Point], step: float) -> Guess:
        """The nearest guess that should miss and hold as was measured, given how this one did.

        `step` is the share of the error to correct.
        """
        better = dict(guess)
        for name, shapes in guess.items():
            self._checks[name].append(self._check(name, guess, simulated))
            wanted = _references(name, self._points)
            got = _references(name, simulated)
            gain = np.clip(wanted / got, 0.5, 2) if wanted > 0 and got > 0 else 1
            better[name] = replace(shapes, references=shapes.references * gain)
        if not step:
            return better
        left = {
            name: (1 - step) * self._errors(name, self._evidence(name, self._points, guess), shapes)
            for name, shapes in guess.items()
        }
        for name in _SWEEPS * list(guess):
            better[name] = self._nearest(name, guess[name], better, left[name])
        return better

    def _nearest(self, name: str, start: Shapes, guess: Guess, left: Vector) -> Shapes:
        """By random steps from the best so far. The first also try shapes of every other kind."""
        evidence, best = self._evidence(name, self._points, guess), guess[name]
        for descent in range(_DESCENTS):
            near = best.rows([0] * _NEIGHBOURS)
            steps = self._steps(near)
            steps[0] = 0
            near = near.moved(steps)
            if not descent:
                drawn = self._drawn[name]
                far = self._costs(name, evidence, start, drawn, left).argsort()[: _NEIGHBOURS // 8]
                near.coordinates[-len(far) :] = drawn.coordinates[far]
            best = near.row(int(self._costs(name, evidence, start, near, left).argmin()))
        return best

    def _costs(
        self, name: str, evidence: Evidence, start: Shapes, shapes: Shapes, left: Vector
    ) -> Vector:
        misfits = np.nan_to_num(self._errors(name, evidence, shapes) - left) ** 2
        distances = np.linalg.norm(shapes.coordinates - start.coordinates, axis=1)
        costs: Vector = misfits.sum(axis=(1, 2))
        costs += (_STEP_COST * np.minimum(distances, _LONGEST_STEP)) ** 2
        return costs

    def _errors(self, name: str, evidence: Evidence, shapes: Shapes) -> Vector:
        """The estimate is taken to be off as it was for the nearest shapes that were simulated."""
        checks = self._checks[name]
        gaps = shapes.coordinates[:, None] - np.array([each.coordinates for each in checks])
        weights = _FADING ** np.arange(len(checks))[::-1] / ((gaps**2).sum(axis=2) + _SAME_SHAPE**2)
        weights /= weights.sum(axis=1, keepdims=True)
        biases = np.tensordot(weights, [each.errors for each in checks], axes=1)
        return evidence.errors(shapes) - biases

    def _check(self, name: str, guess: Guess, simulated: Sequence[Point]) -> _Check:
        """At the speeds that were simulated, since a tenant that misses more also fills less."""
        (errors,) = np.nan_to_num(self._evidence(name, simulated, guess).errors(guess[name]))
        return _Check(guess[name].coordinates[0], errors)

    def _shaken(self, name: str, evidence: Evidence, shapes: Shapes) -> Shapes:
        """Few draws agree with several allocations, so Metropolis steps find others near them."""
        surprises = self._surprises(name, evidence, shapes)
        for _ in range(_MOVES):
            moved = shapes.moved(self._steps(shapes))
            after = self._surprises(name, evidence, moved)
            taken = after - surprises < self._chance.exponential(size=len(after))
            coordinates = np.where(taken[:, None], moved.coordinates, shapes.coordinates)
            shapes, surprises = (
                replace(shapes, coordinates=coordinates),
                np.where(taken, after, surprises),
            )
        return shapes

    def _steps(self, shapes: Shapes) -> Vector:
        """Of every size, each along a few coordinates."""
        size, chance = shapes.coordinates.shape, self._chance
        lengths = between(*_STEP_SIZES, chance.random(size))
        steps: Vector = lengths * chance.normal(size=size) * (chance.random(size) < 0.6)
        return steps

    def _surprises(self, name: str, evidence: Evidence, shapes: Shapes) -> Vector:
        errors = np.nan_to_num(evidence.errors(shapes) - self._biases[name])
        surprises: Vector = (_TAILS + 1) / 2 * np.log1p(errors**2 / _TAILS).sum(axis=(1, 2))
        return surprises

    def _evidence(self, name: str, points: Sequence[Point], others: Guess) -> Evidence:
        return Evidence(name, points, self._ages_seconds, others, self._platform)

    def _draw(self, name: str, family: type[Shapes]) -> Shapes:
        counts = [point.tenants[name] for point in self._points]
        misses = fmean(each.per_thousand(each.misses) for each in counts)
        references = references_of(
            _references(name, self._points), misses, _CANDIDATES, self._chance
        )
        return family.drawn(references, self._platform, counts[0], self._chance)


def _few_of(likely: Guess) -> Guess:
    """Enough of each tenant's shapes to say how it presses on the others."""
    return {name: each.rows(slice(_AS_OTHERS)) for name, each in likely.items()}


def _references(name: str, points: Sequence[Point]) -> float:
    return fmean(c.per_thousand(c.references) for c in (p.tenants[name] for p in points))
