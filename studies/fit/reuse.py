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
from .observed import Counted, Point
from .shapes import WINDOWS_SECONDS, Estimate, Shapes, Stores

Guess = Mapping[str, Shapes]
"""One row for each tenant."""
Estimates = Sequence[Estimate]  # by point
Biases = Vector  # by point: the simulator's miss angle and log occupancy, less the estimate's

_SWEEPS = 2
_ANGLE_ERROR, _OCCUPANCY_ERROR = 0.035, 0.08  # of the estimate
_STEP_COST = 0.03  # in angle, for each e-fold change of a guess
_OCCUPANCY_FLOOR = 0.04  # of the LLC; stale lines blur anything smaller
_TAILS = 4  # Student's degrees of freedom, so that one odd counter cannot decide


class Reuse:
    """Whatever is not in `programs` or `services` only presses on the cache as it did."""

    def __init__(
        self,
        points: Sequence[Point],
        programs: Collection[str],
        services: Collection[str],
        platform: Platform,
        seed: int,
    ) -> None:
        self._points, self._platform, self._seed = points, platform, seed
        limits = platform.limits()
        self._way_bytes, self._llc_bytes = limits.way_bytes, limits.ways * limits.way_bytes
        names = *programs, *services
        self.candidates = {name: self._plausible(name, name in services) for name in names}
        self._estimates = self._estimated(self.candidates)
        self._biases = {name: np.zeros((len(points), 2)) for name in names}

    def weights(self) -> dict[str, Vector]:
        """How likely each candidate is, beside the mean of what the other tenants may be."""
        brought: dict[str, list[Vector]] = {}
        weights = {}
        for name in _SWEEPS * list(self.candidates):
            weights[name] = self._weights(name, brought)
            brought[name] = [weights[name] @ each.brought_bytes for each in self._estimates[name]]
        return weights

    def miss_ratios_alone(self, name: str) -> Vector:
        """Of each candidate, with the whole LLC."""
        alone = replace(self._points[0].tenants[name], mask=self._platform.limits().all_ways)
        estimate = Estimate(self.candidates[name], alone, self._platform)
        return estimate.miss_ratios(0 * WINDOWS_SECONDS)

    def calibrate(self, guess: Guess, simulated: Sequence[Point]) -> None:
        """Later weights allow for how far the estimate was from the simulator."""
        self._biases = self._biases_of(guess, simulated)

    def corrected(self, guess: Guess, simulated: Sequence[Point], step: float) -> Guess:
        """The nearest guess that should miss and hold as was measured, given how this one did."""
        biases, brought = self._biases_of(guess, simulated), self._brought(guess)
        better = {}
        for name, shapes in guess.items():
            near, distances = shapes.neighbours(self._platform, self._cores(name))
            estimates = self._estimated({name: near})[name]
            errors = self._errors(name, near, estimates, brought, biases[name])
            errors -= (1 - step) * errors[..., [distances.argmin()]]
            misses, held = np.nan_to_num(errors**2).mean(axis=0)
            cost = (
                misses
                + held * (_ANGLE_ERROR / _OCCUPANCY_ERROR) ** 2
                + (_STEP_COST * distances) ** 2
            )
            wanted = self._references(name, self._points[: len(simulated)])
            got = self._references(name, simulated)
            gain = np.clip(wanted / got, 0.5, 2) if wanted > 0 and got > 0 else 1
            best = near.row(int(cost.argmin()))
            better[name] = replace(best, references=best.references * gain)
        return better

    def _cores(self, name: str) -> int:
        return self._points[0].tenants[name].cores

    def _plausible(self, name: str, is_service: bool) -> Shapes:
        misses = fmean(c.per_thousand(c.misses) for c in (p.tenants[name] for p in self._points))
        chance = np.random.default_rng(key_for(self._seed, "shapes", name))
        references = self._references(name, self._points)
        if is_service:
            cores = self._cores(name)
            return Stores.plausible_on(self._platform, cores, references, misses, chance)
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
        shapes, estimates = self.candidates[name], self._estimates[name]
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
            ratios *= 1 if counted.is_settled else np.nan
            measured.append(self._scaled(ratios, counted.occupancy_bytes + 0 * ratios))
        return self._expected(name, estimates, brought) + biases[..., None] - np.array(measured)

    def _biases_of(self, guess: Guess, simulated: Sequence[Point]) -> dict[str, Biases]:
        """`simulated` may have only the first points, and the others keep the calibration."""
        brought, biases = self._brought(guess), {}
        for name, estimates in self._estimated(guess).items():
            counts = [point.tenants[name] for point in simulated]
            ratios = np.array([each.misses / max(each.references, 1e-9) for each in counts])
            got = self._scaled(ratios, np.array([each.occupancy_bytes for each in counts]))
            own = got.T - self._expected(name, estimates[: len(counts)], brought)[..., 0]
            biases[name] = np.vstack([own, self._biases[name][len(counts) :]])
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
        """Whoever has no shape yet is taken to stream its misses, and to keep what it hits."""
        point = self._points[index]
        own, stream = point.tenants[name], LINE_BYTES * WINDOWS_SECONDS
        traffic = point.sockets[own.socket]
        sources = [(traffic.ddio_mask, np.nan_to_num(traffic.write_misses) * stream)] + [
            (each.mask, brought[other][index] if other in brought else _brought_bytes(each))
            for other, each in point.tenants.items()
            if other != name and each.socket == own.socket
        ]
        pressure = 0 * stream
        for mask, amounts in (each for each in sources if each[0]):
            shared_ways = (mask & own.mask).ways
            # However fast it fills them, it can take only the ways that it has.
            most_bytes = shared_ways * self._way_bytes if own.mask - mask else np.inf
            pressure += np.minimum(np.nan_to_num(shared_ways / mask.ways * amounts), most_bytes)
        return pressure


def _brought_bytes(counted: Counted) -> Vector:
    hits = np.fmax(counted.references - counted.misses, 0)
    kept_bytes = np.nan_to_num(counted.occupancy_bytes * hits / max(hits + counted.misses, 1))
    stream = LINE_BYTES * WINDOWS_SECONDS
    brought: Vector = counted.misses * stream + np.minimum(hits * stream, kept_bytes)
    return brought
