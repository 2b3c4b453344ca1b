"""The figures that two results are compared by, and how far apart each may be."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import polars as pl

from ...models import InputError
from ...models.errors import suggest
from ...models.parsing.units import MIB
from ...runs import figures
from ...studies.results import metrics
from ...studies.results.metrics import Metric, parse_number

_ELAPSED = pl.col("elapsed_seconds")
_DECISIONS, _RANKING = "decisions", "ranking"


@dataclass(frozen=True, eq=False)
class Gauge:
    metric: Metric
    tolerance: float = 0.15
    in_points: bool = False  # it is a share, so its error is a difference and not a ratio
    least_scale: float = 0  # an error is a share of at least this much: near 0, a ratio is noise
    value: pl.Expr | None = None  # in a tidy table, unless that is the metric's own column
    over_time: tuple[pl.Expr, pl.Expr] | None = None  # an interval's part, and its whole
    stands_in_for: Metric | None = None  # it is left out where both sides have that one
    ranks: bool = True

    @property
    def name(self) -> str:
        return self.metric.name

    def scale(self, reference: float) -> float:
        """What an error is a share of."""
        return 1 if self.in_points else max(abs(reference), self.least_scale, 1e-30)

    def error_text(self, error: float, sign: str = "") -> str:
        return f"{round(error * 100, 1) + 0:{sign}.1f}{' points' if self.in_points else '%'}"


def _level(column: str) -> tuple[pl.Expr, pl.Expr]:
    return pl.col(column) * _ELAPSED, _ELAPSED


def _rate(column: str) -> tuple[pl.Expr, pl.Expr]:
    return pl.col(column), _ELAPSED


_DDIO_MISSES = pl.col("ddio_write_misses")
GAUGES = (
    Gauge(metrics.IPC, over_time=_level("ipc")),
    Gauge(metrics.RATE, over_time=_rate("operations")),
    Gauge(
        replace(metrics.TAIL, name="latency", key="mean_latency_seconds", label="mean latency"),
        stands_in_for=metrics.RATE,
    ),
    Gauge(metrics.SLOWDOWN),
    Gauge(metrics.MISSES, 0.03, True, over_time=(pl.col("llc_misses"), pl.col("llc_references"))),
    Gauge(
        Metric("miss-rate", "", "LLC misses a second", figures.count, "~s", per_tenant=True),
        least_scale=1e6,
        value=pl.col("llc_misses") / pl.col("measured_seconds"),
        over_time=_rate("llc_misses"),
        stands_in_for=metrics.MISSES,
    ),
    Gauge(
        Metric(
            *("occupancy", "llc_occupancy_bytes", "LLC held"),
            *(lambda size: f"{size / MIB:.1f} MiB", "~s", "bytes"),
            per_tenant=True,
        ),
        least_scale=4 * MIB,
        over_time=_level("llc_occupancy_bytes"),
        ranks=False,
    ),
    Gauge(
        replace(metrics.MEMORY, name="own-memory", label="own traffic", per_tenant=True),
        least_scale=5e8,
        value=pl.col("tenant_memory_bytes_per_second"),
        over_time=_rate("memory_bytes"),
    ),
    Gauge(metrics.LATENCIES[50]),
    Gauge(metrics.TAIL, over_time=_level("p99_latency_seconds")),
    Gauge(metrics.ON_TARGET, 0.05, True),
    Gauge(
        replace(metrics.DROPS, form=figures.percent, axis_format="~%"),
        0.01,
        True,
        value=pl.col("drops") / pl.col("offered"),
        over_time=(pl.col("drops"), pl.col("offered")),
    ),
    Gauge(metrics.THROUGHPUT),
    Gauge(metrics.UNFAIRNESS),
    Gauge(metrics.JOBS_IPCE, 0.05, True),
    Gauge(metrics.PRIORITY_IPCE, 0.05, True),
    Gauge(metrics.JOBS_ON_TARGET, 0.05, True),
    Gauge(metrics.MEMORY, least_scale=5e8, over_time=_rate("socket_memory_bytes")),
    Gauge(
        metrics.DDIO_MISSES,
        0.05,
        True,
        over_time=(_DDIO_MISSES, _DDIO_MISSES + pl.col("ddio_write_hits")),
    ),
)
BY_NAME = {gauge.name: gauge for gauge in GAUGES}


@dataclass(frozen=True)
class Criteria:
    gauges: tuple[Gauge, ...] = GAUGES
    decisions: float | None = 0.1  # the share of the time in which allocations may differ
    ranking: float | None = 0  # the share of pairs that may be in the opposite order

    @classmethod
    def parse(cls, tolerances: Iterable[str] = (), ignored: Iterable[str] = ()) -> "Criteria":
        """A tolerance is `ipc=10%`, or `10%` for every figure whose error is a ratio."""
        allowed: dict[str, float | None] = {gauge.name: gauge.tolerance for gauge in GAUGES}
        allowed |= {_DECISIONS: cls.decisions, _RANKING: cls.ranking}

        def known(name: str) -> str:
            if (name := name.strip().lower()) not in allowed:
                raise InputError(f"there is no figure {name}; {suggest(name, allowed)}")
            return name

        for written in sorted(tolerances, key=lambda each: "=" in each):
            name, _, text = written.rpartition("=")
            if (share := parse_number(text)) >= 1 and "%" not in text:
                raise InputError(f"tolerance {written} is ambiguous; write {written}% if so meant")
            names = [known(name)] if name else [g.name for g in GAUGES if not g.in_points]
            allowed |= dict.fromkeys(names, share)
        allowed |= dict.fromkeys(map(known, ",".join(ignored).replace(",", " ").split()))
        gauges = (replace(g, tolerance=t) for g in GAUGES if (t := allowed[g.name]) is not None)
        return cls(tuple(gauges), allowed[_DECISIONS], allowed[_RANKING])
