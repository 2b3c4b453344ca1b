"""Finding the shapes of reuse that agree with the counters, for all tenants together."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from math import isnan
from statistics import fmean

import numpy as np

from ...models.keys import key_for
from ...models.parsing.units import LINE_BYTES
from ...models.platform import Platform
from ...traces.workloads.profile_fit import Vector
from .observed import Point
from .shapes import WINDOWS_SECONDS, Estimate, Shapes

Guess = Mapping[str, Shapes]
"""One row for each tenant."""
Estimates = Sequence[Estimate]  # by point
Biases = Vector  # by point: the simulator's miss angle and log occupancy, less the estimate's

_SWEEPS = 3
_LEAST_CHAINS = 8
_ANGLE_ERROR, _OCCUPANCY_ERROR = 0.04, 0.12  # of the estimate
_STEP_COST = 0.03  # in angle, for each e-fold change of a guess
_OCCUPANCY_FLOOR = 0.04  # of the LLC; stale lines blur anything smaller
_TAILS = 4  # Student's degrees of freedom, so that one odd counter cannot decide


class Reuse:
    """`tenants` are fitted. The others, and devices, only press on the cache as they did."""

    def __init__(
        self, points: Sequence[Point], tenants: Collection[str], platform: Platform, seed: int
    ) -> None:
        self._points, self._platform, self._seed = points, platform, seed
        limits = platform.limits()
        self._llc_bytes = limits.ways * limits.way_bytes
        self._candidates = {name: self._plausible(name) for name in tenants}
        self._estimates = self._estimated(self._candidates)
        self._biases = {name: np.zeros((len(points), 2)) for name in tenants}

    def draw(self, count: int) -> list[Guess]:
        """The mean of what agrees with the counters, and then `count` single cases: by Gibbs."""
        chance = np.random.default_rng(key_for(self._seed, "draw"))
        chains = max(count, _LEAST_CHAINS)
        totals = {name: np.zeros(len(each.shares)) for name, each in self._candidates.items()}
        cases = []
        for chain in range(chains):
            brought: dict[str, list[Vector]] = {}
            case = {}
            for sweep in range(_SWEEPS):
                for name, shapes in self._candidates.items():
                    weights = self._weights(name, brought)
                    # Chains take different slices of the range, so that a few cover it.
                    slot = (chain + key_for(self._seed, name)) % chains + chance.random()
                    order = np.argsort(shapes.shares @ np.log(shapes.spans_bytes[0]))
                    index = order[np.searchsorted(weights[order].cumsum()[:-1], slot / chains)]
                    brought[name] = [each.brought_bytes[index] for each in self._estimates[name]]
                    case[name] = shapes.row(index)
                    totals[name] += weights if sweep else 0
            cases.append(case)
        mean = {
            name: each.mean(totals[name] / totals[name].sum())
            for name, each in self._candidates.items()
        }
        return [mean, *(cases[index * chains // count] for index in range(count))]

    def calibrate(self, guess: Guess, simulated: Sequence[Point]) -> None:
        """Later draws allow for how far the estimate was from the simulator."""
        self._biases = self._biases_of(guess, simulated)

    def corrected(self, guess: Guess, simulated: Sequence[Point]) -> Guess:
        """The nearest guess that should miss as was measured, given how this one did."""
        biases, brought = self._biases_of(guess, simulated), self._brought(guess)
        better = {}
        for name, shapes in guess.items():
            near, distances = shapes.neighbours()
            estimates = self._estimated({name: near})[name]
            errors = self._errors(name, near, estimates, brought, biases[name])[:, 0]
            cost = (errors**2).mean(axis=0) + (_STEP_COST * distances) ** 2
            wanted, got = self._references(name, self._points), self._references(name, simulated)
            gain = np.clip(wanted / got, 0.5, 2) if wanted > 0 and got > 0 else 1
            best = near.row(int(cost.argmin()))
            better[name] = replace(best, references=best.references * gain)
        return better

    def _plausible(self, name: str) -> Shapes:
        misses = fmean(c.per_thousand(c.misses) for c in (p.tenants[name] for p in self._points))
        chance = np.random.default_rng(key_for(self._seed, "shapes", name))
        references = self._references(name, self._points)
        return Shapes.plausible(self._llc_bytes, references, misses, chance)

    @staticmethod
    def _references(name: str, points: Sequence[Point]) -> float:
        return fmean(c.per_thousand(c.references) for c in (p.tenants[name] for p in points))

    def _estimated(self, shapes: Guess) -> dict[str, Estimates]:
        return {
            name: [Estimate(each, point.tenants[name], self._platform) for point in self._points]
            for name, each in shapes.items()
        }

    def _brought(self, guess: Guess) -> dict[str, list[Vector]]:
        estimated = self._estimated(guess).items()
        return {name: [each.brought_bytes[0] for each in own] for name, own in estimated}

    def _weights(self, name: str, brought: Mapping[str, Sequence[Vector]]) -> Vector:
        shapes, estimates = self._candidates[name], self._estimates[name]
        errors = self._errors(name, shapes, estimates, brought, self._biases[name])
        scaled = np.nan_to_num(errors / np.array([[_ANGLE_ERROR], [_OCCUPANCY_ERROR]]))
        surprise = (_TAILS + 1) / 2 * np.log1p(scaled**2 / _TAILS).sum(axis=(0, 1))
        weights: Vector = np.exp(surprise.min() - surprise)
        weights /= weights.sum()
        return weights

    def _errors(
        self,
        name: str,
        shapes: Shapes,
        estimates: Estimates,
        brought: Mapping[str, Sequence[Vector]],
        biases: Biases,
    ) -> Vector:
        """By point, then miss angle and log occupancy, then candidate."""
        measured = []
        for counted in (point.tenants[name] for point in self._points):
            known = counted.per_thousand(counted.references)
            references = (
                shapes.references if isnan(known) else np.full_like(shapes.references, known)
            )
            ratios = counted.per_thousand(counted.misses) / np.maximum(references, 1e-9)
            measured.append(self._scaled(ratios, counted.occupancy_bytes + 0 * ratios))
        return self._expected(name, estimates, brought) + biases[..., None] - np.array(measured)

    def _biases_of(self, guess: Guess, simulated: Sequence[Point]) -> dict[str, Biases]:
        brought, biases = self._brought(guess), {}
        for name, estimates in self._estimated(guess).items():
            counts = [point.tenants[name] for point in simulated]
            ratios = np.array([each.misses / max(each.references, 1e-9) for each in counts])
            got = self._scaled(ratios, np.array([each.occupancy_bytes for each in counts]))
            biases[name] = got.T - self._expected(name, estimates, brought)[..., 0]
        return biases

    def _expected(
        self, name: str, estimates: Estimates, brought: Mapping[str, Sequence[Vector]]
    ) -> Vector:
        pressures = (self._pressure(name, index, brought) for index in range(len(estimates)))
        return np.array(
            [
                self._scaled(each.miss_ratios(pressure), each.occupancies_bytes(pressure))
                for each, pressure in zip(estimates, pressures, strict=True)
            ]
        )

    def _scaled(self, miss_ratios: Vector, occupancies_bytes: Vector) -> Vector:
        """On scales where an error weighs the same anywhere: 97% and 99% misses are far apart."""
        angles = np.arcsin(np.sqrt(np.clip(miss_ratios, 0, 1)))
        return np.array([angles, np.log(occupancies_bytes / self._llc_bytes + _OCCUPANCY_FLOOR)])

    def _pressure(self, name: str, index: int, brought: Mapping[str, Sequence[Vector]]) -> Vector:
        """Whoever has no shape yet is taken for a stream of its misses."""
        point = self._points[index]
        own, stream = point.tenants[name], LINE_BYTES * WINDOWS_SECONDS
        traffic = point.sockets[own.socket]
        sources = [(traffic.ddio_mask, np.nan_to_num(traffic.write_misses) * stream)] + [
            (each.mask, brought[other][index] if other in brought else each.misses * stream)
            for other, each in point.tenants.items()
            if other != name and each.socket == own.socket
        ]
        parts = [(mask & own.mask).ways / mask.ways * amounts for mask, amounts in sources if mask]
        pressure: Vector = np.nansum([0 * stream, *parts], axis=0)
        return pressure
