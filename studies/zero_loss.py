"""The highest rate that forwarders carry without loss: the throughput test of RFC 2544."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import ceil, log, log2, sqrt
from statistics import fmean
from typing import Any, NamedTuple

from ..backends.plan.timeline import Leave, SetDdio, TenantPlan
from ..models import InputError
from ..models.errors import suggest
from ..runs.summary_types import named
from ..scenarios import Scenario, run
from ..traces.workload import Workload
from ..traces.workloads.forwarder import Forwarder

FORMAT = 1
LEAST_SHARE = 2**-10
"""Of the declared rates; the search goes no lower."""
_RATES = "share", "bits_per_second", "packets_per_second"


def zero_loss(
    scenario: Scenario,
    tenants: Sequence[str] = (),
    *,
    loss: float = 0,
    resolution: float = 0.02,
    exact: bool = False,
    progress: Callable[[float], None] = lambda done: None,
) -> dict[str, Any]:
    """Scales the declared rates of `tenants`, by default of every forwarder, down together.

    Each trial is a whole run. No time is skipped, since one rare pause decides it.
    """
    if not 0 <= loss < 1:
        raise InputError(f"loss = {loss:.4g}: allowed: 0 or more, and under 100%")
    if not 0.001 <= resolution <= 0.5:
        raise InputError(f"resolution = {resolution:.4g}: allowed: 0.1% to 50%")
    declared = _declared_rates(scenario, _forwarders(scenario, tenants))
    halvings = ceil(log2(-log(LEAST_SHARE) / log(1 + resolution)))
    trials: list[dict[str, Any]] = []
    carried, low, high, share = None, LEAST_SHARE, 1.0, 1.0
    while len(trials) <= halvings and low < high:
        trials.append(trial := _trial(scenario, declared, share, exact))
        if trial["drops"] > loss * trial["offered"]:
            high = share
        elif trial["forwards"]:
            carried, low = trial, share
        else:
            low = share
        share = sqrt(low * high)  # so that a small result is as precise as a large one
        progress(len(trials) / (1 + halvings))
    return {
        "format": FORMAT,
        "scenario": scenario.name,
        "policy": scenario.policy.name,
        "seed": scenario.timeline.seed,
        "tenants": list(declared),
        "loss": loss,
        **{key: carried and carried[key] for key in _RATES},
        "trials": trials,
    }


class _Rates(NamedTuple):
    """A forwarder's declared bits per second in the measured time."""

    at_peak: float  # when all together have their highest
    mean: float


def _forwarders(scenario: Scenario, tenants: Sequence[str]) -> list[str]:
    plans = [plan for plan in scenario.timeline.plans if isinstance(plan.workload, Forwarder)]
    if not (names := list(dict.fromkeys(plan.tenant.name for plan in plans))):
        raise InputError(f"{scenario.name} has no tenant with a workload of kind forwarder")
    for name in tenants or names:
        if name not in names:
            raise InputError(f"tenant {name} is not a forwarder; {suggest(name, names)}")
        if any(plan.tenant.name == name and not _rate_of(plan) for plan in plans):
            raise InputError(f"tenant {name} needs a `rate` beside its `file`, to search below")
    return list(tenants or names)


def _rate_of(plan: TenantPlan) -> float:
    return (plan.workload.bits_per_second or 0) if isinstance(plan.workload, Forwarder) else 0


def _declared_rates(scenario: Scenario, names: Sequence[str]) -> dict[str, _Rates]:
    """Events, starts and stops change them."""
    timeline, rates = scenario.timeline, dict.fromkeys(names, 0.0)
    from_ns = {timeline.warmup_ns: rates}
    for event in timeline.events:
        if not isinstance(event, SetDdio) and (name := event.plan.tenant.name) in rates:
            rates = rates | {name: 0 if isinstance(event, Leave) else _rate_of(event.plan)}
            from_ns[max(event.at_ns, timeline.warmup_ns)] = rates
    end_ns = timeline.duration_ns or max(from_ns) + 1
    stretches = [
        (rates, until - start)
        for (start, rates), until in zip(from_ns.items(), [*from_ns, end_ns][1:], strict=True)
        if until > start
    ]
    peak = max((each for each, _ in stretches), key=lambda each: sum(each.values()))
    lengths_ns = [length for _, length in stretches]
    return {n: _Rates(peak[n], fmean([e[n] for e, _ in stretches], lengths_ns)) for n in names}


def _trial(
    scenario: Scenario, declared: dict[str, _Rates], share: float, exact: bool
) -> dict[str, Any]:
    def slowed(plan: TenantPlan) -> Workload | None:
        nic = plan.workload
        if plan.tenant.name in declared and isinstance(nic, Forwarder) and nic.bits_per_second:
            return nic.model_copy(update={"bits_per_second": nic.bits_per_second * share})
        return nic

    timeline = replace(scenario.timeline.with_workloads(slowed), skips_time=False)
    summary = run(replace(scenario, timeline=timeline), exact=exact)
    counted = [summary["tenants"][name] for name in declared]
    offered, drops = (
        sum(named(each, key) or 0 for each in counted) for key in ("offered", "drops")
    )
    as_at_peak = sum(
        (named(each, "offered") or 0) * rates.at_peak / rates.mean
        for each, rates in zip(counted, declared.values(), strict=True)
        if rates.mean
    )
    return {
        "share": share,
        "bits_per_second": sum(each.at_peak for each in declared.values()) * share,
        "packets_per_second": as_at_peak / summary["measured_seconds"],
        "offered": offered,
        "drops": drops,
        # Or else none arrived in the measured time, or they all wait in a ring.
        "forwards": any(each["operations_per_second"] for each in counted),
    }
