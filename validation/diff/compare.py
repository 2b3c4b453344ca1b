"""Comparing two results. docs/diff.md describes the record that it gives."""

from collections import defaultdict
from collections.abc import Iterator
from math import isclose
from pathlib import Path
from statistics import fmean, stdev

from ...models import InputError
from ...runs.summary_types import Record
from .inputs import Cell, Key, Side, read_side
from .metrics import Criteria, Gauge
from .ranking import ranked
from .timelines import Aligned

FORMAT = 1
_Pairs = dict[Key, tuple[Cell, Cell]]
_MOST_NAMES = 8


def diff(first: Path, second: Path, criteria: Criteria, offset_seconds: float = 0) -> Record:
    """The second is the reference: an error is the first's figure less the second's."""
    a, b = read_side(first, criteria.gauges), read_side(second, criteria.gauges)
    if offset_seconds and (a.is_study or b.is_study):
        raise InputError("an offset is for two runs; a study's runs all start at 0")
    pairs = _paired(a, b)
    record: Record = {"figures": [], "decisions": [], "rankings": list(_rankings(pairs, criteria))}
    warnings = [*a.warnings, *b.warnings, *_unmatched(a, b, pairs)]
    one_policy = {key.policy for key in a.cells} & {key.policy for key in b.cells}
    for key, (one, other) in pairs.items():
        label, aligned = str(key) if len(pairs) > 1 else "", None
        if one.folder and other.folder:
            aligned = Aligned(one.folder, other.folder, offset_seconds)
            if not aligned.overlap:
                aligned = None
                warnings.append("the runs share no time after warm-up, so only means are compared")
        record["figures"] += ({"cell": label} | f for f in _figures(one, other, criteria, aligned))
        decides = one_policy and a.is_applied and b.is_applied
        if aligned and decides and criteria.decisions is not None:
            found = aligned.decisions(left_out=one.tenants.keys() ^ other.tenants.keys())
            alike = not found["first_difference"] or found["share_apart"] <= criteria.decisions
            record["decisions"].append({"cell": label, **found, "alike": alike})
    if not record["figures"]:
        raise InputError(
            f"{first} and {second} have no figure in common. {'; '.join(warnings)}".strip()
            + (
                " (`waylab import --scenario` names a log's tenants)"
                * ("log" in (a.backend, b.backend))
            )
        )
    parts = [part for section in record.values() for part in section]
    return {
        "format": FORMAT,
        "alike": all(part["alike"] for part in parts),
        **{
            name: {"folder": str(s.folder), "backend": s.backend}
            for name, s in (("a", a), ("b", b))
        },
        **record,
        "warnings": list(dict.fromkeys(warnings)),
    }


def _paired(a: Side, b: Side) -> _Pairs:
    """Two single things are compared whatever their policies are called."""
    if len(a.cells) == len(b.cells) == 1:
        ((key, one),), (other,) = a.cells.items(), b.cells.values()
        return {key: (one, other)}
    if not (
        pairs := {key: (cell, b.cells[key]) for key, cell in a.cells.items() if key in b.cells}
    ):
        held = (f"{side.folder} has {_some(list(map(str, side.cells)))}" for side in (a, b))
        raise InputError(f"they have no policy and setting in common: {', and '.join(held)}")
    return pairs


def _some(names: list[str]) -> str:
    more = len(names) - _MOST_NAMES
    return "; ".join(names[:_MOST_NAMES]) + f" and {more} more" * (more > 0)


def _unmatched(a: Side, b: Side, pairs: _Pairs) -> Iterator[str]:
    for index, side in enumerate((a, b)):
        if len(side.cells) > len(pairs):
            yield f"only {side.folder} has {_some([str(k) for k in side.cells if k not in pairs])}"
        for pair in pairs.values():
            if own := [name for name in pair[index].tenants if name not in pair[1 - index].tenants]:
                yield f"only {side.folder} has the tenants {_some(own)}"
    for one, other in pairs.values():
        if not isclose(one.seconds, other.seconds, rel_tol=0.1):
            yield (
                f"runs last {one.seconds:.3g} s and {other.seconds:.3g} s, so their means cover "
                "different times"
            )
            return


def _shared(criteria: Criteria, *cells: Cell) -> Iterator[tuple[Gauge, str | None]]:
    """What all of them measured, tenant by tenant and then for the machine."""

    def all_have(name: str, tenant: str | None) -> bool:
        return all((name, tenant) in cell.values for cell in cells)

    for tenant in (*cells[0].tenants, None):
        for gauge in criteria.gauges:
            better = gauge.stands_in_for
            if all_have(gauge.name, tenant) and not (better and all_have(better.name, tenant)):
                yield gauge, tenant


def _figures(
    one: Cell, other: Cell, criteria: Criteria, aligned: Aligned | None
) -> Iterator[Record]:
    for gauge, tenant in _shared(criteria, one, other):
        a, b = one.values[gauge.name, tenant], other.values[gauge.name, tenant]
        error = (fmean(a) - fmean(b)) / gauge.scale(fmean(b))
        series = aligned.series(gauge, tenant) if aligned and gauge.over_time else None
        over_time = None
        if series and series["b"]:
            gaps = (abs(x - y) for x, y in zip(series["a"], series["b"], strict=True))
            over_time = fmean(gaps) / gauge.scale(fmean(series["b"]))
        yield {
            "figure": gauge.name,
            "tenant": tenant,
            "a": fmean(a),
            "b": fmean(b),
            "error": error,
            "error_over_time": over_time,
            "runs": [len(a), len(b)],
            "spread": [stdev(r) / gauge.scale(fmean(r)) if len(r) > 1 else None for r in (a, b)],
            "tolerance": gauge.tolerance,
            "alike": max(abs(error), over_time or 0) <= gauge.tolerance + 1e-12,
            "timeline": None if over_time is None else series,
        }


def _rankings(pairs: _Pairs, criteria: Criteria) -> Iterator[Record]:
    """Policies are ranked within each setting. Under a single policy, the settings are."""
    if criteria.ranking is None:
        return
    fields: dict[str, dict[str, tuple[Cell, Cell]]] = defaultdict(dict)
    has_policies = len({key.policy for key in pairs}) > 1
    for key, pair in pairs.items():
        within, name = key if has_policies else ("", key.setting)
        fields[within][name] = pair
    for setting, field in fields.items():
        for gauge, tenant in _shared(criteria, *(cell for pair in field.values() for cell in pair)):
            a, b = ({n: p[i].values[gauge.name, tenant] for n, p in field.items()} for i in (0, 1))
            if gauge.ranks and (found := ranked(gauge, a, b)):
                alike = found["reversed"] <= criteria.ranking * found["pairs"]
                yield {
                    "cell": setting,
                    "figure": gauge.name,
                    "tenant": tenant,
                    **found,
                    "alike": alike,
                }
