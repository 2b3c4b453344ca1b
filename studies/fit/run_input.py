"""A run folder as a fit needs it: the machine, who ran on it, and what was counted."""

import json
from collections.abc import Collection, Iterator, Mapping
from copy import copy
from math import inf, isnan
from pathlib import Path
from typing import Any, Self

import polars as pl

from ...backends.plan.launch import Launch
from ...models import InputError
from ...models.errors import suggest
from ...models.known import Known
from ...models.parsing.units import LINE_BYTES
from ...models.platform import Platform
from ...scenarios import Scenario
from ...scenarios.scenario import from_document
from ...scenarios.schema.document import Document, Tree, read_document
from ...scenarios.schema.presets import parse_platform
from ...traces.catalog import workload_kinds
from ..reports.run_data import read_intervals
from .forwarders import LEAST_WRITES, known_writes
from .observed import Point, at_one_load, points_of, without_leftovers
from .replay import Replay
from .warmup import MOST_MS, usual_warmup_ms

MOST_TENANTS = 64
Workloads = Mapping[str, Tree]

_CARRIED_KEYS = "priority", "socket", "io", *Launch.model_fields
_QUEUES_KEYS = "target_latency", "target_percentile", "pages"
_TAIL_REQUESTS = 3000


class Source:
    """Its workloads are not looked at, other than for whether they do I/O, unless they are kept."""

    def __init__(
        self, folder: Path, keep: Collection[str] = (), known: Mapping[str, Known] | None = None
    ) -> None:
        if not (file := folder / "scenario.yaml").is_file():
            raise InputError(
                f"{folder} is no run folder: it has no scenario.yaml. `waylab import` makes one "
                "from counter logs"
            )
        self.name, self._document = folder.resolve().name, read_document(file, str(file))
        self._declared: Tree = self._document.tree.get("tenants") or {}
        self.platform = parse_platform(self._document, self._document.tree.get("platform"), ())
        self.cautions: list[str] = []
        self.points = self._read_points(folder, keep)
        self.kept = {name: self._declared[name]["workload"] for name in keep}
        self.known = self._known(known or {})
        self.devices = [name for name in self.main.tenants if self._has_device(name)]
        self.services = [name for name, each in self.known.items() if each.requests_per_second]
        self.points = at_one_load(self.points, self.services)
        others = *self.devices, *self.services, *keep
        self.programs = [name for name in self.main.tenants if name not in others]
        self.cautions += self._doubts()
        self.warmup_ms = usual_warmup_ms(self.main, self.platform)

    @property
    def main(self) -> Point:
        return self.points[0]

    def on(self, platform: Platform) -> Self:
        other = copy(self)
        other.platform, other.cautions = platform, list(self.cautions)
        return other

    def after(self, warmup_ms: int) -> Self:
        other = self.on(self.platform)
        other.warmup_ms = warmup_ms
        return other

    def does_io(self, name: str) -> bool:
        declared = self._declared[name]
        kind = workload_kinds().get((declared.get("workload") or {}).get("kind", ""))
        usual = bool(kind and kind.does_io and kind.usual_priority != "critical")
        return str(declared.get("io", usual)).lower() == "true"

    def is_critical(self, name: str) -> bool:
        declared = self._declared[name]
        usual = "critical" if name in self.services or declared.get("target_latency") else None
        return (declared.get("priority") or usual) not in (None, "best-effort")

    def device_writes(self, name: str) -> float:
        """A socket's writes are shared out by packets. Those of known rate and size come first."""
        socket = self.main.tenants[name].socket
        fellows = [each for each in self.devices if self.main.tenants[each].socket == socket]
        writes = self.main.sockets[socket].writes
        known = {n: lines for n in fellows if (lines := known_writes(self.known[n]))}
        if name in known:
            return known[name]
        packets = {
            each: self.known[each].packets_per_second or self.main.tenants[each].packets
            for each in fellows
            if each not in known
        }
        total = sum(packets.values())
        share = packets[name] / total if total > 0 else 1 / len(packets)
        return share * max(writes - sum(known.values()), LEAST_WRITES)

    def tree(self, workloads: Workloads) -> Tree:
        """A scenario with the usual allocation."""
        written, warmup_ms = self._document.tree, self.warmup_ms
        measured_ms = max(warmup_ms // 2, self._tail_ms())
        host = {key: value for key, value in written.get("host", {}).items() if value != "false"}
        ddio = {key: value for key, value in written.get("ddio", {}).items() if key != "ways"}
        ddio_mask = self.main.ddio_mask
        tree = {
            "format": 1,
            "description": f"Fitted to the counters of {self.name}.",
            "platform": self.platform.model_dump(mode="json", exclude_none=True),
            "duration": f"{warmup_ms + measured_ms}ms",
            "warmup": f"{warmup_ms}ms",
            "what_if": written.get("what_if"),
            "host": host,
            "ddio": ddio | ({"mask": str(ddio_mask)} if ddio_mask else {}),
            "tenants": {name: self._tenant(name, workloads) for name in self.main.tenants},
        }
        return {key: value for key, value in tree.items() if value}

    def scenario(self, workloads: Workloads) -> Scenario:
        document = Document(self.name, self._document.folder, self.tree(workloads))
        return from_document(document, self.name)

    def replay(self) -> Replay:
        return Replay(self.points, self.warmup_ms, self.platform.limits().way_bytes)

    def _tail_ms(self) -> int:
        """In which each service gets enough requests to show its p99."""
        rates = (self.known[name].requests_per_second or inf for name in self.services)
        return round(min(1000 * _TAIL_REQUESTS / min(rates, default=inf), MOST_MS))

    def _tenant(self, name: str, workloads: Workloads) -> Tree:
        declared, own = self._declared[name], self.main.tenants[name]
        same_cpus = len(declared.get("cpus") or ()) == own.cores
        keys: Tree = {"cpus": declared["cpus"]} if same_cpus else {"cores": own.cores}
        keys |= {key: declared[key] for key in _CARRIED_KEYS if key in declared}
        if own.mask != self.platform.limits().all_ways:
            keys["mask"] = str(own.mask)
        if own.bandwidth_percent < 100:
            keys["bandwidth"] = f"{own.bandwidth_percent}%"
        if self._shares_its_groups_class(name):
            keys["group"] = declared["group"]
        if name in self.kept:
            placing = "cores", "cpus", "ways", "mask", "bandwidth", "group", "start", "stop"
            return keys | {key: value for key, value in declared.items() if key not in placing}
        if name in self.services or name in self.devices:
            carried = ("pages",) if self._lacks_latency(name) else _QUEUES_KEYS
            keys |= {key: declared[key] for key in carried if key in declared}
        if name not in self.programs and not self.is_critical(name):
            keys["priority"] = "best-effort"
        return keys | {"workload": workloads[name]}

    def _lacks_latency(self, name: str) -> bool:
        """With neither its cycles nor its p99, a service's queue may be nearly empty or full."""
        has_cycles = not isnan(self.main.tenants[name].cycles)
        return name in self.services and not (has_cycles or self.known[name].p99)

    def _shares_its_groups_class(self, name: str) -> bool:
        group = self._declared[name].get("group")
        fellows = [
            c for n, c in self.main.tenants.items() if self._declared[n].get("group") == group
        ]
        return bool(group) and len({(c.mask, c.bandwidth_percent) for c in fellows}) == 1

    def _read_points(self, folder: Path, keep: Collection[str]) -> list[Point]:
        intervals = read_intervals(folder)
        names = intervals["tenant"].unique(maintain_order=True).to_list()
        if any(name not in self._declared for name in names):
            raise InputError(f"{folder} is a run of jobs; a fit needs tenants that stay")
        if len(names) > MOST_TENANTS:
            raise InputError(f"{folder} has {len(names)} tenants; a fit takes up to {MOST_TENANTS}")
        for name in keep:
            if name not in names:
                raise InputError(f"--keep {name}: there is no such tenant; {suggest(name, names)}")
            if not self._declared[name].get("workload"):
                raise InputError(f"--keep {name}: the run's scenario gives it no workload")
        counted = intervals.drop_nulls("llc_misses").filter(
            (pl.col("instructions") > 0) | (pl.col("ipc") > 0)
        )
        usable = {*counted.filter(~pl.col("warmup"))["tenant"], *keep}
        intervals = intervals.filter(pl.col("tenant").is_in(list(usable)))
        if self._is_dry(folder):
            intervals = self._as_declared(intervals)
        points, run_seconds = points_of(intervals, self.platform.clock_hz, self._is_trial())
        points = [point for point in points if _is_complete(point, keep)]
        if not points:
            raise InputError(
                f"{folder}: a fit needs tenants' LLC misses, and their instructions or IPC, after "
                "the warm-up; this run has none"
            )
        if missing := [name for name in names if name not in points[0].tenants]:
            self.cautions.append(f"Left out, as idle or for want of counts: {', '.join(missing)}.")
        if (covered := sum(each.seconds for each in points) / run_seconds) < 0.9:
            self.cautions.append(f"The allocations that were used cover {covered:.0%} of the run.")
        way_bytes = self.platform.limits().way_bytes
        return [points[0], *(without_leftovers(each, way_bytes) for each in points[1:])]

    def _is_trial(self) -> bool:
        policy = self._document.tree.get("policy")
        return isinstance(policy, dict) and policy.get("name") == "trial"

    def _as_declared(self, intervals: pl.DataFrame) -> pl.DataFrame:
        """A dry run records the masks that it would have set, which never held."""
        self.cautions.append(
            "A dry run sets no mask, so its first ones are taken for those that the machine had."
        )
        settings = pl.col("mask", "bandwidth_percent", "ddio_mask", "cpus")
        return intervals.with_columns(settings.first().over("tenant"))

    @staticmethod
    def _is_dry(folder: Path) -> bool:
        file = folder / "summary.json"
        try:
            summary: dict[str, Any] = json.loads(file.read_bytes()) if file.exists() else {}
        except ValueError as error:
            raise InputError(f"{file} cannot be read: {error}") from None
        return bool(summary.get("host", {}).get("dry_run"))

    def _known(self, given: Mapping[str, Known]) -> dict[str, Known]:
        for name in given.keys() - self.main.tenants.keys():
            raise InputError(
                f"--known: there is no tenant {name}; {suggest(name, self.main.tenants)}"
            )
        return {
            name: given.get(name)
            or self._document.parse(
                Known, self._declared[name].get("known") or {}, ("tenants", name, "known")
            )
            for name in self.main.tenants
            if name not in self.kept
        }

    def _has_device(self, name: str) -> bool:
        if name in self.kept or (known := self.known[name]).requests_per_second:
            return False
        writes = self.main.sockets[self.main.tenants[name].socket].writes
        does_io = self.does_io(name) or known.has_packets
        return bool(known.packets_per_second) or (does_io and writes > LEAST_WRITES)

    def _doubts(self) -> Iterator[str]:
        main = self.main
        for socket, traffic in main.sockets.items():
            takers = [n for n in (*self.devices, *self.kept) if main.tenants[n].socket == socket]
            if traffic.writes > LEAST_WRITES and not takers:
                yield (
                    f"Devices write {traffic.writes * LINE_BYTES / 1e9:.2f} GB/s on socket "
                    f"{socket}, which is left out; mark its tenant with `io: true`."
                )
        if left := {n: n for p in self.points for n, c in p.tenants.items() if not c.is_settled}:
            yield (
                f"An earlier mask's lines were still cached, so some counts of {', '.join(left)} "
                "are left out."
            )
        for name in filter(self._lacks_latency, self.services):
            target = (
                ", so its target is left out" if self._declared[name].get("target_latency") else ""
            )
            yield f"{name}'s latency is only a guess{target}; give its `known` p99."
        for name in self.programs:
            if name in main.phased:
                yield f"{name} has phases, and its stand-in is their mean."
            if self._declared[name].get("target_latency"):
                yield f"{name}'s latency target is left out; give its `known` requests."


def _is_complete(point: Point, keep: Collection[str]) -> bool:
    fitted = (each for name, each in point.tenants.items() if name not in keep)
    has_counts = not any(isnan(each.misses + each.instructions) for each in fitted)
    return has_counts and all(name in point.tenants for name in keep)
