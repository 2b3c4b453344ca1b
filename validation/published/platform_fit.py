"""Fitting a platform's few free keys to the figures that its experiments set aside for that."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from itertools import product
from math import isfinite
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from numpy.typing import NDArray
from scipy.optimize import least_squares

from ...models import InputError
from ...models.errors import suggest
from ...models.output import write_file
from ...scenarios.schema.presets import preset
from .experiment import Choice, Experiment, Lab, Span, experiments
from .figure import Figure
from .scorecard import FORMAT, scored, verdict_counts

Keys = dict[str, str]
_STEP = 0.03  # of a span: wide enough that the simulator's noise does not pass for a slope
_MOST_STEPS = 6


def experiments_to_fit(platform: str, names: Sequence[str] = ()) -> dict[str, Experiment]:
    fitting = {name: each for name, each in experiments().items() if each.fits}
    chosen = {name: each for name, each in fitting.items() if each.platform == platform}
    if not chosen:
        platforms = sorted({each.platform for each in fitting.values()})
        raise InputError(f"no experiment fits {platform}; {suggest(platform, platforms)}")
    for name in names:
        if name not in chosen:
            raise InputError(f"{name} fits no key of {platform}; {suggest(name, chosen)}")
    return {name: chosen[name] for name in names or chosen}


def fit_platform(
    platform: str,
    chosen: Mapping[str, Experiment],
    progress: Callable[[float], None] = lambda done: None,
) -> dict[str, Any]:
    """A scorecard of these experiments under the keys found, with those keys and the preset's.

    Each experiment decides its own keys in turn, with those found before it in force.
    """
    keys: Keys = {}
    for index, experiment in enumerate(chosen.values()):
        keys |= best_keys(experiment, keys)
        progress((index + 1) / (len(chosen) + 1))
    lab, shipped = Lab(keys), preset(platform).model_dump(mode="json")
    rows = [scored(name, experiment, lab) for name, experiment in chosen.items()]
    return {
        "format": FORMAT,
        "platform": platform,
        "keys": {
            key: {"fitted": keys[key], "preset": _value_at(shipped, key), "experiment": name}
            for name, experiment in chosen.items()
            for key in (each.key for each in experiment.fits)
        },
        "verdicts": verdict_counts(rows),
        "experiments": rows,
    }


def save_platform(found: Mapping[str, Any], file: Path) -> None:
    """The preset with the fitted keys, as a file that a scenario's `platform` can name."""
    tree: dict[str, Any] = {"format": 1, "preset": found["platform"]}
    for key, values in found["keys"].items():
        section, _, name = key.partition(".")
        tree.setdefault(section, {})[name] = values["fitted"]
    write_file(file, yaml.safe_dump(tree, sort_keys=False))


def best_keys(experiment: Experiment, settled: Keys) -> Keys:
    """Tries every choice, and for each does least squares from the middle of every span.

    The preset's own values of these keys play no part.
    """
    spans = [each for each in experiment.fits if isinstance(each, Span)]
    choices = {each.key: each.values for each in experiment.fits if isinstance(each, Choice)}
    tried: list[tuple[float, Keys]] = []

    def errors(places: Iterable[float], picked: Keys) -> NDArray[np.float64]:
        keys = picked | {
            span.key: _written(span, place) for span, place in zip(spans, places, strict=True)
        }
        figures = experiment.fitted(Lab(settled | keys))
        found = np.array([_misfit(each) for each in figures if each.verdict != "shown"])
        tried.append((found @ found, keys))
        return found

    for combination in product(*choices.values()):
        picked = dict(zip(choices, combination, strict=True))
        if spans:
            middle = np.full(len(spans), 1.5)
            limits: dict[str, Any] = {"diff_step": _STEP, "xtol": 0.003, "max_nfev": _MOST_STEPS}
            least_squares(errors, middle, bounds=(1, 2), args=(picked,), **limits)
        else:
            errors((), picked)
    return min(tried, key=lambda each: each[0])[1]


def _written(span: Span, place: float) -> str:
    """`place` runs from 1 to 2 on a logarithmic scale, so that a relative step is never 0."""
    return f"{span.low * (span.high / span.low) ** (place - 1):.3g}{span.unit}"


def _misfit(figure: Figure) -> float:
    """In tolerances, or in the figure's unit if it has no margin."""
    target = figure.target
    margin = target.allowed[1] - target.measured[1] if target.allowed else 0
    return figure.error / (margin if margin and isfinite(margin) else 1)


def _value_at(tree: Mapping[str, Any], key: str) -> Any:
    return reduce(lambda branch, name: branch[name], key.split("."), tree)
