"""The figures of a summary that studies rank by and reports show."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from math import inf
from typing import Any

from ...models import Duration, InputError
from ...models.counters import PERCENTILES
from ...models.parsing.units import parse_bytes_per_second
from ...runs import figures
from ...runs.summary_types import Summary, TenantSummary


def parse_number(text: str) -> float:
    if not (match := re.fullmatch(r"(\d+\.?\d*(?:e-?\d\d?)?|\.\d+) ?([%kMG]?)", text.strip())):
        raise InputError(f"expected a number such as 1.2, 5% or 3M, not {text}")
    return float(Decimal(match[1]).scaleb({"": 0, "%": -2, "k": 3, "M": 6, "G": 9}[match[2]]))


@dataclass(frozen=True)
class Metric:
    name: str  # as a goal or a limit is written
    key: str  # dotted, in a summary or in a tenant's part of it
    label: str
    form: figures.Format = figures.two_places
    axis_format: str = "~r"  # as d3-format writes it
    unit: str = ""  # of the value, if `form` scales it
    per_tenant: bool = False
    higher_is_better: bool = False
    parse: Callable[[str], float] = parse_number
    most: float = inf  # that it can be

    @property
    def column(self) -> str:
        """In a tidy table."""
        return self.key.replace(".", "_")

    @property
    def is_latency(self) -> bool:
        return self.key.endswith("_latency_seconds")

    @property
    def axis_title(self) -> str:
        return f"{self.label}, {self.unit}" if self.unit else self.label

    def label_for(self, tenant: str | None) -> str:
        return f"{self.label} of {tenant}" if self.per_tenant and tenant else self.label

    def of(self, summary: Summary, tenant: str | None = None) -> float | None:
        part: Any = summary["tenants"].get(tenant or "") if self.per_tenant else summary
        for key in self.key.split("."):
            part = (part or {}).get(key)
        return None if part is None else float(part)

    def cost(self, value: float) -> float:
        """Lower is better."""
        return -value if self.higher_is_better else value


def latency_at(percentile: float) -> Metric:
    name, key = figures.latency_name_and_key(percentile)
    return Metric(
        *(name, key, f"{name} latency", figures.seconds, "~s", "s"),
        per_tenant=True,
        parse=_parse_seconds,
    )


def _parse_seconds(text: str) -> float:
    return Duration(text).seconds


_share = partial(Metric, form=figures.percent, axis_format="~%", most=1)
_count = partial(Metric, form=figures.count, axis_format="~s")
_efficiency = partial(_share, higher_is_better=True)

THROUGHPUT = Metric("throughput", "system_throughput", "system throughput", higher_is_better=True)
UNFAIRNESS = Metric("unfairness", "unfairness", "unfairness")
MEAN_SLOWDOWN = Metric("mean-slowdown", "mean_slowdown", "mean slowdown")
SLOWDOWN = Metric("slowdown", "slowdown", "slowdown", per_tenant=True)
IPC = Metric("ipc", "ipc", "IPC", per_tenant=True, higher_is_better=True)
RATE = _count(
    "rate", "operations_per_second", "operations a second", per_tenant=True, higher_is_better=True
)
MISSES = _share("misses", "llc_miss_ratio", "LLC misses", per_tenant=True)
OCCUPANCY = _count("occupancy", "llc_occupancy_bytes", "LLC occupancy", unit="B", per_tenant=True)
LATENCIES = {percent: latency_at(percent) for percent in PERCENTILES.values()}
TAIL = LATENCIES[99]
ON_TARGET = _efficiency("on-target", "time_on_target", "time on target", per_tenant=True)
DROPS = _count("drops", "drops", "drops", per_tenant=True)
DDIO_MISSES = _share("ddio-misses", "ddio.write_miss_ratio", "DDIO write misses")
MEMORY = Metric(
    *("memory", "memory_bytes_per_second", "memory traffic"),
    *(lambda rate: f"{figures.gigabytes(rate)} GB/s", "~s", "B/s"),
    parse=parse_bytes_per_second,
)
JOBS_IPCE = _efficiency("jobs-ipce", "jobs.ipce", "IPCE of all jobs")
PRIORITY_IPCE = _efficiency("priority-ipce", "jobs.priority_ipce", "IPCE of priority jobs")
BATCH_IPCE = _efficiency("batch-ipce", "jobs.batch_ipce", "IPCE of batch jobs")
JOBS_ON_TARGET = _efficiency("jobs-on-target", "jobs.time_on_target", "jobs' time on target")
EMU = _efficiency("emu", "emu", "EMU", most=inf)
CPU_USE = _efficiency("cpu-use", "cpu_utilization", "CPU use")
LEAKS = _count("leaks", "leaked_lines", "leaked lines")
REALLOCATIONS = _count("reallocations", "reallocations", "changes after warm-up")


def tail_of(tenant: TenantSummary) -> Metric:
    return latency_at(figures.tail_percentile(tenant))


RANKED_BY = (
    *(THROUGHPUT, UNFAIRNESS, MEAN_SLOWDOWN, MEMORY, DDIO_MISSES),
    *(SLOWDOWN, IPC, RATE, MISSES, *LATENCIES.values(), ON_TARGET, DROPS),
)
