"""Means and confidence intervals over summaries of the same shape."""

from collections.abc import Callable, Sequence
from math import inf, sqrt
from statistics import fmean, stdev
from typing import Any, cast

from ...runs.summary_types import Record, Summary

_NOT_FIGURES = "format", "seed", "scenario", "policy", "backend", "exact", "complete", "platform"
_SHARES = "miss_ratio", "ipce", "time_on_target", "cpu_utilization"  # how their keys end
FEWEST_SEEDS = 3  # for an interval: with two, its width is all but unknown


def averaged(runs: Sequence[Summary]) -> Summary:
    """One summary for several, with `ci95`. What belongs to a single run is left out."""
    shared: list[Record] = [
        {
            k: v
            for k, v in run.items()
            if k not in ("run", "warnings", "progress", "work_spans", "periods")
        }
        for run in runs
    ]
    for run in (each for each in shared if each.get("jobs")):
        run["jobs"] = {k: v for k, v in run["jobs"].items() if k != "rows"}
    means = {
        **mean_of(shared),
        "seed": runs[0]["seed"],
        "warnings": list(dict.fromkeys(each for run in runs for each in run["warnings"])),
        "ci95": _combine(
            [{k: v for k, v in run.items() if k not in _NOT_FIGURES} for run in shared],
            lambda values, key: stated_ci95(values, 1 if key.endswith(_SHARES) else inf),
        ),
    }
    return cast(Summary, means)


def mean_of(summaries: Sequence[Any]) -> Any:
    """Numbers are averaged. Anything else is kept if the runs agree on it, and is None if not."""

    def mean(values: Sequence[Any], key: str) -> Any:
        if all(value == values[0] for value in values):
            return values[0]
        return fmean(values) if all(map(_is_number, values)) else None

    return _combine(summaries, mean)


def ci95_of(values: Sequence[Any]) -> float | None:
    """For telling whether a difference is real: half the width of the mean's 95 % interval, by
    Student's t. None with a single run."""
    if len(values) < 2 or not all(map(_is_number, values)):
        return None
    return t_quantile(len(values)) * float(stdev(values)) / sqrt(len(values))


def stated_ci95(values: Sequence[Any], most: float = inf) -> float | None:
    """The same for people to read. None with too few runs, or where the interval would reach below
    0 or above `most`, which shows that the figure is too skewed for one of this form."""
    if len(values) < FEWEST_SEEDS or (half := ci95_of(values)) is None:
        return None
    is_possible = min(values) < 0 or half <= min(fmean(values), most - fmean(values))
    return half if is_possible else None


def t_quantile(samples: int) -> float:
    """How many standard errors make half a 95 % interval."""
    from scipy.special import stdtrit

    return float(stdtrit(samples - 1, 0.975))


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _combine(
    values: Sequence[Any], reduce: Callable[[Sequence[Any], str], Any], key: str = ""
) -> Any:
    """`reduce` is given each figure's values, and its key."""
    if all(isinstance(value, dict) for value in values):
        # Only tallies by name differ in their keys, and there an absent one counts 0.
        keys = dict.fromkeys(key for value in values for key in value)
        return {key: _combine([value.get(key, 0) for value in values], reduce, key) for key in keys}
    if all(isinstance(value, list) and len(value) == len(values[0]) for value in values):
        return [_combine(column, reduce, key) for column in zip(*values, strict=True)]
    return reduce(values, key)
