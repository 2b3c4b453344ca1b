"""Classes as shell commands on resctrl, and as commands of pqos.

A scenario does not say which groups hold its partitions, or whether by CPU or by thread. So on a
partitioned machine the commands first free everyone, and then make each class before they fill it.
No tenant is ever under another's limits.
"""

from collections.abc import Sequence

from ...models import Limits
from .classes import ServiceClass
from .guards import NO_CPUS_IN_GROUPS, NO_THREADS_IN_GROUPS
from .recipe import MOUNT, Recipe, lines, plain

Classes = Sequence[ServiceClass]

_MACHINE = "cache ids that are socket numbers, and a mount without cdp or mba_MBps"
_UNPARTITIONED = f"As root. It assumes no partitions yet, {_MACHINE}."
_PARTITIONED = (
    "As root. It and its undoing replace every partition on the machine, "
    f"and set the default class too. It assumes {_MACHINE}."
)


def schemata(before: Classes, after: Classes, limits: Limits) -> Recipe:
    if not before:
        undo = [
            *(_opening_root(after, limits) if _limits_default(after) else ()),
            *(f"rmdir {MOUNT}/{each.name}" for each in after if not each.is_default),
            *(_lifting_rates(after) if _limits_default(after) else ()),
        ]
        apply = [*_nobody_in_groups(after), *_making_groups(after)]
        return Recipe(_UNPARTITIONED, lines(apply), lines(undo))
    return Recipe(
        _replacing(before, after),
        lines(_removing_groups(before, limits) + _making_groups(after)),
        lines(_removing_groups(after, limits) + _making_groups(before)),
    )


def _limits_default(classes: Classes) -> bool:
    return any(each.is_default for each in classes)


def _replacing(before: Classes, after: Classes) -> str:
    if not any(each.unpinned for each in (*before, *after)):
        return _PARTITIONED
    return f"{_PARTITIONED} A tenant that is not pinned has no limits until you move its threads."


def _nobody_in_groups(after: Classes) -> list[str]:
    return [NO_THREADS_IN_GROUPS, *[NO_CPUS_IN_GROUPS] * _limits_default(after)]


def _removing_groups(held: Classes, limits: Limits) -> list[str]:
    """The root may be a partition too. It is opened first, which an exclusive group would bar."""
    return [
        f'for f in {MOUNT}/mode {MOUNT}/*/mode; do [ ! -e "$f" ] || echo shareable > "$f"; done',
        *_opening_root(held, limits),
        f'for f in {MOUNT}/*/mode; do [ ! -e "$f" ] || rmdir "${{f%/mode}}"; done',
        *_lifting_rates(held),
    ]


def _opening_root(held: Classes, limits: Limits) -> list[str]:
    def in_root(resource: str, value: object) -> str:
        values = ";".join(f"{l3}={value}" for l3 in range(limits.sockets))
        return f"echo '{resource}:{values}' > {MOUNT}/schemata"

    is_throttled = any(each.is_throttled for each in held)
    return [in_root("L3", f"{limits.all_ways.bits:x}"), *[in_root("MB", 100)] * is_throttled]


def _lifting_rates(held: Classes) -> list[str]:
    """The root's. AMD's value for no limit differs by CPU, and a new group shows it."""
    new = f"{MOUNT}/unlimited"
    commands = [f"mkdir {new}", f"grep MB: {new}/schemata > {MOUNT}/schemata", f"rmdir {new}"]
    return commands if any(each.rates for each in held) else []


def _making_groups(classes: Classes) -> list[str]:
    commands = []
    for each in classes:
        if each.is_default:
            commands += _once_threads_have_left(_limiting(each, MOUNT), classes)
            continue
        folder = f"{MOUNT}/{each.name}"
        commands += [f"mkdir {folder}", *_limiting(each, folder)]
        commands += [f"echo {each.cpus} > {folder}/cpus_list"] * bool(each.cpus)
        if each.unpinned:
            commands.append(f"# write the id of each thread of {_names(each)} to {folder}/tasks")
    return commands


def _names(held: ServiceClass) -> str:
    return ", ".join(map(plain, held.unpinned))


def _limiting(held: ServiceClass, folder: str) -> list[str]:
    groups = held.groups.items()
    masks = ";".join(f"{socket}={group.mask.bits:x}" for socket, group in groups)
    percents = ";".join(f"{socket}={group.bandwidth_percent}" for socket, group in groups)
    rates = ";".join(f"{l3}={steps}" for l3, steps in held.rates.items())
    written = [
        f"L3:{masks}",
        *[f"MB:{percents}"] * held.is_throttled,
        *[f"MB:{rates}"] * bool(rates),
    ]
    return [f"echo '{each}' > {folder}/schemata" for each in written]


def _once_threads_have_left(of_default: list[str], classes: Classes) -> list[str]:
    """Those of an unpinned tenant are in the default class until they are moved by hand."""
    waits = any(each.unpinned for each in classes)
    return [f"# and only then: {each}" for each in of_default] if waits else of_default


def pqos(before: Classes, after: Classes, limits: Limits) -> Recipe:
    leaves = (
        "pqos makes a group for every class, COS1 and up, and leaves them; "
        "remove them before waylab runs on this machine."
    )
    if not before:
        cpus = ",".join(each.cpus for each in after if each.cpus)
        undo = [_definitions(after, lifted=limits)] + [f"pqos -I -a 'core:0={cpus}'"] * bool(cpus)
        apply = [*_nobody_in_groups(after), *_making_classes(after)]
        return Recipe(f"{_UNPARTITIONED} {leaves}", lines(apply), lines(undo))
    # `pqos -R` would move everyone to class 0 before it opens that, and knows only its own groups.
    return Recipe(
        f"{_replacing(before, after)} {leaves}",
        lines(_removing_groups(before, limits) + _making_classes(after)),
        lines(_removing_groups(after, limits) + _making_classes(before)),
    )


def _making_classes(classes: Classes) -> list[str]:
    numbered = list(enumerate(classes, 1))
    own = [each for each in classes if not each.is_default]
    commands = [_definitions(own)] if own else []
    if members := ";".join(f"core:{number}={each.cpus}" for number, each in numbered if each.cpus):
        commands.append(f"pqos -I -a '{members}'")
    commands += [
        f"# pqos -I -a 'pid:{number}=PID,...' for the processes of {_names(each)}"
        for number, each in numbered
        if each.unpinned
    ]
    of_default = [_definitions([each]) for each in classes if each.is_default]
    return commands + _once_threads_have_left(of_default, classes)


def _definitions(classes: Classes, lifted: Limits | None = None) -> str:
    """With `lifted`, the classes get all that the machine has."""
    parts = []
    for place, each in enumerate(classes, 1):
        number = 0 if each.is_default else place
        for socket, group in each.groups.items():
            parts.append(f"llc@{socket}:{number}={lifted.all_ways if lifted else group.mask}")
            if group.bandwidth_percent < 100:
                parts.append(f"mba@{socket}:{number}={100 if lifted else group.bandwidth_percent}")
    return f"pqos -I -e '{';'.join(parts)}'"
