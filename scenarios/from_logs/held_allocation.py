"""The allocation that a scenario's `fixed` policy holds, as keys of its tenants.

A log does not record masks, and its run folder has another policy.
"""

from ...policies.baselines.fixed import Fixed
from ..scenario import Scenario
from ..schema.document import Tree


def with_held_allocation(tree: Tree, scenario: Scenario) -> Tree:
    """`tree` is what `scenario` was read from."""
    if scenario.policy.name != "fixed":
        return tree
    fixed, tenants = Fixed(**scenario.policy.parameters), {}
    for name, settings in scenario.settings.tenants.items():
        tenants[name] = keys = dict(tree["tenants"].get(name) or {})
        if fixed.masks:
            mask, percent = fixed.share_for(name, settings.group)
            is_limit = mask != scenario.timeline.limits.all_ways
            keys |= {"ways": None, "mask": str(mask) if is_limit else None}
            if percent < 100 or not isinstance(settings.bandwidth, float):  # a limit in GB/s stays
                keys["bandwidth"] = f"{percent}%" if percent < 100 else None
            if _splits_group(fixed, scenario, settings.group):
                keys["group"] = None
        if name in fixed.cpus:
            keys |= {"cores": None, "socket": None, "cpus": fixed.cpus[name].replace("+", ",")}
    ddio = {"ddio": (tree.get("ddio") or {}) | {"mask": None, "ways": fixed.ddio_ways}}
    return tree | {"tenants": tenants} | (ddio if fixed.ddio_ways else {})


def _splits_group(fixed: Fixed, scenario: Scenario, group: str | None) -> bool:
    members = (name for name, each in scenario.settings.tenants.items() if each.group == group)
    return len({fixed.share_for(name, group) for name in members}) > 1
