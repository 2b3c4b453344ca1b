"""A comparison on a terminal: the conclusion, then a column for each policy."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from rich.text import Text

from ..runs.summary import Summary
from . import figures
from .figures import Format
from .terminal import console

Comparison = Mapping[str, Summary]


@dataclass(frozen=True)
class _Row:
    label: str
    path: tuple[str, ...]
    form: Format = figures.two_places
    higher_is_better: bool = False

    def of(self, summary: Summary) -> Any:
        value: Any = summary
        for key in self.path:
            value = value.get(key)
        return value

    def leaders(self, comparison: Comparison) -> list[str]:
        """The best policy, and those whose intervals overlap with its own."""
        sign = -1 if self.higher_is_better else 1
        spans = {
            name: (sign * self.of(summary), self.of(summary["ci95"]) or 0)
            for name, summary in comparison.items()
            if self.of(summary) is not None
        }
        if not spans:
            return []
        best, margin = min(spans.values())
        return [
            name
            for name, (mean, half) in spans.items()
            if mean - half <= best + margin or self.form(abs(mean)) == self.form(abs(best))
        ]


_THROUGHPUT = _Row("system throughput", ("system_throughput",), higher_is_better=True)
_UNFAIRNESS = _Row("unfairness", ("unfairness",))


def _rows(tenants: Mapping[str, Summary]) -> Iterator[_Row]:
    for name in tenants:
        yield _Row(f"slowdown of {name}", ("tenants", name, "slowdown"))
    yield _THROUGHPUT
    yield _UNFAIRNESS
    yield _Row("DDIO write misses", ("ddio", "write_miss_ratio"), figures.percent)
    yield _Row("memory traffic, GB/s", ("memory_bytes_per_second",), figures.gigabytes)
    for name, tenant in tenants.items():
        if "drops" in tenant:
            yield _Row(f"drops of {name}", ("tenants", name, "drops"), figures.count)
    yield _Row("reallocations", ("reallocations",), figures.count)


def show_comparison(comparison: Comparison) -> None:
    first = next(iter(comparison.values()))
    table = figures.table("", *comparison)
    for row in _rows(first["tenants"]):
        leaders = row.leaders(comparison)
        stand_out = leaders if len(leaders) < len(comparison) else []
        table.add_row(
            row.label, *(_cell(row, of, name in stand_out) for name, of in comparison.items())
        )
    seeds, out = len(first["runs"]), console()
    out.print(figures.heading(first), style="bold")
    if len(comparison) > 1 and _THROUGHPUT.leaders(comparison):
        best, fairest = (_verdict(row, comparison) for row in (_THROUGHPUT, _UNFAIRNESS))
        out.print(f"Most throughput: {best}. Fairest: {fairest}.")
    out.print()
    out.print(table)
    spread = (
        f"Means of {seeds} seeds, with 95% intervals" if seeds > 1 else "One seed: no intervals"
    )
    out.print(
        f"\n{spread}. Slowdown is against running alone;\n"
        f"throughput sums 1/slowdown; unfairness is the largest over the smallest.\n"
        f"{figures.method(first)}",
        style="dim",
    )


def _cell(row: _Row, summary: Summary, leads: bool) -> Text:
    cell = Text(figures.shown(row.of(summary), row.form), style="bold green" if leads else "")
    if (half_width := row.of(summary["ci95"])) is not None:
        cell.append(f" ± {row.form(half_width).rstrip('%')}", style="dim")
    return cell


def _verdict(row: _Row, comparison: Comparison) -> str:
    leaders = row.leaders(comparison)
    return leaders[0] if len(leaders) == 1 else f"{' or '.join(leaders)} (too close to call)"
