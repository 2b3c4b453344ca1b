"""Judging tenants that ran together by how each runs alone."""

from collections.abc import Mapping
from dataclasses import replace
from math import inf, isfinite
from statistics import fmean

from ...backends.plan.preflight import adopts
from ...models.counters import ratio
from ...models.parsing.units import NS_PER_SECOND
from ...runs.progress import seconds_between
from ...runs.summary_types import Summary, TenantSummary
from ...scenarios import Scenario
from ...scenarios.compile.timeline import ends_by_itself
from .result_cache import SUPPORTING
from .tasks import Method, Outcome, Task

_SOLO_SAMPLES, _LEAST_SAMPLE_NS = 100, 100_000


def solo_tasks(
    scenario: Scenario, method: Method, together: Summary | None = None
) -> dict[str, Task]:
    """Without a duration, a tenant that never ends runs as long as the run `together`."""
    timeline = scenario.timeline
    if method.backend != "sim" and adopts(timeline):  # such a tenant would still be running
        return {}
    together_seconds = together["simulated_seconds"] if together else 0
    tasks = {}
    for name in timeline.tenants:
        duration_ns = timeline.duration_ns
        if duration_ns is None and not any(map(ends_by_itself, timeline.alone(name).plans)):
            duration_ns = round(together_seconds * NS_PER_SECOND)
        solo = _finely_sampled(_without_masks(scenario.alone(name, duration_ns)))
        tasks[name] = method.task(f"{name} alone", solo, SUPPORTING).with_seed(timeline.seed)
    return tasks


def _without_masks(solo: Scenario) -> Scenario:
    """A solo run ignores them, so scenarios that differ only in them can share it."""
    cleared = dict.fromkeys(("ways", "mask", "bandwidth"))
    tenants = {k: each.model_copy(update=cleared) for k, each in solo.settings.tenants.items()}
    return replace(solo, settings=solo.settings.model_copy(update={"tenants": tenants}))


def _finely_sampled(solo: Scenario) -> Scenario:
    """A recording's time for a stretch of its work is read off between its samples."""
    timeline = solo.timeline
    if not (timeline.recordings and timeline.duration_ns):
        return solo
    fine_ns = max(timeline.duration_ns // _SOLO_SAMPLES, _LEAST_SAMPLE_NS)
    sample_ns = min(fine_ns, timeline.sample_ns or NS_PER_SECOND)
    return replace(solo, timeline=replace(timeline, sample_ns=sample_ns))


def judged_by(run: Summary, solos: Mapping[str, Task], outcomes: Mapping[str, Outcome]) -> Outcome:
    alone = {}
    for name, task in solos.items():
        if isinstance(outcome := outcomes[task.key], Exception):
            return type(outcome)(f"{task.label}: {outcome}")
        alone[name] = outcome
    return judged(run, alone)


def judged(run: Summary, alone: Mapping[str, Summary | None]) -> Summary:
    """The summary with the slowdown of each tenant in `alone`, and what follows from those."""
    slowdowns = {
        name: _slowdown_in(run, solo, name) if solo else None for name, solo in alone.items()
    }
    result = with_slowdowns(run, slowdowns)
    result.pop("progress", None)
    if periods := run.get("periods"):
        solos = {name: solo.get("periods", {}) for name, solo in alone.items() if solo}
        result["periods"] = {
            key: judged(period, {name: each.get(key) for name, each in solos.items()})
            for key, period in periods.items()
        }
    return result


def _slowdown_in(run: Summary, solo: Summary, name: str) -> float | None:
    """A slowed recording is at an earlier part of itself, so it is judged over the same work."""
    tenant, alone = run["tenants"][name], solo["tenants"][name]
    curve, curve_alone = (each.get("progress", {}).get(name) for each in (run, solo))
    if not (curve and curve_alone and (rate := tenant["operations_per_second"])):
        return slowdown(tenant, alone)
    seconds, last = tenant["active_seconds"], curve[-1][1]
    rate_alone = alone["operations_per_second"] or ratio(curve_alone[-1][1], curve_alone[-1][0])
    seconds_alone = seconds_between(curve_alone, last - rate * seconds, last, rate_alone)
    return seconds / seconds_alone if seconds_alone > 0 else None


def slowdown(tenant: TenantSummary, alone: TenantSummary) -> float | None:
    """The rate of a tenant with a queue or a `demand` is set by its load, so it is judged by the
    busy time that an operation takes, divided by the share that it did not drop. Others are judged
    by rate, and so is one that falls further behind its `demand` than that."""
    rate, rate_alone = tenant["operations_per_second"], alone["operations_per_second"]
    if rate is None or not rate_alone:
        return None
    if not rate:
        return inf
    if tenant.get("busy_seconds") and alone.get("busy_seconds") and _follows_load(alone):
        by_cost = _cost_seconds(tenant) / _cost_seconds(alone)
        return by_cost if alone.get("offered") else max(by_cost, float(rate_alone / rate))
    return float(rate_alone / rate)


def _follows_load(alone: TenantSummary) -> bool:
    all_seconds = alone["active_seconds"] * (alone.get("declared_cpus") or 0)
    return bool(alone.get("offered")) or alone["busy_seconds"] < 0.99 * all_seconds


def _cost_seconds(tenant: TenantSummary) -> float:
    operations = tenant["operations_per_second"] * tenant["active_seconds"]
    return float(
        tenant["busy_seconds"] / operations * (1 + (tenant.get("drops") or 0) / operations)
    )


def with_slowdowns(run: Summary, slowdowns: Mapping[str, float | None]) -> Summary:
    """A tenant that did nothing has an infinite slowdown, which JSON cannot hold: it gets None."""
    known = [each for each in slowdowns.values() if each is not None]
    finite = [each for each in known if isfinite(each)]
    all_known, all_finite = (0 < len(some) == len(slowdowns) for some in (known, finite))
    tenants = {
        name: tenant | {"slowdown": slowdowns[name] if slowdowns.get(name) in finite else None}
        for name, tenant in run["tenants"].items()
    }
    return run | {
        "tenants": tenants,
        "system_throughput": sum(1 / each for each in known) if all_known else None,
        "mean_slowdown": fmean(finite) if all_finite else None,
        "unfairness": max(finite) / min(finite) if all_finite else None,
    }
