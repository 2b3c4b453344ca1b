"""Judging tenants that ran together by how each runs alone."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from math import inf, isfinite
from statistics import fmean

from ...backends.plan.preflight import adopts
from ...models.parsing.units import NS_PER_SECOND
from ...runs.progress import seconds_for
from ...runs.summary_types import Summary, TenantSummary
from ...scenarios import Scenario
from ...scenarios.compile.timeline import ends_by_itself
from .result_cache import SUPPORTING
from .tasks import Method, Outcome, Task

_SOLO_SAMPLES, _LEAST_SAMPLE_NS = 100, 100_000
_SAMPLES_PER_AGE, _LONGEST_PLAY_NS = 20, 100 * NS_PER_SECOND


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
    if not (recordings := timeline.recordings):
        return solo
    fine_ns = max((timeline.duration_ns or _LONGEST_PLAY_NS) // _SOLO_SAMPLES, _LEAST_SAMPLE_NS)
    if timeline.duration_ns:
        timeline = replace(timeline, sample_ns=min(fine_ns, timeline.sample_ns or NS_PER_SECOND))
    if any(map(ends_by_itself, timeline.plans)):  # perhaps within the first few of those
        ages_ns = list(_growing_ages_ns(longest_step_ns=fine_ns))
        times_ns = {at + age for each in recordings.values() for at in each for age in ages_ns}
        timeline = replace(timeline, more_samples_ns=tuple(sorted(times_ns)))
    return replace(solo, timeline=timeline)


def _growing_ages_ns(longest_step_ns: int) -> Iterator[int]:
    age_ns = 0
    while (step_ns := max(age_ns // _SAMPLES_PER_AGE, _LEAST_SAMPLE_NS)) < longest_step_ns:
        yield (age_ns := age_ns + step_ns)


def judged_by(run: Summary, solos: Mapping[str, Task], outcomes: Mapping[str, Outcome]) -> Outcome:
    alone = {}
    for name, task in solos.items():
        if isinstance(outcome := outcomes[task.key], Exception):
            return type(outcome)(f"{task.label}: {outcome}")
        alone[name] = outcome
    return judged(run, alone)


def judged(run: Summary, alone: Mapping[str, Summary | None]) -> Summary:
    """The summary with the slowdown of each tenant in `alone`, and what follows from those.

    A tenant that is gone before the measured time when it is alone is in none of the sums, or a
    policy would add a term to its throughput by slowing it.
    """
    gone = {name for name, solo in alone.items() if solo and not _works(solo["tenants"][name])}
    result = _judged_part(run, alone, alone, left_out=gone)
    if periods := run.get("periods"):
        solos = {name: solo.get("periods", {}) for name, solo in alone.items() if solo}
        result["periods"] = {
            key: _judged_part(period, {name: each.get(key) for name, each in solos.items()}, alone)
            for key, period in periods.items()
        }
    return result


def _works(tenant: TenantSummary) -> bool:
    return bool(tenant.get("instructions") or tenant["operations_per_second"])


def _judged_part(
    part: Summary,
    alone: Mapping[str, Summary | None],
    whole_alone: Mapping[str, Summary | None],
    left_out: Collection[str] = (),
) -> Summary:
    """A slowed recording is at an earlier part of itself, so it is judged over the same work."""

    def slowdown_of(name: str) -> float | None:
        if not ((solo := alone[name]) and (whole := whole_alone[name])):
            return None
        tenant, curves = part["tenants"][name], whole.get("progress", {}).get(name)
        if not (curves and (spans := part.get("work_spans", {}).get(name))):
            return slowdown(tenant, solo["tenants"][name])
        seconds = seconds_for(spans, curves, whole["tenants"][name]["operations_per_second"])
        return tenant["active_seconds"] / seconds if seconds > 0 else None

    result = with_slowdowns(part, {name: slowdown_of(name) for name in alone}, left_out)
    result.pop("progress", None)
    result.pop("work_spans", None)
    return result


def slowdown(tenant: TenantSummary, alone: TenantSummary) -> float | None:
    """The rate of a tenant with a queue or a `demand` is set by its load, so it is judged by the
    busy time that an operation takes, divided by the share that it did not drop. Others are judged
    by rate, and so is one that falls further behind its `demand` than that."""
    rate, rate_alone = _work_per_second(tenant), _work_per_second(alone)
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


def _work_per_second(tenant: TenantSummary) -> float | None:
    """A simulated program's work is its instructions, since an access stands for more of them in
    one phase than in another. A real one's may spin, as a poller's do."""
    if tenant.get("busy_seconds") and tenant.get("offered") is None:
        return (tenant["instructions"] or 0) / tenant["active_seconds"]
    return tenant["operations_per_second"]


def _cost_seconds(tenant: TenantSummary) -> float:
    work = (_work_per_second(tenant) or 0) * tenant["active_seconds"]
    return float(tenant["busy_seconds"] / work * (1 + (tenant.get("drops") or 0) / work))


def with_slowdowns(
    run: Summary, slowdowns: Mapping[str, float | None], left_out: Collection[str] = ()
) -> Summary:
    """A tenant that did nothing has an infinite slowdown, which JSON cannot hold: it gets None.
    Those that are `left_out` are in none of the sums."""
    summed = [each for name, each in slowdowns.items() if name not in left_out]
    known = [each for each in summed if each is not None]
    finite = [each for each in known if isfinite(each)]
    all_known, all_finite = (0 < len(some) == len(summed) for some in (known, finite))
    shown = {name: each for name, each in slowdowns.items() if each != inf}
    tenants = {name: own | {"slowdown": shown.get(name)} for name, own in run["tenants"].items()}
    return run | {
        "tenants": tenants,
        "system_throughput": sum(1 / each for each in known) if all_known else None,
        "mean_slowdown": fmean(finite) if all_finite else None,
        "unfairness": max(finite) / min(finite) if all_finite else None,
    }
