"""A scorecard in words and tables."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from statistics import median
from typing import Any

from ...runs.figures import shown
from ...studies.reports.findings import Findings, Table
from .scorecard import Scorecard

Row = Mapping[str, Any]
_HEADINGS = "figure", "unit", "measured", "simulated", "error", "tolerance", "basis", "verdict"


def scorecard_findings(card: Scorecard) -> Findings:
    figures = [(each["name"], row) for each in card["experiments"] for row in each["figures"]]
    missed = [f"{name}: {row['name']}" for name, row in figures if row["verdict"] == "missed"]
    conclusion = [headline(row for _, row in figures)]
    if missed:
        conclusion.append(f"Missed anew, or by more than before: {'; '.join(missed)}.")
    return Findings(
        title="waylab against published measurements",
        conclusion=conclusion,
        tables=[experiment_table(each) for each in card["experiments"]],
        method=[
            "An independent number played no part in making the model. A direction is a claim of "
            "sign, order, range or no change. A fitted figure decided a parameter or a mechanism. "
            "A figure that is only shown counts towards a mean. The error is the distance from "
            "the measured value or range."
        ],
    )


def fit_findings(found: Scorecard) -> Findings:
    card = scorecard_findings(found)
    columns = "experiment", "fitted", "preset"
    rows = [[key, *(str(each[name]) for name in columns)] for key, each in found["keys"].items()]
    keys = Table("Keys", ("key", *columns), rows, text_columns=2)
    return replace(card, title=f"{found['platform']}, fitted anew", tables=[keys, *card.tables])


def headline(figures: Iterable[Row]) -> str:
    judged = [row for row in figures if row["verdict"] != "shown"]
    errors = [
        100 * abs(row["error"] / row["measured_range"][0])
        for row in judged
        if row["basis"] == "independent" and row["error"] is not None and row["measured_range"][0]
    ]
    typical = f", with a median error of {median(errors):.0f} %" if errors else ""
    return (
        f"{met_of(judged, 'independent')} independent numbers are within their tolerance{typical}. "
        f"So are {met_of(judged, 'direction')} directions and {met_of(judged, 'fitted')} fitted "
        "figures."
    )


def met_of(figures: Iterable[Row], basis: str) -> str:
    verdicts = [r["verdict"] for r in figures if r["basis"] == basis and r["verdict"] != "shown"]
    return f"{verdicts.count('met')} of {len(verdicts)}"


def experiment_table(experiment: Row) -> Table:
    figures = experiment["figures"]
    learnt = dict.fromkeys(f"Known miss: {row['learnt']}" for row in figures if row["learnt"])
    return Table(
        title=f"{experiment['name']}: {experiment['title']}",
        headings=_HEADINGS,
        rows=[_cells(row) for row in figures],
        note=" ".join(
            [f"{experiment['source']}; {experiment['platform']}.", experiment["set_up"], *learnt]
        ).strip(),
    )


def _cells(row: Row) -> list[str]:
    numbers = {
        "simulated": shown(row["simulated"], _number),
        "error": shown(row["error"], lambda error: "+" * (error > 0) + _number(error)),
    }
    return [row["name"], *({**row, **numbers}[key] for key in _HEADINGS[1:])]


def _number(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 1000 else f"{round(value, 3):.3g}"
