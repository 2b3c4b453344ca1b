"""Classes as the RDT class file of containerd or CRI-O, which goresctrl reads."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import yaml

from ...models import Limits
from .classes import ServiceClass
from .recipe import Recipe, lines, plain, unused

_WHAT = "The RDT class file of containerd or CRI-O; a pod names its class in an annotation."
_DEFAULT_CLASS = "system/default"


class PodClass(NamedTuple):
    """A running pod cannot change its class, so one class serves it before and after."""

    tenants: list[str]
    before: ServiceClass | None  # None: every way and no limit
    after: ServiceClass | None


def pod_classes(
    before: Sequence[ServiceClass], after: Sequence[ServiceClass]
) -> dict[str, PodClass]:
    if not before:
        return {
            _DEFAULT_CLASS if each.is_default else each.name: PodClass(
                sorted(each.tenants), None, each
            )
            for each in after
        }
    found: dict[str, PodClass] = {}
    old, new = (next((each for each in at if each.is_default), None) for at in (before, after))
    if old or new:
        found[_DEFAULT_CLASS] = PodClass([], old, new)
    for tenant in sorted({tenant for each in (*before, *after) for tenant in each.tenants}):
        old, new = (next((c for c in at if tenant in c.tenants), None) for at in (before, after))
        if alike := [each for each in found.values() if (each.before, each.after) == (old, new)]:
            alike[0].tenants.append(tenant)
        else:
            found[unused(plain("llc", tenant), found)] = PodClass([tenant], old, new)
    return found


def has_room(classes: Mapping[str, PodClass], limits: Limits) -> bool:
    return len(classes.keys() - {_DEFAULT_CLASS}) < (
        limits.classes_with_mba if _throttles(classes) else limits.classes
    )


def class_file(classes: Mapping[str, PodClass], limits: Limits) -> Recipe:
    is_partitioned = any(each.before for each in classes.values())

    def file(held: Mapping[str, ServiceClass | None]) -> str:
        """Masks may overlap only within a partition, so there is one that has every way."""
        bandwidth = {"mbAllocation": ["100%"]} if _throttles(classes) else {}
        defined = {name: _settings(each, limits) if each else {} for name, each in held.items()}
        members = [
            f"# {name} is for {', '.join(map(plain, each.tenants))}"
            for name, each in classes.items()
            if each.tenants
        ]
        if is_partitioned:  # the default class may be one of the partitions
            defined.setdefault(_DEFAULT_CLASS, {})
        whole = {"l3Allocation": "100%", **bandwidth, "classes": defined}
        return lines(members) + yaml.safe_dump({"partitions": {"whole": whole}}, sort_keys=False)

    note = (
        "It replaces the present file. In both files, give each class the name that its tenants' "
        "pods already have, or else restart them with the new names. Other pods name no class."
        if is_partitioned
        else "The undoing keeps the classes, which pods may still name, and lifts their limits."
    )
    return Recipe(
        f"{_WHAT} {note}",
        file({name: each.after for name, each in classes.items()}),
        file({name: each.before for name, each in classes.items()}),
    )


def _throttles(classes: Mapping[str, PodClass]) -> bool:
    return any(at and at.is_throttled for c in classes.values() for at in (c.before, c.after))


def _settings(held: ServiceClass, limits: Limits) -> dict[str, Any]:
    groups = {str(n) if limits.sockets > 1 else "all": g for n, g in held.groups.items()}
    percents = {ids: [f"{group.bandwidth_percent}%"] for ids, group in groups.items()}
    masks = {"l3Allocation": {ids: str(group.mask) for ids, group in groups.items()}}
    return masks | ({"mbAllocation": percents} if held.is_throttled else {})
