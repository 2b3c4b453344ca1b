"""How well the tenants fare, from what a real machine can count."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import isfinite, log, log1p, nan, sqrt
from statistics import fmean, median, variance
from typing import Self

from ...models import Observation
from ...models.counters import ratio
from ...models.observation import SeenTenant

_TARGET_MARGIN = 0.95  # aiming below a target keeps most intervals under it
_NOTABLE_DROP_SHARE = 1e-4


@dataclass(frozen=True)
class Reading:
    """Means over some intervals. A tenant whose counters were missing has no speed."""

    speeds: Mapping[str, float]  # in units of each tenant's own
    errors: Mapping[str, float]  # the standard error of each, as a share
    distress: float  # 0 if critical tenants hold their targets and drop nothing
    distress_error: float

    @classmethod
    def of(cls, intervals: Sequence[Observation]) -> Self:
        speeds, errors = {}, {}
        for name in intervals[-1].tenants:
            own = [seen.tenants[name] for seen in intervals]
            if len(known := [speed for speed in map(_speed, own) if speed > 0]) > 1:
                speeds[name] = fmean(known)
                errors[name] = sqrt(variance(known) / len(known)) / speeds[name]
        each = [distress_in(seen) for seen in intervals]
        # One long pause spoils one interval's tail, whatever the allocation.
        return cls(speeds, errors, median(each), sqrt(variance(each) / len(each)))

    def changes_from(self, before: "Reading") -> dict[str, tuple[float, float]]:
        """For each tenant, the share by which it is faster, and the standard error of that."""
        return {
            name: (
                speed / before.speeds[name] - 1,
                sqrt(self.errors[name] ** 2 + before.errors[name] ** 2),
            )
            for name, speed in self.speeds.items()
            if name in before.speeds
        }


def distress_in(seen: Observation) -> float:
    return sum(_distress(tenant) for tenant in seen.tenants.values() if tenant.critical)


def _speed(tenant: SeenTenant) -> float:
    """A poller's IPC says little, so whoever reports latencies is judged by their median."""
    return ratio(1, tenant.latencies.percentile(50)) if tenant.latencies.buckets else tenant.ipc


def _distress(tenant: SeenTenant) -> float:
    drop_share = ratio(tenant.drops, tenant.offered)
    tail_seconds = tenant.latencies.percentile(tenant.target_percentile)
    lateness = tail_seconds / (_TARGET_MARGIN * (tenant.target_latency_seconds or nan))
    parts = log1p(drop_share / _NOTABLE_DROP_SHARE), log(lateness) if lateness > 1 else 0
    return sum(filter(isfinite, parts))
