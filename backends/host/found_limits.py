"""The masks and throttles that a machine held before waylab changed anything."""

from collections import Counter
from typing import Any, NamedTuple

from ...models import Limits, Tenant, WayMask
from ...models.limits import BANDWIDTH_STEP_BYTES_PER_SECOND
from ..plan.timeline import TenantPlan
from .capabilities import Survey
from .linux.resctrl import ROOT

# By resctrl's unit: its size in bytes a second, and the least value that means no limit.
_RATE_UNITS = {"1/8 GB/s": (BANDWIDTH_STEP_BYTES_PER_SECOND, 2048), "MiB/s": (2**20, 2**32 - 1)}
_WHOLE_THREAD = 10**6
_MOST_OF_A_THREAD = 0.75 * _WHOLE_THREAD


class HeldLimits(NamedTuple):
    mask: WayMask
    bandwidth_percent: int = 100
    most_bytes_per_second: float | None = None

    @property
    def is_throttled(self) -> bool:
        return self.bandwidth_percent < 100 or bool(self.most_bytes_per_second)

    def __str__(self) -> str:
        rate, percent = self.most_bytes_per_second, self.bandwidth_percent
        throttle = f"{rate / 1e9:g} GB/s" if rate else f"{percent}%" if percent < 100 else ""
        return f"mask {self.mask}" + (f" and a bandwidth of {throttle}" if throttle else "")


Threads = Counter[HeldLimits]
"""A tenant's threads by their limits, in millionths."""


class FoundGroups:
    def __init__(self, survey: Survey) -> None:
        resctrl, self._features = survey.resctrl, survey.features
        groups = (ROOT, *survey.others) if resctrl.folder else ()
        with resctrl.locked(exclusive=False):
            self._schemata = {group: resctrl.schemata_if_there(group) for group in groups}
            self.by_cpu = {cpu: group for group in groups for cpu in resctrl.cpus(group)}
        self.cache_ids = {cpu: d.cache_id for d in survey.topology.domains for cpu in d.cpus}

    def held(self, group: str, cpu: int) -> HeldLimits:
        """A thread that is in no control group follows the group of its CPU. The mask is the
        data's under CDP, and empty without CAT."""
        control_group = f"/{group}".partition("/mon_groups/")[0].lstrip("/")
        schemata = self._schemata.get(control_group or self.by_cpu.get(cpu, ROOT), {})
        features, cache_id = self._features, self.cache_ids[cpu]
        masks = schemata.get(features.mask_resources[-1], {}) if features.mask_resources else {}
        mask = WayMask(masks.get(cache_id, 0))
        if (bandwidth := schemata.get("MB", {}).get(cache_id)) is None:
            return HeldLimits(mask)
        if features.takes_percent:
            return HeldLimits(mask, bandwidth)
        unit, unlimited = _RATE_UNITS[str(features.bandwidth_unit)]
        return HeldLimits(mask, 100, bandwidth * unit if bandwidth < unlimited else None)


class FoundLimits:
    def __init__(self, survey: Survey, limits: Limits) -> None:
        self._groups, self._limits = FoundGroups(survey), limits

    def of_thread(self, plan: TenantPlan, group: str, affinity: set[int]) -> Threads:
        """It counts in equal parts on those of its tenant's CPUs that it may run on, unless most of
        them agree."""
        cpus = (affinity & self._cpus_of(plan) or affinity) & self._groups.cache_ids.keys()
        threads: Threads = Counter()
        for cpu in cpus:
            held = self._groups.held(group, cpu)
            held = held._replace(mask=held.mask or self._limits.all_ways)
            threads[held] += _WHOLE_THREAD // len(cpus)
        usual = [held for held, count in threads.items() if count >= _MOST_OF_A_THREAD]
        return Counter(dict.fromkeys(usual, _WHOLE_THREAD)) or threads

    def of_root(self, plan: TenantPlan) -> Threads:
        cpus = {
            cpu
            for cpu in self._groups.cache_ids
            if plan.lists_cpus or not self._groups.by_cpu.get(cpu)
        }
        return self.of_thread(plan, ROOT, cpus)

    def is_undeclared(self, held: HeldLimits, tenant: Tenant) -> bool:
        """Whether it is tighter than what the tenant declares."""
        return (
            held.mask.ways < (tenant.initial_mask or self._limits.all_ways).ways
            or held.bandwidth_percent < tenant.initial_bandwidth_percent
            or bool(held.most_bytes_per_second and not tenant.initial_most_bytes_per_second)
        )

    def _cpus_of(self, plan: TenantPlan) -> set[int]:
        return {*(plan.tenant.cpus if plan.lists_cpus else self._limits.cpus(plan.tenant.socket))}


def as_results(threads: Threads) -> list[dict[str, Any]]:
    """The commonest first, each with its share of a tenant's threads."""
    return [
        held._asdict() | {"mask": str(held.mask), "share": round(count / threads.total(), 3)}
        for held, count in threads.most_common()
    ]
