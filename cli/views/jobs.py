"""Jobs and probes on a terminal."""

from collections.abc import Mapping
from statistics import fmean
from typing import Any

from rich.table import Table

from ...policies.probes.accountant import Portion
from ...runs.figures import JOB_COLUMNS
from ..terminal import console
from . import figures
from .figures import Format, percent, shown

Results = Mapping[str, Any]

_MOST_JOB_ROWS = 24
_PROBED: dict[str, tuple[str, Format]] = {
    "IPC": ("ipc", figures.two_places),
    "IPCE": ("ipce", percent),
    "LLC misses": ("llc_miss_ratio", percent),
}


def show_jobs(jobs: Results) -> None:
    """Many are shown by kind."""
    by_kind = len(jobs["rows"]) > _MOST_JOB_ROWS
    groups: dict[str, list[Results]] = {}
    for row in jobs["rows"]:
        groups.setdefault(row["kind" if by_kind else "name"], []).append(row)
    table = figures.table("means of jobs" if by_kind else "job", *JOB_COLUMNS)
    for name, rows in sorted(groups.items()) if by_kind else groups.items():
        cells = []
        for key, form in JOB_COLUMNS.values():
            values = [row[key] for row in rows if row[key] is not None]
            cells.append(shown(fmean(values) if values else None, form))
        table.add_row(f"{name} ({len(rows)})" if by_kind else name, *cells)
    ipce, priority, batch, on_target = (
        shown(jobs[key], percent)
        for key in ("ipce", "priority_ipce", "batch_ipce", "time_on_target")
    )
    out = console()
    out.print(table)
    out.print(
        f"\n{jobs['arrived']} jobs arrived, {jobs['started']} started and {jobs['ended']} ended; "
        f"the mean wait was {shown(jobs['mean_queue_seconds'], JOB_COLUMNS['queued'][1])}.\n"
        f"IPCE {ipce}: priority jobs {priority}, batch jobs {batch}. Time on target {on_target}."
    )


def show_probe(title: str, results: Results, method: str) -> None:
    out = console()
    out.print(f"{title}\n", style="bold")
    if "sensitivities" in results:
        out.print(_sensitivities(results))
        out.print(
            "\nSensitivity is the share of the figure beside the idle stressor that was lost."
        )
    else:
        for label, (key, form) in _PROBED.items():
            out.print(_by_ways_and_bandwidth(results["trials"], label, key, form), "")
        if any(each["used_ways"] > each["ways"] for each in results["trials"]):
            out.print("In the trials that are left out, it still hit its lines in other ways.")
        out.print(f"Chosen: {Portion(**results['chosen'])}.")
    out.print(method, style="dim")


def _by_ways_and_bandwidth(trials: list[Results], label: str, key: str, form: Format) -> Table:
    cells = {(each["ways"], each["bandwidth_percent"] or 100): each[key] for each in trials}
    widths, limits = (sorted(set(axis)) for axis in zip(*cells, strict=True))
    table = figures.table(f"{label}, by ways", *(f"at {limit}%" for limit in limits))
    for ways in widths:
        table.add_row(str(ways), *(shown(cells.get((ways, each)), form) for each in limits))
    return table


def _sensitivities(results: Results) -> Table:
    table = figures.table("stressor", *_PROBED, "sensitivity of IPCE", "of IPC")
    trials = {trial["stressor"]: trial for trial in results["trials"]}
    for kind in "idle", *results["sensitivities"]:
        if kind not in trials:
            table.add_row(kind, *[""] * len(_PROBED), "not modelled")
            continue
        loss = results["sensitivities"].get(kind, {})
        measured = (shown(trials[kind][key], form) for key, form in _PROBED.values())
        table.add_row(kind, *measured, *(shown(loss.get(key), percent) for key in ("ipce", "ipc")))
    return table
