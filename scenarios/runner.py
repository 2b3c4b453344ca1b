"""Running one scenario."""

from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from weakref import proxy

from ..backends.backend import Backend
from ..backends.control.loop import ControlLoop
from ..backends.control.ring_sizing import ring_sizes, with_rings_sized
from ..backends.plan.timeline import Timeline
from ..models import InputError, Limits, Tenant
from ..models.errors import suggest
from ..models.parsing.units import NS_PER_SECOND
from ..policies import Policy
from ..policies.baselines.fixed import Fixed
from ..runs.folder import RunFolder
from ..runs.recorder import Recorder
from ..runs.summary import Summarizer
from ..runs.summary_types import Summary
from ..runs.usage import Usage
from .inputs import changed_inputs, inputs_of
from .scenario import Location, Scenario, Source, load
from .schema.policy_choice import PolicyLike
from .solo_peaks import with_peaks

_BACKENDS = "sim", "host"


def run(
    scenario: Scenario | Source,
    policy: PolicyLike | None = None,
    *,
    seed: int | None = None,
    exact: bool = False,
    backend: str = "sim",
    out: Location | None = None,
    progress: Callable[[float], None] | None = None,
    dry_run: bool = False,
) -> Summary:
    """Runs a scenario and returns its summary.

    `policy` and `seed` replace the scenario's. `out` is a new or empty folder for the results,
    which keeps what was finished if the run fails. `progress` is given the run's time in seconds
    several times a second, and may raise to stop it. `dry_run`, on the host, changes and starts
    nothing, and prints what it would have on standard error.
    """
    chosen = scenario if isinstance(scenario, Scenario) else load(scenario)
    chosen = chosen if policy is None else chosen.with_policy(policy)
    chosen = chosen if seed is None else chosen.with_seed(seed)
    check_backend(backend)
    if dry_run and backend != "host":
        raise InputError("a dry run needs the host backend; the simulator changes nothing anyway")
    path = None if out is None else Path(out)
    policy_object = chosen.policy.build()
    check_tenants(chosen, policy_object)
    inputs = inputs_of(chosen, policy_object, exact) if path else {}
    chosen = replace(chosen, timeline=with_rings_sized(chosen.timeline, policy_object))
    with closing(_open(backend, chosen.timeline, exact, path, dry_run)) as machine:
        machine.check_policy(policy_object)
        folder = RunFolder(path, inputs, rotates=chosen.timeline.is_endless) if path else None
        return run_on(machine, chosen, policy_object, folder, progress)


def run_on(
    machine: Backend,
    scenario: Scenario,
    policy: Policy,
    folder: RunFolder | None = None,
    progress: Callable[[float], None] | None = None,
) -> Summary:
    """Closes the machine before the results, so that a real one is given back soonest."""
    timeline, complete = scenario.timeline, False
    header = {"scenario": scenario.name, "policy": scenario.policy.name, "seed": timeline.seed}
    header |= machine.describe() | ring_sizes(timeline)
    tenants = with_peaks(
        scenario, run if header["backend"] == "sim" and timeline.finds_peaks else None
    )
    usage = usage_of(timeline, tenants, machine.limits)
    totals = Summarizer(
        timeline.tenants, machine.limits.sockets, usage, timeline.recordings, timeline.periods
    )
    recorder = Recorder(header, totals, folder)
    recorder.warn(*timeline.warnings, *changed_inputs(scenario))
    try:
        with closing(machine):
            # The loop's reference cycles must not keep a simulated machine in memory.
            ControlLoop(timeline, proxy(machine), policy, recorder).run(
                lambda time_ns: progress(time_ns / NS_PER_SECOND) if progress else None
            )
        complete = True
    finally:
        header |= machine.describe()  # the recorder's own: tenants report scores as they end
        if results := policy.results():
            header["policy_results"] = results
        recorder.warn(*machine.warnings())
        summary = recorder.close(complete)
    return summary


def usage_of(timeline: Timeline, tenants: Mapping[str, Tenant], limits: Limits) -> Usage:
    threads = {plan.tenant.name: plan.threads for plan in timeline.plans}
    return Usage(tenants, limits, timeline.platform.clock_hz, threads)


def check_backend(name: str) -> None:
    if name not in _BACKENDS:
        raise InputError(f"there is no backend {name}; {suggest(name, _BACKENDS)}")


def check_tenants(scenario: Scenario, policy: Policy) -> None:
    try:
        if policy.holds_every_core and scenario.timeline.job_kinds:
            raise InputError(
                "it deals out every core, so jobs would wait for ever; "
                "make them tenants, with `start` and `stop`"
            )
        for tenants in scenario.timeline.running_sets():
            policy.check(tenants)
        if isinstance(policy, Fixed) and not scenario.timeline.job_kinds:
            policy.check_names([plan.tenant for plan in scenario.timeline.plans])
    except InputError as error:
        raise InputError(f"{scenario.name}, under {scenario.policy.name}: {error}") from None


def _open(name: str, timeline: Timeline, exact: bool, out: Path | None, dry_run: bool) -> Backend:
    if name == "sim":
        from ..backends.simulated import Simulated

        return Simulated(timeline, exact)
    from ..backends.host.backend import Host

    return Host(timeline, out, dry_run=dry_run)
