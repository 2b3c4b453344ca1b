"""A diff in words and tables."""

from collections.abc import Iterator, Sequence

from ...runs.figures import percent, seconds, shown
from ...runs.summary_types import Record
from ...studies.reports.findings import Findings, Table
from .metrics import BY_NAME

_MOST_ROWS = 60
_LONGEST_ORDER = 60
_BACKENDS = {"sim": "simulated", "host": "measured", "log": "imported"}


def diff_findings(record: Record) -> Findings:
    a, b = (
        f"{s['folder']} ({_BACKENDS.get(s['backend'], '?')})" for s in map(record.get, "ab") if s
    )
    tables = _errors(record["figures"]), _rankings(record["rankings"])
    return Findings(
        f"A is {a}; B is {b}",
        list(_conclusion(record)),
        [table for table in tables if table.rows],
        record["warnings"],
    )


def label_of(part: Record) -> str:
    label = BY_NAME[part["figure"]].metric.label_for(part["tenant"])
    return f"{part['cell']}: {label}" if part["cell"] else label


def severity(figure: Record) -> float:
    error = max(abs(figure["error"]), figure["error_over_time"] or 0)
    return float(error / max(figure["tolerance"], 1e-9))


def _conclusion(record: Record) -> Iterator[str]:
    figures, rankings = record["figures"], record["rankings"]
    text = "They agree." if record["alike"] else "They differ."
    text += (
        f" {sum(each['alike'] for each in figures)} of {len(figures)} figures are within tolerance"
    )
    worst = max(figures, key=severity)
    yield f"{text}; the furthest is {label_of(worst)}." if severity(worst) else f"{text}."
    if noisy := sum((each["spread"][1] or 0) > each["tolerance"] for each in figures):
        yield f"In {noisy} of them, B varies from run to run by more than the tolerance."
    if rankings:
        pairs, same, opposite = (sum(r[k] for r in rankings) for k in ("pairs", "same", "reversed"))
        yield (
            f"They {'rank alike' if all(r['alike'] for r in rankings) else 'do not rank alike'}: "
            f"of {pairs} pairs that either tells apart, {same} are in the same order, {opposite} "
            f"in the opposite one, and {pairs - same - opposite} tie on one side."
        )
    changing = [d for d in record["decisions"] if any(d["changes"]) or d["first_difference"]]
    yield from map(_decided, sorted(changing, key=lambda each: each["alike"])[:10])


def _decided(found: Record) -> str:
    who, apart = found["cell"] or "The policy", percent(found["share_apart"])
    if not (difference := found["first_difference"]):
        return (
            f"{who} decided alike: the same changes in the same order ({found['changes'][0]}), "
            f"with allocations apart for {apart} of the time."
        )
    step = f"change {difference['step']}" if difference["step"] else "the first allocation"
    sides = "; ".join(f"{name.upper()} {_held(difference[name])}" for name in "ab")
    return (
        f"{who} decided {'nearly alike' if found['alike'] else 'differently'}: allocations are "
        f"apart for {apart} of the time. They part at {step}: {sides}."
    )


def _held(side: Record) -> str:
    settings = ", ".join(f"{k} {v or 'none'}" for k, v in list(side["settings"].items())[:4])
    if (at := side["time_seconds"]) is None:
        return f"keeps {settings}"
    why = f" ({side['reason']})" if side["reason"] else ""
    return f"has {settings}{f' from {seconds(at)}' if at else ''}{why}"


def _errors(figures: Sequence[Record]) -> Table:
    note = "An error is A less B, as a share of B or in points."
    if len(figures) > _MOST_ROWS:
        note += f" These are the {_MOST_ROWS} furthest of {len(figures)}; --json has them all."
        figures = sorted(figures, key=severity, reverse=True)[:_MOST_ROWS]
    rows = list(map(_error_cells, figures))
    headings = [name for name in rows[0] if any(row[name] != "-" for row in rows)]
    if "over time" in headings:
        note += " Over time is the mean distance between the timelines."
    if {"spread of A", "spread of B"} & {*headings}:
        note += " Spread is the standard deviation from run to run."
    return Table("Errors", headings, [[row[name] for name in headings] for row in rows], note)


def _error_cells(figure: Record) -> dict[str, str]:
    gauge = BY_NAME[figure["figure"]]
    return {
        "figure": label_of(figure),
        "A": gauge.metric.form(figure["a"]),
        "B": gauge.metric.form(figure["b"]),
        "error": gauge.error_text(figure["error"], "+"),
        "over time": shown(figure["error_over_time"], gauge.error_text),
        "spread of A": shown(figure["spread"][0], gauge.error_text),
        "spread of B": shown(figure["spread"][1], gauge.error_text),
        "tolerance": gauge.error_text(figure["tolerance"]),
        "verdict": "ok" if figure["alike"] else "differs",
    }


def _rankings(rankings: Sequence[Record]) -> Table:
    rows = [
        [label_of(r), _order(r["a"]), _order(r["b"]), f"{r['reversed']} of {r['pairs']}"]
        for r in sorted(rankings, key=lambda each: each["alike"])[:_MOST_ROWS]
    ]
    headings = "ranked by", "A", "B", "pairs reversed"
    return Table("Rankings", headings, rows, "The best comes first; = is a tie.", text_columns=3)


def _order(tiers: Sequence[Sequence[str]]) -> str:
    text = " > ".join(" = ".join(tier) for tier in tiers)
    return text if len(text) <= _LONGEST_ORDER else f"{text[:_LONGEST_ORDER]}..."
