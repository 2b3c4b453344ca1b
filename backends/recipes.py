"""An allocation in the words of other tools, each with its undoing. Tenants go by their CPUs."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import yaml

from ..models import Allocation, Group, Limits, WayMask
from ..models.limits import BANDWIDTH_STEP_BYTES_PER_SECOND
from ..models.parsing.cpu_list import format_cpus
from ..policies.baselines.fixed import Fixed
from .plan.timeline import SetDdio, Timeline

_MOUNT = "/sys/fs/resctrl"
_ASSUMES = (
    "It assumes no partitions yet, cache ids that are socket numbers, and a mount without cdp or "
    "mba_MBps."
)


@dataclass(frozen=True)
class Recipe:
    note: str
    apply: str
    undo: str


@dataclass(frozen=True)
class _Class:
    """A class has a mask on every socket, so it can hold one group from each."""

    name: str
    groups: dict[int, Group]
    cpus: str
    has_unpinned: bool  # a tenant that no CPUs stand for

    @property
    def is_throttled(self) -> bool:
        return any(group.bandwidth_percent < 100 for group in self.groups.values())

    @property
    def rates(self) -> dict[int, int]:
        """AMD's limits, in resctrl's unit."""
        return {
            l3: round(group.most_bytes_per_second / BANDWIDTH_STEP_BYTES_PER_SECOND)
            for l3, group in self.groups.items()
            if group.most_bytes_per_second
        }


def recipes(
    allocation: Allocation,
    limits: Limits,
    ddio_now: WayMask | None = None,
    unpinned: Collection[str] = (),
) -> dict[str, Recipe]:
    """`schemata`, `pqos`, `goresctrl` and `ddio` or `io_alloc`, for a machine without partitions.

    Those that would change nothing are left out. The rest of the system keeps every way.
    """
    found = {}
    if classes := _classes(allocation, limits, unpinned):
        found["schemata"] = _schemata(classes)
        # The other tools cannot lift a limit in GB/s without knowing the CPU's value for none.
        if not any(each.rates for each in classes):
            found["pqos"] = _pqos(classes, limits)
            found["goresctrl"] = _goresctrl(classes, limits)
    now = ddio_now or limits.default_ddio
    if masks := {n: each.ddio for n, each in enumerate(allocation.sockets) if each.ddio != now}:
        if limits.ddio_takes_class:
            found["io_alloc"] = _io_alloc(masks)
        else:
            found["ddio"] = _ddio(masks, limits)
    return found


def fixed_recipes(policy: Fixed, timeline: Timeline) -> dict[str, Recipe]:
    """For the allocation that the policy holds, with every tenant as it first is."""
    first = {plan.tenant.name: plan.tenant for plan in reversed(timeline.plans)}
    tenants, limits = {name: first[name] for name in timeline.tenants}, timeline.limits
    ddio_now = next(event.mask for event in timeline.events if isinstance(event, SetDdio))
    declared = Allocation.declared(limits, tenants.values())
    allocation = policy.laid_out(declared, tenants, limits).with_ddio(policy.ddio_ways or ddio_now)
    unpinned = {plan.tenant.name for plan in timeline.plans if not plan.launch.is_pinned}
    moves = {"taskset": _taskset(declared, allocation)} if allocation.cpus != declared.cpus else {}
    return moves | recipes(allocation, limits, ddio_now, unpinned)


def _classes(allocation: Allocation, limits: Limits, unpinned: Collection[str]) -> list[_Class]:
    def is_limited(group: Group) -> bool:
        return bool(group.tenants) and (
            (group.mask, group.bandwidth_percent, group.most_bytes_per_second)
            != (limits.all_ways, 100, None)
        )

    classes: list[_Class] = []
    for row in zip_longest(*(filter(is_limited, each.groups) for each in allocation.sockets)):
        groups = {l3: group for n, group in enumerate(row) if group for l3 in limits.l3s_of(n)}
        name = _plain("llc", *(group.name for group in row if group))
        while any(name == each.name for each in classes):
            name += f"-{len(classes) + 1}"
        tenants = {tenant for group in groups.values() for tenant in group.tenants}
        cpus = sorted({cpu for t in tenants.difference(unpinned) for cpu in allocation.cpus[t]})
        if unpinned:  # they run on every socket, and the scenario has them all on the first
            groups = dict.fromkeys(range(limits.sockets), next(filter(None, row))) | groups
        has_unpinned = not tenants.isdisjoint(unpinned)
        classes.append(_Class(name, groups, ",".join(map(str, cpus)), has_unpinned))
    return classes


def _plain(*names: str) -> str:
    """A name is the user's text, so only its plain characters go into a command."""
    return "-".join(re.findall(r"[a-z0-9]+", " ".join(names).lower()))[:40].rstrip("-")


def _lines(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def _schemata(classes: list[_Class]) -> Recipe:
    apply = []
    for each in classes:
        folder, groups = f"{_MOUNT}/{each.name}", each.groups.items()
        masks = ";".join(f"{socket}={group.mask.bits:x}" for socket, group in groups)
        percents = ";".join(f"{socket}={group.bandwidth_percent}" for socket, group in groups)
        apply += [f"mkdir {folder}", f"echo 'L3:{masks}' > {folder}/schemata"]
        apply += [f"echo 'MB:{percents}' > {folder}/schemata"] * each.is_throttled
        rates = ";".join(f"{l3}={steps}" for l3, steps in each.rates.items())
        apply += [f"echo 'MB:{rates}' > {folder}/schemata"] * bool(rates)
        apply += [f"echo {each.cpus} > {folder}/cpus_list"] * bool(each.cpus)
        apply += [f"# write each thread's id to {folder}/tasks"] * each.has_unpinned
    undo = (f"rmdir {_MOUNT}/{each.name}" for each in classes)
    return Recipe(f"As root. {_ASSUMES}", _lines(apply), _lines(undo))


def _pqos(classes: list[_Class], limits: Limits) -> Recipe:
    def definitions(reset: bool) -> str:
        parts = []
        for number, each in enumerate(classes, 1):
            for socket, group in each.groups.items():
                parts.append(f"llc@{socket}:{number}={limits.all_ways if reset else group.mask}")
                if group.bandwidth_percent < 100:
                    parts.append(
                        f"mba@{socket}:{number}={100 if reset else group.bandwidth_percent}"
                    )
        return f"pqos -I -e '{';'.join(parts)}'"

    apply, undo = [definitions(reset=False)], [definitions(reset=True)]
    if pinned := {number: each.cpus for number, each in enumerate(classes, 1) if each.cpus}:
        members = ";".join(f"core:{number}={cpus}" for number, cpus in pinned.items())
        apply.append(f"pqos -I -a '{members}'")
        undo.insert(0, f"pqos -I -a 'core:0={','.join(pinned.values())}'")
    apply += (
        f"# pqos -I -a 'pid:{number}=PID,...' for the processes of {each.name}"
        for number, each in enumerate(classes, 1)
        if each.has_unpinned
    )
    return Recipe(
        f"As root. {_ASSUMES} pqos makes a group for every class, COS1 and up, and leaves them; "
        "remove them before waylab runs on this machine.",
        _lines(apply),
        _lines(undo),
    )


def _goresctrl(classes: list[_Class], limits: Limits) -> Recipe:
    def file(reset: bool) -> str:
        """Masks may overlap only within a partition, so there is one that has every way."""
        throttles = any(each.is_throttled for each in classes)
        partition = {"l3Allocation": "100%"} | ({"mbAllocation": ["100%"]} if throttles else {})
        defined = {each.name: {} if reset else settings(each) for each in classes}
        tree = {"partitions": {"whole": {**partition, "classes": defined}}}
        return yaml.safe_dump(tree, sort_keys=False)

    def settings(each: _Class) -> dict[str, Any]:
        groups = {str(n) if limits.sockets > 1 else "all": g for n, g in each.groups.items()}
        percents = {ids: [f"{group.bandwidth_percent}%"] for ids, group in groups.items()}
        masks = {"l3Allocation": {ids: str(group.mask) for ids, group in groups.items()}}
        return masks | ({"mbAllocation": percents} if each.is_throttled else {})

    return Recipe(
        "The RDT class file of containerd or CRI-O; a pod names its class in an annotation. "
        "The undoing keeps the classes, which pods may still name, and lifts their limits.",
        file(reset=False),
        file(reset=True),
    )


def _ddio(masks: dict[int, WayMask], limits: Limits) -> Recipe:
    """Firmware numbers CPUs in several ways, so the machine is asked for one of each socket."""
    saving, setting, undo = ["modprobe msr"], [], []
    for socket, mask in masks.items():
        packages = "/sys/devices/system/cpu/cpu*/topology/physical_package_id"
        find = f"cpu{socket}=$(grep -lx {socket} {packages} | head -n 1 | tr -dc 0-9)"
        register = f'-p "${{cpu{socket}:-{min(limits.cpus(socket))}}}" 0xc8b'
        saved = f"ddio-{socket}.before"
        saving += [find, f"[ -s {saved} ] || rdmsr -c {register} > {saved}"]
        setting += [f"[ -s {saved} ] && wrmsr {register} {mask}", f"rdmsr -c {register}"]
        undo += [find, f'wrmsr {register} "$(cat {saved})" && rm {saved}']
    apply = saving + setting
    return Recipe(
        "As root, with msr-tools. Intel does not document this register. It is known to work on "
        "Skylake and Cascade Lake, for masks of two ways or more that hold the top way.",
        _lines(apply),
        _lines(undo),
    )


def _io_alloc(masks: dict[int, WayMask]) -> Recipe:
    switch, saved = f"{_MOUNT}/info/L3/io_alloc", "io_alloc.before"
    written = ";".join(f"{l3}={mask.bits:x}" for l3, mask in masks.items())
    apply = [
        f"[ -e {saved} ] || cat {switch}_cbm > {saved} || true",
        f"echo 1 > {switch}",
        f"echo '{written}' > {switch}_cbm",
    ]
    undo = [f"if [ -s {saved} ]; then cat {saved} > {switch}_cbm; else echo 0 > {switch}; fi"]
    return Recipe(
        "As root, on Zen 5 or later. While it is on, io_alloc holds resctrl's highest class.",
        _lines(apply),
        _lines([*undo, f"rm {saved}"]),
    )


def _taskset(before: Allocation, after: Allocation) -> Recipe:
    moved = [name for name, cpus in after.cpus.items() if cpus != before.cpus[name]]

    def pinning(to: Allocation) -> str:
        return _lines(f"taskset -acp {format_cpus(to.cpus[n])} PID  # {_plain(n)}" for n in moved)

    return Recipe(
        "Put each of the tenant's processes in the place of PID, or set these CPUs in its cpuset. "
        "Do this first, since the classes go by the new CPUs.",
        pinning(after),
        pinning(before),
    )
