"""What a study found, in plain text that a terminal or a page can show."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from ...runs.figures import Format, shown
from ..results.metrics import Metric
from ..results.statistics import FEWEST_SEEDS, stated_ci95

_LONGEST_LABEL = 24


@dataclass(frozen=True)
class Table:
    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    best: Collection[tuple[int, int]] = ()  # by row and column
    text_columns: int = 1  # the first ones; the others hold figures


@dataclass(frozen=True)
class Listing:
    """Text to be copied as it stands."""

    title: str
    text: str
    note: str = ""


@dataclass(frozen=True)
class Findings:
    title: str
    conclusion: Sequence[str]
    tables: Sequence[Table]
    warnings: Sequence[str] = ()
    method: Sequence[str] = ()
    listings: Sequence[Listing] = ()


def over_seeds(values: Sequence[float], metric: Metric) -> str:
    """The mean with its interval, or with the seeds' range where no interval can be stated."""
    form, half_width = metric.form, stated_ci95(values, metric.most)
    if half_width is None and form(min(values)) != form(max(values)):
        low, mean, high = (form(of(values)) for of in (min, fmean, max))
        return f"{mean} ({_without_unit_of(low, mean)} to {_without_unit_of(high, mean)})"
    return with_interval(fmean(values), half_width, form)


def _without_unit_of(text: str, other: str) -> str:
    number, space, unit = text.partition(" ")
    return number if space and other.endswith(space + unit) else text


def with_interval(mean: float | None, half_width: float | None, form: Format) -> str:
    """An interval that rounds to 0 is left out. A unit that both share is given once."""
    text = shown(mean, form)
    if mean is None or half_width is None or form(half_width) == form(0):
        return text
    return f"{_without_unit_of(text, form(half_width))} ± {form(half_width)}"


def short_labels(labels: Iterable[str]) -> tuple[dict[str, str], list[str]]:
    """Policies by names that fit a column, and a line to explain each that was shortened."""
    names = {}
    for number, label in enumerate(labels, 1):
        stem = label.partition(",")[0].rpartition(":")[2][:_LONGEST_LABEL]
        names[label] = label if len(label) <= _LONGEST_LABEL else f"{stem} [{number}]"
    return names, [f"{name} is {label}" for label, name in names.items() if name != label]


def sentence_case(label: str) -> str:
    """A name such as p99 keeps its case."""
    return label if label[1].isdigit() else label[0].upper() + label[1:]


def seeds_note(seeds: int) -> str:
    if seeds == 1:
        return "One seed: no intervals."
    if seeds < FEWEST_SEEDS:
        return f"Means of {seeds} seeds, with their range; that is too few for an interval."
    return (
        f"Means of {seeds} seeds, with 95% intervals unless those round to 0, or with the seeds' "
        "range where an interval would include impossible values."
    )
