"""Probing one tenant of a scenario, with the others running as the scenario has them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..backends.plan.timeline import Arrive, Leave
from ..models import Duration, InputError, Tenant
from ..models.errors import suggest
from ..policies.probes.probe_allocation import ProbeAllocation
from ..policies.probes.probe_sensitivity import ProbeSensitivity
from ..scenarios import Scenario, load
from ..scenarios.scenario import Source
from ..scenarios.schema.policy_choice import choose_policy

_MARGIN_NS = 1_000_000  # so that the probe is woken once more, to close


def probing_scenario(
    source: Source, overrides: Mapping[str, Any], sensitivity: bool, given: Mapping[str, Any]
) -> Scenario:
    """The scenario under a lone probe with the `given` parameters, for as long as that takes.

    If the scenario's own policy is a probe, it supplies the parameters that are not given.
    """
    base = load(source, overrides)
    sensitivity = sensitivity or base.policy.policy_class is ProbeSensitivity
    choice = choose_policy(ProbeSensitivity if sensitivity else ProbeAllocation, base.folder)
    choice = replace(choice, parameters=given).over(base.policy)
    probe = choice.build()
    assert isinstance(probe, ProbeAllocation | ProbeSensitivity)
    if "bandwidth" in given:
        _check_bandwidth(base, probe)
    arrival = _arrival(base, probe.tenant)
    end = Duration.from_ns(arrival.at_ns + probe.warmup + probe.time + probe.cooldown + _MARGIN_NS)
    if not probe.cooldown:
        end = Duration.from_ns(end + probe.interval)
    tenant = arrival.plan.tenant
    if (stop := base.settings.tenants[tenant.name].stop) and stop < end:
        raise InputError(f"{tenant.name} stops at {stop}, and the probe takes until {end}")
    if isinstance(probe, ProbeSensitivity):
        _check_room(base, tenant, probe.stressor_cores)
    timed = load(source, {**overrides, "duration": str(end), "warmup": "0s"})
    parameters = {**choice.parameters, "tenant": tenant.name}
    return replace(timed, policy=replace(choice, parameters=parameters))


def _check_bandwidth(scenario: Scenario, probe: ProbeAllocation | ProbeSensitivity) -> None:
    percents = probe.bandwidth if isinstance(probe, ProbeAllocation) else (probe.bandwidth,)
    if min(percents) < 100 and not scenario.timeline.limits.classes_with_mba:
        raise InputError(f"bandwidth: {scenario.timeline.platform.name} has no limits in percent")


def _arrival(scenario: Scenario, name: str | None) -> Arrive:
    arrivals = {e.plan.tenant.name: e for e in scenario.timeline.events if isinstance(e, Arrive)}
    if not arrivals:
        raise InputError(f"{scenario.name} has only jobs; a probe on its own needs a tenant")
    if name is None:
        return max(arrivals.values(), key=lambda each: each.plan.tenant.critical)
    if name not in arrivals:
        raise InputError(f"there is no tenant {name}; {suggest(name, arrivals)}")
    return arrivals[name]


def _check_room(scenario: Scenario, tenant: Tenant, cores: int) -> None:
    timeline = scenario.timeline
    leavers = {event.plan.tenant.name for event in timeline.events if isinstance(event, Leave)}
    taken = {cpu for p in timeline.plans if p.tenant.name not in leavers for cpu in p.tenant.cpus}
    limits = timeline.limits
    own_cores = limits.cores_sharing_llc(tenant.socket, tenant.cpus)
    if (free := sum(map(taken.isdisjoint, own_cores))) < cores:
        is_whole = len(own_cores) == len(limits.cores[tenant.socket])
        part = "its node" if limits.nodes > 1 else "its L3"
        where = f"socket {tenant.socket}" if is_whole else part
        problem = f"{where} has {free} free cores, and the stressor needs {cores}"
        raise InputError(f"{tenant.name} cannot be probed: {problem}")
