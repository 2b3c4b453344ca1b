"""Adding samples up to `summary.json`."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from math import isfinite, nan
from operator import attrgetter

from ..models import Allocation, Latencies, WayMask
from ..models.counters import PERCENTILES, ratio
from ..models.parsing.units import NS_PER_SECOND
from ..models.period import Stretch
from ..models.sample import Sample, Work
from .job_totals import JobTotals
from .progress import Progress, Span, extend
from .summary_types import Record, Summary, named
from .usage import Usage

FORMAT = 1

_DDIO_COUNTS = "write_hits", "write_misses", "read_hits", "read_misses"


def measured(value: float) -> float | None:
    return value if isfinite(value) else None


def figure_of(summary: Summary, tenant: str, key: str) -> float:
    """NaN if it was not measured."""
    value = named(summary["tenants"][tenant], key)
    return nan if value is None else float(value)


def _all_measured(figures: Mapping[str, float]) -> Record:
    return {name: measured(value) for name, value in figures.items()}


def _whole(value: float) -> int | None:
    return round(value) if isfinite(value) else None


class _Totals:
    """Sums of counts. Where some samples were missing, the others stand in for their time."""

    def __init__(self) -> None:
        self.elapsed_ns = 0
        self._sums: defaultdict[str, float] = defaultdict(float)
        self._measured_ns: Counter[str] = Counter()

    def add(self, elapsed_ns: int, *parts: object) -> None:
        self.elapsed_ns += elapsed_ns
        for part in parts:
            for name, count in vars(part).items():
                if isinstance(count, (float, int)) and isfinite(count):
                    self._sums[name] += count
                    self._measured_ns[name] += elapsed_ns

    def __getitem__(self, name: str) -> float:
        return self._sums[name] * ratio(self.elapsed_ns, self._measured_ns[name])

    def per_second(self, name: str) -> float:
        return ratio(self[name] * NS_PER_SECOND, self.elapsed_ns)


class _TenantTotals(_Totals):
    def __init__(self) -> None:
        super().__init__()
        self.latencies = Latencies()
        self.unqueued_ns = 0  # in which its workload was of a kind that has no queue
        self.evicted_by: defaultdict[str, float] = defaultdict(float)
        self.final: Record = dict.fromkeys(
            ("socket", "mask", "ways", "bandwidth_percent", "llc_occupancy_bytes")
        )

    def summary(self) -> Record:
        counts = "accesses", "instructions", "cycles", "tlb_misses", "llc_references", "llc_misses"
        rates = {
            "ipc": ratio(self["instructions"], self["cycles"]),
            "ipce": 1 - ratio(self["stall_cycles"], self["cycles"]),
            "llc_miss_ratio": ratio(self["llc_misses"], self["llc_references"]),
            "memory_bytes_per_second": self.per_second("memory_bytes"),
            "active_seconds": self["active_seconds"],
            "busy_seconds": self["busy_seconds"],
            "operations_per_second": ratio(self["operations"], self["active_seconds"]),
            "mean_latency_seconds": ratio(self["operation_seconds"], self["operations"]),
        }
        if self.latencies.buckets:
            for name, percent in PERCENTILES.items():
                rates[f"{name}_latency_seconds"] = self.latencies.percentile(percent)
        queued = ("offered", "drops") if isfinite(self["drops"]) else ()
        queued_share = 1 - ratio(self.unqueued_ns, self.elapsed_ns)
        return {
            **self.final,
            **{name: _whole(self[name]) for name in counts},
            **{name: _whole(self[name] * queued_share) for name in queued},
            **{name: measured(rate) for name, rate in rates.items()},
            "llc_lines_evicted_by": {name: round(n) for name, n in sorted(self.evicted_by.items())},
        }


class Summarizer:
    """Counts cover the time after warm-up; masks and occupancy are the last ones seen."""

    def __init__(
        self,
        tenants: Iterable[str],
        sockets: int,
        usage: Usage | None = None,
        recordings: Mapping[str, Sequence[int]] | None = None,
        stretches: Sequence[Stretch] = (),
    ) -> None:
        self._usage, self._progress = usage, Progress(recordings or {})
        self._spans: defaultdict[str, list[Span]] = defaultdict(list)
        self._stretches, tenants = stretches, tuple(tenants)
        self._periods: defaultdict[int, Summarizer] = defaultdict(
            lambda: Summarizer(tenants, sockets, usage and usage.afresh())
        )
        self._tenants = {name: _TenantTotals() for name in tenants}
        self._sockets = [_Totals() for _ in range(sockets)]
        self._ddio_masks: list[WayMask | None] = [None] * sockets
        self._simulated_ns = [0.0] * sockets
        self._elapsed_ns = 0
        self.reallocations = 0
        self.jobs = JobTotals()

    def add(self, sample: Sample, allocation: Allocation, warming_up: bool) -> None:
        begun = bisect_right(self._stretches, self._elapsed_ns, key=attrgetter("start_ns"))
        counting = [] if warming_up else [self]
        if begun and (period := self._stretches[begun - 1].period) is not None:
            self._periods[period].add(self._without_jobs(sample), allocation, warming_up)
            counting.append(self._periods[period])
        for name, span in self._progress.add(sample, self._elapsed_ns):
            for each in counting:
                extend(each._spans[name], span)
        self._elapsed_ns += sample.elapsed_ns
        self._ddio_masks = [socket.ddio for socket in allocation.sockets]
        for socket, share in enumerate(sample.simulated_shares):
            self._simulated_ns[socket] += share * sample.elapsed_ns
        for name, counters in sample.tenants.items():
            if name in self.jobs:
                continue
            totals, group = self._tenants[name], allocation.group_of(name)
            totals.final = {
                "socket": allocation.socket_of(name),
                "mask": str(group.mask),
                "ways": group.mask.ways,
                "bandwidth_percent": group.bandwidth_percent,
                "llc_occupancy_bytes": _whole(counters.llc_occupancy_bytes),
            }
            if not warming_up:
                work = sample.work.get(name, Work())
                totals.add(sample.elapsed_ns, counters, work)
                if isfinite(work.accesses) and not isfinite(counters.drops):
                    totals.unqueued_ns += sample.elapsed_ns
                totals.latencies += counters.latencies
                for evictor, lines in work.evicted_by.items():
                    totals.evicted_by[evictor] += lines
        if not warming_up:
            self.jobs.add(sample, allocation)
            if self._usage:
                self._usage.add(sample, allocation)
            for socket_totals, counted in zip(self._sockets, sample.sockets, strict=True):
                socket_totals.add(sample.elapsed_ns, counted, counted.ddio)

    def end_window(self) -> None:
        """Of those in which latency targets are judged."""
        if self._usage:
            self._usage.end_window()
        for period in self._periods.values():
            period.end_window()

    def warnings(self) -> Iterator[str]:
        if starved := ", ".join(self._usage.starved() if self._usage else ()):
            yield f"the policy kept {starved} paused for all of the time measured"

    def simulated_shares(self) -> list[float | None]:
        return [measured(ratio(time_ns, self._elapsed_ns)) for time_ns in self._simulated_ns]

    def summary(self) -> Record:
        sockets, usage = dict(enumerate(self._sockets)), self._usage
        spans = {name: list(map(list, each)) for name, each in self._spans.items()}
        periods = {str(number): each.summary() for number, each in self._periods.items()}
        return {
            "simulated_seconds": self._elapsed_ns / NS_PER_SECOND,
            "measured_seconds": self._sockets[0].elapsed_ns / NS_PER_SECOND,
            "reallocations": self.reallocations,
            **self._traffic(sockets),
            **_all_measured(usage.of_machine() if usage else {}),
            "tenants": {
                name: totals.summary()
                | _all_measured(usage.of_tenant(name, totals.latencies) if usage else {})
                for name, totals in self._tenants.items()
            },
            "sockets": [self._traffic({index: totals}) for index, totals in sockets.items()],
            **self.jobs.summary(),
            **self._progress.summary(),
            **({"work_spans": spans} if spans else {}),
            **({"periods": periods} if periods else {}),
        }

    def _without_jobs(self, sample: Sample) -> Sample:
        return replace(
            sample, tenants={k: v for k, v in sample.tenants.items() if k not in self.jobs}
        )

    def _traffic(self, sockets: Mapping[int, _Totals]) -> Record:
        masks = {self._ddio_masks[index] for index in sockets}
        mask = masks.pop() if len(masks) == 1 else None
        counts = {name: sum(each[name] for each in sockets.values()) for name in _DDIO_COUNTS}
        writes = counts["write_hits"] + counts["write_misses"]
        memory = sum(each.per_second("memory_bytes") for each in sockets.values())
        return {
            "memory_bytes_per_second": measured(memory),
            "ddio": {
                "ways": mask.ways if mask else None,
                "mask": str(mask) if mask else None,
                **{name: _whole(count) for name, count in counts.items()},
                "write_miss_ratio": measured(ratio(counts["write_misses"], writes)),
            },
        }
