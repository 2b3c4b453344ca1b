"""The first lines of a recipe. Under `sh -e` they stop it if the machine is not as it assumes."""

from collections.abc import Sequence
from dataclasses import replace

from ...models import Limits
from .classes import ServiceClass
from .recipe import MOUNT, Recipe, lines

_ANY_HIGH_RATE = "[0-9]{4,}"  # AMD's value for no limit differs by CPU


def _stop_if(condition: str, why: str) -> str:
    return f"if {condition}; then echo '{why}' >&2; false; fi"


NO_THREADS_IN_GROUPS = _stop_if(
    f"grep -ls . {MOUNT}/*/tasks", "These groups hold threads, which would ignore the new classes."
)
NO_CPUS_IN_GROUPS = _stop_if(
    f"grep -ls . {MOUNT}/*/cpus_list",
    "These groups hold CPUs, which would ignore the default class.",
)
_NO_CDP = _stop_if(f"[ -d {MOUNT}/info/L3CODE ]", "resctrl is mounted with cdp; mount it without.")


def was_saved(file: str, test: str) -> str:
    return _stop_if(f"[ ! {test} {file} ]", f"{file} is missing; undo once, where you applied.")


def guarded(
    recipe: Recipe, before: Sequence[ServiceClass], after: Sequence[ServiceClass], limits: Limits
) -> Recipe:
    """The undoing may be run where the recipe stopped, so it has checks too."""
    apply, undo = (
        lines([_NO_CDP, *same_cache_ids(limits), _no_other_limits(known, limits)])
        for known in (before, [*before, *after])
    )
    apply += lines(_takes_no_cpus(after, replaces_classes=bool(before)))
    return replace(recipe, apply=apply + recipe.apply, undo=undo + recipe.undo)


def same_cache_ids(limits: Limits) -> list[str]:
    """With a gap in the ids, a write would succeed on another L3. With one L3, it would fail."""
    ids = "[^;]*;".join(f"{l3}=" for l3 in range(limits.sockets))
    differ = f"! grep -Eq '^ *L3:{ids}' {MOUNT}/schemata"
    why = f"The cache ids are not 0 to {limits.sockets - 1}; change those in this recipe."
    return [_stop_if(differ, why)] if limits.sockets > 1 else []


def _takes_no_cpus(classes: Sequence[ServiceClass], replaces_classes: bool) -> list[str]:
    """A CPU is in one group at a time, and an undoing would not know whose it was."""
    ranges = [part.split("-") for each in classes if each.cpus for part in each.cpus.split(",")]
    overlaps = " || ".join(f"$1 <= {each[-1]} && $NF >= {each[0]}" for each in ranges)
    groups = f"{MOUNT}/mon_groups/*/cpus_list" + f" {MOUNT}/*/cpus_list" * (not replaces_classes)
    found = f"grep -hs . {groups} | tr , '\\n' | awk -F- '{overlaps}' | grep ."
    return [_stop_if(found, "Other groups hold these CPUs, and would lose them.")] * bool(ranges)


def _no_other_limits(declared: Sequence[ServiceClass], limits: Limits) -> str:
    """A log shows no mask or throttle, and the recipe would lift one that no tenant declares."""
    groups = [group for each in declared for group in each.groups.values()]
    masks = {f"{mask.bits:x}" for mask in (limits.all_ways, *(group.mask for group in groups))}
    if limits.absolute_bandwidth:
        throttles = {_ANY_HIGH_RATE, *(str(n) for each in declared for n in each.rates.values())}
    else:
        throttles = {"100", *(str(group.bandwidth_percent) for group in groups)}
    all_of_l2 = f"'\"$(cat {MOUNT}/info/L2*/cbm_mask 2>/dev/null | head -n 1)\"'"
    known = "|".join(
        f"{name}:([0-9]+=[ 0]*({'|'.join(sorted(values))});?)+$"
        for name, values in (("L3[A-Z]*", masks), ("MB", throttles), ("L2[A-Z]*", {all_of_l2}))
    )
    found = f"grep -rE --include=schemata '^ *(L[23][A-Z]*|MB):' {MOUNT} | grep -Ev '{known}'"
    return _stop_if(found, "The scenario lacks these limits.")
