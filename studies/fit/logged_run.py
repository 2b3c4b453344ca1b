"""Reading a run folder for a fit: the machine, who ran on it, and what was counted."""

import json
from collections.abc import Collection, Mapping, Sequence
from itertools import combinations, product
from pathlib import Path
from typing import Any

import polars as pl

from ...models import InputError, WayMask
from ...models.errors import suggest
from ...models.known import Known
from ...runs.summary_types import Record
from ...scenarios.schema.document import read_document
from ...scenarios.schema.presets import parse_platform
from ..reports.run_data import read_intervals
from .declared import Declared
from .dry_run import as_found
from .periods import with_everyone
from .platform_changes import with_counted_clock
from .point_rows import by_allocation, with_idle_rows, with_usual_counted
from .threads import on_threads, with_counted_cpus

MOST_TENANTS = 64


class LoggedRun:
    """`allocations` holds the rows of each, with the usual one first."""

    def __init__(self, folder: Path, keep: Collection[str], known: Mapping[str, Known]) -> None:
        if not (file := folder / "scenario.yaml").is_file():
            raise InputError(
                f"{folder} is no run folder: it has no scenario.yaml. `waylab import` makes one "
                "from counter logs"
            )
        self.name, self.document = folder.resolve().name, read_document(file, str(file))
        self.declared, summary = Declared(self.document), _summary_in(folder)
        self.is_simulated = summary.get("backend") == "sim"
        self.platform = parse_platform(self.document, self.document.tree.get("platform"), ())
        intervals = self._read_intervals(folder, keep)
        if is_trial := self.declared.policy_name == "trial":
            intervals = with_usual_counted(intervals)
        if (host := summary.get("host", {})).get("dry_run"):
            intervals = as_found(intervals, host, self.declared)
        intervals, self.cautions = with_counted_cpus(
            intervals, self.document, self.platform.clock_hz
        )
        if host.get("dry_run") and "found_ddio_masks" not in host:  # it did not read the limits
            self.cautions.append(
                "A dry run sets no mask, so its first ones are taken for those that the machine "
                "had."
            )
        logs = summary.get("logs", ())
        self.stray_share: float = max((log.get("stray_share", 0) for log in logs), default=0)
        self.counted_on_demand = {name for log in logs for name in log.get("demand_misses", ())}
        self._take_threads(logs)
        first_rows = intervals.unique("tenant", keep="first")
        self._first_rows = first_rows.rows_by_key("tenant", named=True, unique=True)
        self._take_counted_clock(on_threads(intervals, self.threads))
        names = intervals["tenant"].unique(maintain_order=True).to_list()
        fitted = [name for name in names if name not in keep]
        intervals = with_idle_rows(intervals, fitted)
        self.known = self._known(fitted, known)
        self.known |= self._with_counted_packets(intervals)
        allocations = by_allocation(_with_counts(intervals, keep), is_trial)
        if not allocations:
            raise lack_of_counts(folder)
        self.allocations, self.asleep = with_everyone(allocations, is_trial)
        self.cpu_counts = dict(self.allocations[0].group_by("tenant").agg(pl.max("cpus")).rows())
        listed = {name: {*(self.declared.resources(name).cpus or ())} for name in self.cpu_counts}
        for one, other in combinations(sorted(listed), 2):
            if shared := listed[one] & listed[other]:
                raise InputError(
                    f"{folder}: {one} and {other} use CPU {min(shared)} in turn, and a fit needs "
                    "tenants that stay; count the time of each apart"
                )

    def is_critical(self, name: str) -> bool:
        serves = name in self.known and self.known[name].requests_per_second
        return self.declared.is_critical(name, bool(serves))

    def is_confined(self, name: str) -> bool:
        """As it is declared, or by the policy that the run began with."""
        row, all_ways = self._first_rows.get(name), self.platform.limits().all_ways
        is_held = row and (WayMask.parse(row["mask"]), row["bandwidth_percent"]) != (all_ways, 100)
        return bool(is_held) or self.declared.is_confined(name)

    def is_counted_by_cpu(self, name: str) -> bool:
        return name in self._working_cpus

    def listed_cpus(self, name: str) -> list[int]:
        """Empty if it had another number of CPUs in the log, or if any of its `cores` will do.
        Those that its threads are on come first."""
        listed: Sequence[int] = self.declared.resources(name).cpus or ()
        # Laid out anew, tenants could change nodes, or take the place of one that is left out.
        if not listed and (self.platform.llc.nodes > 1 or self.declared.keys() - self.cpu_counts):
            listed = self.declared.laid_out_cpus.get(name, ())
        working = (cpu for cpu in self._working_cpus.get(name, ()) if cpu in listed)
        has_idle = self.threads.get(name, len(listed)) < len(listed)
        cpus = list(dict.fromkeys((*working, *listed) if has_idle else listed))
        return cpus if len(cpus) == self.cpu_counts[name] else []

    def _with_counted_packets(self, intervals: pl.DataFrame) -> dict[str, Known]:
        """Of the critical pollers whose rate is not given, but is in the run."""
        rates = pl.col("offered").sum() / pl.col("elapsed_seconds").sum()
        counted = intervals.filter(~pl.col("warmup")).drop_nulls("offered").group_by("tenant")
        return {
            name: known.model_copy(update={"packets_per_second": rate})
            for name, rate in counted.agg(rates).rows()
            if (known := self.known.get(name)) and rate >= 1
            if not (known.arrivals_per_second or self._is_switch(name))
            if self.declared.does_io(name) and self.is_critical(name)
        }

    def _is_switch(self, name: str) -> bool:
        """One whose own packets are known is fitted as a forwarder."""
        has_packets = name in self.known and self.known[name].has_packets
        return self.declared.is_switch(name) and not has_packets

    def _read_intervals(self, folder: Path, keep: Collection[str]) -> pl.DataFrame:
        intervals = read_intervals(folder)
        names = intervals["tenant"].unique(maintain_order=True).to_list()
        if any(name not in self.declared for name in names):
            raise InputError(f"{folder} is a run of jobs; a fit needs tenants that stay")
        if len(names) > MOST_TENANTS:
            raise InputError(f"{folder} has {len(names)} tenants; a fit takes up to {MOST_TENANTS}")
        for name, key in product(names, ("colours", "slices")):
            if self.declared[name].get(key) and name not in keep:
                raise InputError(f"{folder}: {name} has `{key}`, which a fit cannot allow for")
        for name in keep:
            if name not in names:
                raise InputError(f"--keep {name}: there is no such tenant; {suggest(name, names)}")
            if not self.declared[name].get("workload"):
                raise InputError(f"--keep {name}: the run's scenario gives it no workload")
        return intervals

    def _take_threads(self, logs: Sequence[Record]) -> None:
        """Declared ones come first, and then those of the earliest log."""
        self._working_cpus: dict[str, list[int]] = {}
        for log in logs:
            self._working_cpus = log.get("working_cpus", {}) | self._working_cpus
        self.threads = {name: len(cpus) for name, cpus in self._working_cpus.items()}
        self.threads |= {n: t for n in self.declared if (t := self.declared.resources(n).threads)}

    def _take_counted_clock(self, intervals: pl.DataFrame) -> None:
        written_hz = self.platform.clock_hz
        self.platform = with_counted_clock(self.platform, intervals)
        if (clock_hz := self.platform.clock_hz) != written_hz:
            self.cautions.append(
                f"The cores ran at {clock_hz / 1e9:g} GHz, so that clock is taken."
            )

    def _known(self, names: Collection[str], given: Mapping[str, Known]) -> dict[str, Known]:
        for name in given.keys() - self.declared.keys():
            raise InputError(f"--known: there is no tenant {name}; {suggest(name, self.declared)}")
        declared = {
            name: self.document.parse(
                Known, self.declared[name].get("known") or {}, ("tenants", name, "known")
            )
            for name in names
        }
        return {n: given[n].with_sizes_of(e) if n in given else e for n, e in declared.items()}


def _summary_in(folder: Path) -> dict[str, Any]:
    file = folder / "summary.json"
    try:
        return dict(json.loads(file.read_bytes())) if file.exists() else {}
    except ValueError as error:
        raise InputError(f"{file} cannot be read: {error}") from None


def _with_counts(intervals: pl.DataFrame, keep: Collection[str]) -> pl.DataFrame:
    """The rows of the tenants that ran, and whose misses were counted."""
    ran = (pl.col("instructions") > 0) | (pl.col("ipc") > 0)
    counted = intervals.drop_nulls("llc_misses").filter(ran & ~pl.col("warmup"))
    return intervals.filter(pl.col("tenant").is_in([*counted["tenant"].unique(), *keep]))


def lack_of_counts(folder: Path) -> InputError:
    return InputError(
        f"{folder}: a fit needs tenants' LLC misses, and their instructions or IPC, after the "
        "warm-up; this run has none"
    )
