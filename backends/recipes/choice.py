"""Which recipes take a machine from one allocation to another."""

from dataclasses import replace

from ...models import Allocation, Limits, Need
from ...models.parsing.cpu_list import format_cpus
from ...policies import Policy
from ...policies.baselines.fixed import Fixed
from ..plan.timeline import Timeline
from .class_file import class_file, has_room, pod_classes
from .classes import Membership, ServiceClass, classes_of
from .commands import pqos, schemata
from .guards import guarded
from .io_ways import ddio, io_alloc
from .recipe import Recipe, lines, plain

_NEEDS = {"taskset": Need.CPUS, "ddio": Need.DDIO_MASK, "io_alloc": Need.DDIO_MASK}


def recipes(
    before: Allocation, after: Allocation, limits: Limits, members: Membership | None = None
) -> dict[str, Recipe]:
    """By tool, in the order in which to apply them. Any that would change nothing is left out."""
    found = {"taskset": _taskset(before, after)} if after.cpus != before.cpus else {}
    members = members or Membership()
    old, new = (classes_of(each, limits, members, before) for each in (before, after))
    if _by_tenant(before, old) != _by_tenant(after, new):
        found |= _class_recipes(old, new, limits)
    sockets = enumerate(zip(before.sockets, after.sockets, strict=True))
    if changes := {n: (was.ddio, now.ddio) for n, (was, now) in sockets if was.ddio != now.ddio}:
        if limits.ddio_takes_class:
            found["io_alloc"] = io_alloc(changes, limits)
        else:
            found["ddio"] = ddio(changes, limits)
    return found


def fixed_allocation(timeline: Timeline, policy: Fixed) -> Allocation:
    """With every tenant at once, as it is when the warm-up ends."""
    tenants, limits, ddio = timeline.measured_tenants, timeline.limits, timeline.measured_ddio
    declared = Allocation.declared(limits, tenants.values())
    return policy.laid_out(declared, tenants, limits).with_ddio(policy.ddio_ways or ddio)


def fixed_recipes(policy: Fixed, timeline: Timeline, present: Policy) -> dict[str, Recipe]:
    """They start from the declared allocation, or from that of `present` if it is fixed."""
    before = fixed_allocation(timeline, present if isinstance(present, Fixed) else Fixed())
    members = Membership.of(timeline, policy.cpus)
    found = recipes(before, fixed_allocation(timeline, policy), timeline.limits, members)
    unlisted = (plan.tenant for plan in timeline.plans if not plan.lists_cpus)
    chosen = {t.name: t.cpus for t in unlisted if t.name not in (*policy.cpus, *members.unpinned)}
    for tool in found.keys() & {"schemata", "pqos"} if chosen else ():
        found[tool] = _naming_cpus(found[tool], chosen)
    lacks = timeline.platform.lacks or {}
    for tool, recipe in found.items():
        if why := lacks.get(_NEEDS.get(tool, Need.MASKS)):
            found[tool] = replace(recipe, note=f"As the machine was saved, {why}. {recipe.note}")
    return found


def _naming_cpus(recipe: Recipe, chosen: dict[str, tuple[int, ...]]) -> Recipe:
    pins = ", ".join(f"{plain(name)} to {format_cpus(cpus)}" for name, cpus in chosen.items())
    note = f"The scenario lists no `cpus` for some tenants, so first pin {pins}."
    return replace(recipe, note=f"{recipe.note} {note}")


def _by_tenant(allocation: Allocation, classes: list[ServiceClass]) -> dict[str, object]:
    """What limits each tenant, whatever its group is called. A group shares a limit in GB/s."""
    return {
        tenant: (
            *(allocation.cpus[tenant], group.mask, group.bandwidth_percent),
            group.most_bytes_per_second and (group.most_bytes_per_second, {*group.tenants}),
        )
        for each in classes
        for group in each.groups.values()
        for tenant in group.tenants
    }


def _class_recipes(
    before: list[ServiceClass], after: list[ServiceClass], limits: Limits
) -> dict[str, Recipe]:
    shell = guarded(schemata(before, after, limits), before, after, limits)

    def lacking(reason: str) -> Recipe:
        return replace(shell, note=f"{shell.note} There is no recipe for {reason}.")

    if any(each.rates for each in (*before, *after)):
        reason = "pqos or goresctrl, since they would need this CPU's value for no limit in GB/s"
        return {"schemata": lacking(reason)}
    by_pqos = guarded(pqos(before, after, limits), before, after, limits)
    found = {"schemata": shell, "pqos": by_pqos}
    if not has_room(for_pods := pod_classes(before, after), limits):
        reason = f"goresctrl, since pods would need {len(for_pods)} classes, which is too many"
        return found | {"schemata": lacking(reason)}
    return found | {"goresctrl": class_file(for_pods, limits)}


def _taskset(before: Allocation, after: Allocation) -> Recipe:
    moved = [name for name, cpus in after.cpus.items() if cpus != before.cpus[name]]

    def pinning(to: Allocation) -> str:
        return lines(f"taskset -acp {format_cpus(to.cpus[n])} PID  # {plain(n)}" for n in moved)

    return Recipe(
        "Put each of the tenant's processes in the place of PID, or set these CPUs in its cpuset. "
        "Do this first, since the classes go by the new CPUs.",
        pinning(after),
        pinning(before),
    )
