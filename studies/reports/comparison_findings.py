"""A comparison in words: who leads in what, then a column for each policy."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil, inf
from statistics import fmean

from ...runs import figures
from ...runs.summary_types import Summary
from ..results.metrics import (
    BATCH_IPCE,
    CPU_USE,
    DDIO_MISSES,
    DROPS,
    EMU,
    IPC,
    JOBS_IPCE,
    LEAKS,
    MEMORY,
    ON_TARGET,
    PRIORITY_IPCE,
    REALLOCATIONS,
    SLOWDOWN,
    TAIL,
    THROUGHPUT,
    UNFAIRNESS,
    Metric,
    tail_of,
)
from ..results.statistics import ci95_of
from .findings import Findings, Table, over_seeds, seeds_note, short_labels

MOST_TENANTS = 16
_SHOWN = (
    *(SLOWDOWN, THROUGHPUT, UNFAIRNESS, JOBS_IPCE, PRIORITY_IPCE, BATCH_IPCE),
    *(TAIL, ON_TARGET, DROPS, EMU, CPU_USE, DDIO_MISSES, MEMORY, LEAKS, REALLOCATIONS),
)
_VERDICTS = {
    SLOWDOWN: "Least slowdown for {}, which is critical",
    IPC: "Highest IPC for {}, which is critical",
    THROUGHPUT: "Most throughput",
    UNFAIRNESS: "Fairest",
    JOBS_IPCE: "Most efficient jobs",
    ON_TARGET: "Most time on target for {}",
    EMU: "Highest EMU",
    DROPS: "Fewest drops for {}",
    LEAKS: "Fewest leaked lines",
}
_AGAINST_DECLARED_CORES = THROUGHPUT, UNFAIRNESS
_MOST_COLUMNS = 5
_MOST_VERDICTS = 6
_MOST_CRITICAL = 2
_WORTH_A_VERDICT = 1.05  # a critical tenant's worst figure over its best


@dataclass(frozen=True)
class ComparedFigure:
    metric: Metric
    tenant: str | None
    values: Mapping[str, Sequence[float]]  # by policy and seed, where it was measured

    @property
    def ranked(self) -> list[str]:
        return sorted(self.values, key=lambda name: self.metric.cost(fmean(self.values[name])))

    @property
    def leaders(self) -> list[str]:
        """The best policy, and those that seed for seed cannot be told from it."""
        best = self.ranked[0]

        def ties(name: str) -> bool:
            gaps = [a - b for a, b in zip(self.values[best], self.values[name], strict=True)]
            return self.shown(name) == self.shown(best) or abs(fmean(gaps)) <= (ci95_of(gaps) or 0)

        return list(filter(ties, self.values))

    @property
    def spread(self) -> float:
        """The largest mean over the smallest."""
        means = list(map(fmean, self.values.values()))
        return max(means) / min(means) if min(means) else inf

    def shown(self, policy: str) -> str:
        return self.metric.form(fmean(self.values[policy]))

    def cell(self, policy: str) -> str:
        if policy not in self.values:
            return "-"
        return over_seeds(self.values[policy], self.metric)


def figures_of(comparison: Mapping[str, Summary]) -> Iterator[ComparedFigure]:
    """Those that were measured. IPC stands in for slowdown where that was not."""
    first = next(iter(comparison.values()))
    tenants = list(first["tenants"])[:MOST_TENANTS]

    def figure(metric: Metric, tenant: str | None) -> ComparedFigure:
        values = {
            name: [metric.of(run, tenant) for run in summary["runs"]]
            for name, summary in comparison.items()
        }
        known = {k: [v for v in each if v is not None] for k, each in values.items()}
        return ComparedFigure(
            metric, tenant, {k: each for k, each in known.items() if each == values[k]}
        )

    for metric in _SHOWN:
        found = [figure(metric, each) for each in (tenants if metric.per_tenant else [None])]
        if metric is SLOWDOWN and not any(each.values for each in found):
            found = [figure(IPC, each) for each in tenants]
        elif metric is TAIL:
            found = [figure(tail_of(first["tenants"][each]), each) for each in tenants]
        elif metric is CPU_USE and "emu" not in first:  # only services leave their cores idle
            continue
        yield from (each for each in found if each.values)


def comparison_findings(
    comparison: Mapping[str, Summary], left_out: Mapping[str, str] | None = None
) -> Findings:
    """`left_out` says why each policy that has no column has none."""
    first = next(iter(comparison.values()))
    names, legend = short_labels(comparison)
    found = list(figures_of({names[label]: each for label, each in comparison.items()}))
    policies = list(names.values())
    legend += [
        f"{names[k]} found {each['found']}" for k, each in comparison.items() if "found" in each
    ]
    by_reason: dict[str, list[str]] = {}
    for name, why in (left_out or {}).items():
        by_reason.setdefault(why, []).append(name)
    legend += [f"Left out: {', '.join(each)}; {why}." for why, each in by_reason.items()]
    warnings = {
        names[label]: [*each["warnings"], *_resized(each)] for label, each in comparison.items()
    }
    unlike = any(_resized(each) for each in comparison.values())
    judged = [each for each in found if not (unlike and each.metric in _AGAINST_DECLARED_CORES)]
    note = (
        f"{seeds_note(len(first['runs']))} Slowdown is against running alone; throughput sums "
        "1/slowdown; unfairness is the largest slowdown over the smallest."
    )
    if len(first["tenants"]) > MOST_TENANTS:
        note += f" The first {MOST_TENANTS} tenants are shown; results.csv has all."
    table = Table(
        "Policies",
        ["", *policies],
        [[each.metric.label_for(each.tenant), *map(each.cell, policies)] for each in found],
        "\n".join([note, *legend]),
        best={
            (y, 1 + policies.index(name))
            for y, each in enumerate(found)
            if len(leaders := each.leaders) < len(each.values)
            for name in leaders
        },
    )
    return Findings(
        figures.heading(first),
        list(_verdicts(judged, first.get("critical", ())))[:_MOST_VERDICTS]
        if len(policies) > 1
        else [],
        list(_in_parts(table)),
        _warnings(warnings),
        [figures.method(first["runs"][0])],
    )


def _in_parts(table: Table) -> Iterator[Table]:
    """So that no policy's column is off the page."""
    policies = len(table.headings) - 1
    width = ceil(policies / ceil(policies / _MOST_COLUMNS))
    for first in range(0, policies, width):
        kept = [0, *range(first + 1, min(first + width, policies) + 1)]
        yield replace(
            table,
            title=f"{table.title}, continued" if first else table.title,
            headings=[table.headings[x] for x in kept],
            rows=[[row[x] for x in kept] for row in table.rows],
            note=table.note if first + width >= policies else "",
            best={(y, kept.index(x)) for y, x in table.best if x in kept},
        )


def _resized(summary: Summary) -> list[str]:
    return [
        f"{name} had {held:.1f} cores, and its slowdown is against the {declared:g} it declares"
        for name, each in summary["tenants"].items()
        if (held := each.get("mean_cores") or 0)
        > 1.01 * (declared := each.get("declared_cores", inf))
    ]


def _verdicts(found: Sequence[ComparedFigure], critical: Collection[str]) -> Iterator[str]:
    """The critical tenants to whom the policy matters most come first."""
    speeds = [each for each in found if each.metric in (SLOWDOWN, IPC)]
    at_stake = [s for s in speeds if s.tenant in critical and s.spread >= _WORTH_A_VERDICT]
    at_stake.sort(key=lambda each: -each.spread)
    others = [each for each in found if each.metric in _VERDICTS and each not in speeds]
    for figure in at_stake[:_MOST_CRITICAL] + others:
        title, leaders = _VERDICTS[figure.metric].format(figure.tenant), figure.leaders
        if behind := [name for name in figure.ranked if name not in leaders]:
            tie = " (too close to call)" if len(leaders) > 1 else ""
            rivals = dict.fromkeys([behind[0], behind[-1]] if figure.tenant else behind[:1])
            against = " and ".join(f"{figure.shown(name)} under {name}" for name in rivals)
            yield (
                f"{title}: {' or '.join(leaders)}{tie}, with {figure.shown(figure.ranked[0])} "
                f"against {against}."
            )
        elif figure.metric in (THROUGHPUT, JOBS_IPCE):
            yield f"{title}: too close to call."


def _warnings(by_policy: Mapping[str, Sequence[str]]) -> list[str]:
    whose: dict[str, list[str]] = {}
    for name, warnings in by_policy.items():
        for warning in warnings:
            whose.setdefault(warning, []).append(name)
    return [f"{', '.join(names)}: {warning}" for warning, names in whose.items()]
