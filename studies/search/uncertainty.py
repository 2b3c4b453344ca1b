"""Scenarios that are as likely to be true as the one that was written."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

from ...models import Duration, InputError
from ...models.keys import key_for
from ...models.platform import Platform
from ...scenarios import Scenario
from ...scenarios.variants import alternative, variant

MOST_TRIALS = 1000

# An assumed value is multiplied by up to this, or divided; an inferred or fitted one by its root.
FACTORS = {
    "l2.latency": 1.15,
    "llc.latency": 1.25,
    "llc.peer_latency": 1.25,
    "memory.loaded_latency": 1.25,
    "memory.mba_delay": 2.0,
    "core.cycles_per_instruction": 1.25,
    "core.hidden_cycles": 1.25,
    "core.reads_in_flight": 1.25,
    "core.pause": 2.0,
}
# Tried in turn where the value is assumed.
CHOICES = {"llc.replacement": ("srrip", "bimodal", "duelling", "lru")}


@dataclass(frozen=True)
class Trials:
    scenarios: list[Scenario]
    varied: list[str]  # in words


def trials_of(scenario: Scenario, count: int) -> Trials:
    """Each has a seed that the search did not use, and the next of the scenario's alternatives.

    One that was fitted with a seed keeps it in its first trial, since where its pages fall is part
    of how it agrees with the counters.
    """
    if not 0 <= count <= MOST_TRIALS:
        raise InputError(f"trials = {count}: allowed: 0 to {MOST_TRIALS}")
    platform, seed = scenario.timeline.platform, scenario.timeline.seed
    alternatives = scenario.settings.alternatives
    open_values = {
        key: _spread(platform, key, count, seed)
        for key in (*FACTORS, *CHOICES)
        if key not in platform.basis.measured
        and (key in FACTORS or key not in platform.basis.derived)
        and not (alternatives and all(f"platform.{key}" in each for each in alternatives))
    }
    scenarios = []
    for index in range(count):
        changes = {f"platform.{key}": values[index] for key, values in open_values.items()}
        trial = (
            alternative(scenario, index % len(alternatives), changes)
            if alternatives
            else variant(scenario, changes)
        )
        keeps_seed = index < len(alternatives) and "seed" in alternatives[index]
        new_seed = (seed + 1 + index) % 2**63
        scenarios.append(trial.with_seed(trial.settings.seed if keeps_seed else new_seed))
    fitted = [f"{min(len(alternatives), count)} alternatives"] if alternatives else []
    return Trials(scenarios, ["the seed", *fitted, *open_values] if count else [])


def written_value(platform: Platform, key: str) -> Any:
    """Of a dotted key, as a platform file would have it."""
    return reduce(dict.__getitem__, key.split("."), platform.model_dump(mode="json"))


def _spread(platform: Platform, key: str, count: int, seed: int) -> list[Any]:
    """Even steps over the key's range, in an order of its own: a Latin hypercube."""
    order = sorted(range(count), key=lambda step: key_for(seed, key, step))
    if key in CHOICES:
        return [CHOICES[key][step % len(CHOICES[key])] for step in order]
    written = written_value(platform, key)
    factor = FACTORS[key] ** (0.5 if key in platform.basis.derived else 1)
    return [scaled(written, factor ** ((2 * step + 1) / count - 1)) for step in order]


def scaled(written: Any, factor: float) -> Any:
    if isinstance(written, list):
        return [[traffic, scaled(latency, factor)] for traffic, latency in written]
    if isinstance(written, str):
        return str(Duration.from_ns(round(Duration(written) * factor)))
    return round(written * factor, 3)
