"""Mixes in words: geometric means, against the first policy."""

from collections.abc import Iterator, Sequence
from math import exp, log
from statistics import geometric_mean

import polars as pl

from ...runs import figures
from ...runs.summary_types import Record
from ..results.metrics import MEAN_SLOWDOWN, THROUGHPUT, UNFAIRNESS
from ..results.records import problems_in
from ..results.statistics import FEWEST_SEEDS, ci95_of
from ..search.selection import NEAR_TIE
from .findings import Findings, Table, short_labels

MIX_METRICS = THROUGHPUT, MEAN_SLOWDOWN, UNFAIRNESS


def per_mix(record: Record, table: pl.DataFrame) -> pl.DataFrame:
    """A row for each mix and policy, with `ratio`: throughput over the first policy's.

    Only mixes that every policy finished count, so that all means are over the same ones.
    """
    runs = table.unique(["mix", "policy"], keep="first", maintain_order=True)
    runs = runs.filter(pl.len().over("mix") == runs["policy"].n_unique())
    names, _ = short_labels(record["policies"])
    throughput = pl.col(THROUGHPUT.column)
    return runs.select(
        *("mix", "members", pl.col("policy").replace(names)),
        *(metric.column for metric in MIX_METRICS),
        ratio=throughput / throughput.first().over("mix"),
    )


def mix_findings(record: Record, table: pl.DataFrame) -> Findings:
    title = f"{len(record['mixes'])} mixes of {len(record['mixes'][0])} from {record['scenario']}"
    if table.is_empty() or (runs := per_mix(record, table)).is_empty():
        return Findings(title, ["No mix finished."], [], problems_in(record))
    by_policy = {str(name): own for (name,), own in runs.group_by("policy", maintain_order=True)}
    baseline, count = next(iter(by_policy)), runs["mix"].n_unique()
    rows = [
        [
            name,
            *(figures.two_places(geometric_mean(own[metric.column])) for metric in MIX_METRICS),
            *(["", "", ""] if name == baseline else _against_baseline(own["ratio"].to_list())),
        ]
        for name, own in by_policy.items()
    ]
    headings = ["policy", *(metric.label for metric in MIX_METRICS)]
    headings += [f"throughput against {baseline}", "better in", "worse in"]
    note = (
        f"Geometric means of {count} mixes, with a 95% interval. Better and worse mean by more "
        f"than {NEAR_TIE:.0%}. Slowdown is the time for the same work, over the time alone."
    )
    return Findings(
        title,
        list(_conclusion(by_policy, baseline)),
        [
            Table(
                "Policies", headings, rows, "\n".join([note, *short_labels(record["policies"])[1]])
            )
        ],
        problems_in(record),
        record["method"],
    )


def _interval(ratios: Sequence[float]) -> tuple[float, float, float]:
    mean, factor = geometric_mean(ratios), exp(ci95_of([log(each) for each in ratios]) or 0)
    return mean - 1, mean / factor - 1, mean * factor - 1


def _against_baseline(ratios: Sequence[float]) -> list[str]:
    mean, low, high = _interval(ratios)
    return [
        f"{mean:+.1%} ({low:+.1%} to {high:+.1%})"
        if len(ratios) >= FEWEST_SEEDS
        else f"{mean:+.1%}",
        str(sum(each > 1 + NEAR_TIE for each in ratios)),
        str(sum(each < 1 - NEAR_TIE for each in ratios)),
    ]


def _conclusion(by_policy: dict[str, pl.DataFrame], baseline: str) -> Iterator[str]:
    others = {k: own["ratio"].to_list() for k, own in by_policy.items() if k != baseline}
    if not others:
        return
    clear = [name for name, own in others.items() if _interval(own)[1] > 0]
    gains = {name: geometric_mean(own) - 1 for name, own in others.items()}
    best = max(clear or gains, key=gains.__getitem__)
    mean = gains[best]
    if not clear:
        yield f"No policy has clearly more throughput than {baseline}; {best} gives {mean:+.1%}."
    else:
        _, better, _ = _against_baseline(others[best])
        title = "Most throughput" if mean == max(gains.values()) else "Largest clear gain"
        yield (
            f"{title}: {best}, {mean:.1%} above {baseline} and better in {better} of "
            f"{len(others[best])} mixes."
        )
    unfairness = {k: geometric_mean(own[UNFAIRNESS.column]) for k, own in by_policy.items()}
    first, second, *_ = sorted(unfairness, key=unfairness.__getitem__)
    least, next_least = (figures.two_places(unfairness[each]) for each in (first, second))
    if least == next_least:
        yield f"Least unfairness: {first} and {second} alike, with {least}."
    else:
        yield f"Least unfairness: {first}, with {least} against {next_least} under {second}."
