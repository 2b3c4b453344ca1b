"""Running the published experiments, and scoring each figure."""

import json
import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from inspect import getdoc
from pathlib import Path
from threading import Event
from typing import Any, get_args

from ...models import InputError
from ...models.errors import suggest
from ...runs.summary import measured
from .experiment import Experiment, Lab, experiments
from .figure import Figure, Verdict

FORMAT = 1
STORED_FILE = Path(__file__).with_name("simulated.json")
Scorecard = dict[str, Any]


class _Cancelled(Exception):
    """Another experiment failed, or the user interrupted."""


def chosen_experiments(names: Sequence[str], quick: bool) -> dict[str, Experiment]:
    known = experiments()
    for name in names:
        if name not in known:
            raise InputError(f"there is no experiment {name}; {suggest(name, known)}")
    if names:
        return {name: known[name] for name in names}
    by_source = sorted(known.items(), key=lambda item: item[1].source)
    return {name: each for name, each in by_source if each.quick or not quick}


def score(
    chosen: Mapping[str, Experiment], progress: Callable[[float], None] = lambda done: None
) -> Scorecard:
    """The kernel releases the GIL, so experiments run side by side on threads."""
    cancelled, rows = Event(), []

    def tick() -> None:
        if cancelled.is_set():
            raise _Cancelled

    with ThreadPoolExecutor(os.cpu_count()) as threads:
        try:
            for each in threads.map(lambda n: scored(n, chosen[n], Lab(tick=tick)), chosen):
                rows.append(each)
                progress(len(rows) / len(chosen))
        finally:
            cancelled.set()
    return {"format": FORMAT, "verdicts": verdict_counts(rows), "experiments": rows}


def verdict_counts(rows: Sequence[Mapping[str, Any]]) -> dict[str, int]:
    counts = Counter(figure["verdict"] for each in rows for figure in each["figures"])
    return {verdict: counts[verdict] for verdict in get_args(Verdict)}


def scored(name: str, experiment: Experiment, lab: Lab) -> dict[str, Any]:
    title, _, assumed = (getdoc(experiment) or "").partition("\n")
    return {
        "name": name,
        "title": title.removesuffix("."),
        "set_up": " ".join(assumed.split()),
        "source": experiment.source,
        "platform": experiment.platform,
        "figures": [
            figure_row(figure, basis or _class_of(figure), stored_values().get(name, {}))
            for basis, figures in (
                ("fitted", experiment.fitted(lab)),
                ("fitted", experiment.consulted(lab)),
                (None, experiment.predicted(lab)),
            )
            for figure in figures
        ],
    }


@cache
def stored_values() -> dict[str, dict[str, float | None]]:
    """By experiment and figure: what this version of waylab simulates."""
    return dict(json.loads(STORED_FILE.read_text()))


def _class_of(figure: Figure) -> str:
    return "independent" if figure.target.is_number else "direction"


def figure_row(
    figure: Figure, basis: str, stored: Mapping[str, float | None] | None = None
) -> dict[str, Any]:
    """An open end of a range is null. A miss is known only as far as it is in `stored`."""
    target, verdict = figure.target, figure.verdict
    if (
        verdict == "known miss"
        and stored is not None
        and figure.has_grown_since(stored.get(figure.name))
    ):
        verdict = "missed"
    return {
        "name": figure.name,
        "unit": figure.unit,
        "measured": str(target),
        "measured_range": [*map(measured, target.measured)],
        "simulated": measured(figure.simulated),
        "error": measured(figure.error),
        "tolerance": target.tolerance,
        "allowed_range": target.allowed and [*map(measured, target.allowed)],
        "basis": basis,
        "verdict": verdict,
        "learnt": figure.known_miss if figure.verdict == "known miss" else None,
    }
