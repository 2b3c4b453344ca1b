"""A run, a folder of repeats or a study, read as cells that each have some runs."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from ...models import InputError
from ...studies.execution.result_cache import RECORDS, holds_journal
from ...studies.reports.run_data import read_written_scenario
from ...studies.results.records import read_record, read_summary
from ...studies.results.rows import tenant_rows
from ...studies.results.tables import read_study, table_of
from .metrics import Gauge

_OF_ONE_RUN = "seed", "description", "pids", "cgroup", "container", "directory", "report"

Subject = tuple[str, str | None]
"""A gauge's name, and a tenant or None for the machine."""


class Key(NamedTuple):
    setting: str  # what a sweep varied, or a mix's members
    policy: str

    def __str__(self) -> str:
        return ", ".join(filter(None, self))


@dataclass
class Cell:
    values: dict[Subject, list[float]] = field(default_factory=lambda: defaultdict(list))  # by run
    tenants: dict[str, None] = field(default_factory=dict)
    folder: Path | None = None  # of its first run, if that was kept
    seconds: float = 0


@dataclass
class Side:
    folder: Path
    backend: str
    is_study: bool
    is_applied: bool  # its policy's decisions took effect, as a log's or a dry run's do not
    cells: dict[Key, Cell]
    warnings: list[str]


def read_side(folder: Path, gauges: Iterable[Gauge]) -> Side:
    if not folder.is_dir():
        hint = "; `waylab import` makes one of a log" if folder.exists() else ""
        raise InputError(f"{folder} is not a folder{hint}")
    record = next((folder / name for name in RECORDS.values() if (folder / name).is_file()), None)
    try:
        side, table, varied = _study(record) if record else _runs(folder)
        _fill(side, table, varied, list(gauges))
    except (KeyError, TypeError, AttributeError, pl.exceptions.PolarsError) as error:
        raise InputError(f"{record or folder} is not as waylab wrote it: {error!r}") from None
    return side


def _study(file: Path) -> tuple[Side, pl.DataFrame, list[str]]:
    record, table = read_study(file)
    if table.is_empty():
        raise InputError(f"{file.parent} holds no finished run")
    is_comparison = file.name == "comparison.json"  # whose keys are the user's policies
    varied = [] if is_comparison else [*record.get("vary", ()), *{"members"} & {*table.columns}]
    failed = 0 if is_comparison else len(record.get("failures", ()))
    warnings = [f"{failed} of its runs failed, and are left out"] * bool(failed)
    return Side(file.parent, table["backend"][0], True, True, {}, warnings), table, varied


def _runs(folder: Path) -> tuple[Side, pl.DataFrame, list[str]]:
    files = [*folder.glob("summary.json")] or sorted(folder.glob("*/summary.json"))
    if holds_journal(folder):
        raise InputError(f"{folder} holds an unfinished study; repeat its command with this --out")
    if not files:
        raise InputError(f"{folder} holds no run, no folders of runs and no study")
    runs = {str(f.parent.relative_to(folder)): read_summary(f) for f in files}
    if len(kinds := {(run["scenario"], run["backend"]) for run in runs.values()}) > 1:
        named = ", ".join(sorted(f"{scenario} on {backend}" for scenario, backend in kinds))
        raise InputError(f"the runs in {folder} are not repeats of one thing: it holds {named}")
    first = next(iter(runs.values()))
    if len(runs) > 1 and first["backend"] != "log":  # an import takes its times from its log
        _check_alike(folder, {place: run["policy"] for place, run in runs.items()})
    rows = [
        row | {"policy": run["policy"], "seed": number, "run": place}
        for number, (place, run) in enumerate(runs.items())
        for row in tenant_rows(run)
    ]
    is_applied = first["backend"] != "log" and not first.get("host", {}).get("dry_run")
    warnings = [f"{folder / at} was cut short" for at, run in runs.items() if not run["complete"]]
    return Side(folder, first["backend"], False, is_applied, {}, warnings), table_of(rows, []), []


def _check_alike(folder: Path, policies: dict[str, str]) -> None:
    """The runs of one policy are averaged, so they must be of one scenario and the same files."""
    firsts: dict[str, tuple[str, Any]] = {}
    for place, policy in policies.items():
        if scenario := read_written_scenario(folder / place):
            inputs = scenario | _other_inputs(folder / place)
            first_place, first = firsts.setdefault(policy, (place, inputs))
            if keys := list(_unlike_keys(first, inputs)):
                raise InputError(
                    f"the runs in {folder} are not repeats of one thing: {first_place} and "
                    f"{place} differ in {'.'.join(keys[0])}"
                )


def _other_inputs(run: Path) -> dict[str, Any]:
    provenance, policy = run / "provenance.json", run / "policy.py"
    recorded = read_record(provenance) if os.access(provenance, os.R_OK) else {}
    return {
        "--exact": recorded.get("exact"),
        "the content of a file that they read": sorted(recorded.get("trace_sha256", {}).values()),
        "the policy's code": os.access(policy, os.R_OK) and policy.read_bytes(),
    }


def _unlike_keys(one: Any, other: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    if isinstance(one, dict) and isinstance(other, dict):
        is_of_names = path == ("tenants",)
        for key in (key for key in one | other if is_of_names or key not in _OF_ONE_RUN):
            yield from _unlike_keys(one.get(key), other.get(key), (*path, key))
    elif one != other:
        yield path


def _fill(side: Side, table: pl.DataFrame, varied: list[str], gauges: list[Gauge]) -> None:
    values = {g: pl.col(g.metric.column) if g.value is None else g.value for g in gauges}
    present = {g: v for g, v in values.items() if {*v.meta.root_names()} <= {*table.columns}}
    found = table.with_columns(v.cast(float).alias(f"={g.name}") for g, v in present.items())
    runs_seen = set()
    for row in found.fill_nan(None).iter_rows(named=True):
        key = Key(", ".join(f"{name}={row[name]}" for name in sorted(varied)), row["policy"])
        if key not in side.cells:
            folder = side.folder / row["run"] if row.get("run") else None
            side.cells[key] = Cell(folder=folder, seconds=row["simulated_seconds"])
        cell, run = side.cells[key], (key, row.get("seed"), row.get("mix"))
        cell.tenants |= dict.fromkeys(filter(None, [row["tenant"]]))
        for gauge in present:
            tenant, value = (
                row["tenant"] if gauge.metric.per_tenant else None,
                row[f"={gauge.name}"],
            )
            if value is not None and (tenant or run not in runs_seen):
                cell.values[gauge.name, tenant].append(value)
        runs_seen.add(run)
