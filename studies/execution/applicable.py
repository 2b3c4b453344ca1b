"""Which bundled policies can run on a scenario, and why each other one cannot."""

from ...backends.control.policy_call import check_needs
from ...models import InputError, Need
from ...policies.baselines.fixed import Fixed
from ...policies.catalog import bundled_policies
from ...policies.probes.probe_policy import LoneProbe
from ...scenarios import Scenario

ALL = "all"


def obstacles(base: Scenario) -> dict[str, str | None]:
    """For every bundled policy; None if it applies. The scenario's own keeps its parameters."""
    return {
        name: _obstacle(base, name) for name in sorted(bundled_policies(), key=_baselines_first)
    }


def _baselines_first(name: str) -> tuple[bool, bool, str]:
    return name != "shared", name != "static", name


def _obstacle(base: Scenario, name: str) -> str | None:
    timeline, is_own = base.timeline, name == base.policy.name
    kind = bundled_policies()[name]
    if issubclass(kind, LoneProbe) and not is_own:
        return "it measures one tenant, and manages none"
    if kind is Fixed and not is_own:
        return "it needs to be given masks"
    try:
        policy = (base if is_own else base.with_policy(name)).policy.build()
        check_needs(policy, timeline.platform.offers)
        for tenants in timeline.running_sets():
            policy.check(tenants)
    except InputError as error:
        return str(error)
    if Need.ADMISSION in policy.needs and not timeline.job_kinds:
        return "it schedules jobs, and the scenario has none"
    is_for_devices = {Need.DDIO_COUNTERS, Need.RING_SIZES} & {*policy.needs}
    if is_for_devices and not is_own and not any(p.tenant.does_io for p in timeline.plans):
        return "it manages I/O, and no tenant does any"
    return None
