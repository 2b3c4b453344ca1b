"""Other programs' resctrl groups, where they get in the way of an allocation."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_

from ...models import Group, RunError, Tenant, WayMask
from .linux.resctrl import Features, Resctrl

_ALONE = "exclusive", "pseudo-locked"


@dataclass(frozen=True)
class OtherGroup:
    name: str
    mode: str
    masks: Mapping[int, WayMask]  # by cache id; under CDP, for code and data together


def read_other_groups(
    resctrl: Resctrl, features: Features, ours: Sequence[str]
) -> list[OtherGroup]:
    others = []
    for name in resctrl.control_groups():
        if name not in ours and (schemata := resctrl.schemata_if_there(name)):
            by_resource = [schemata.get(resource, {}) for resource in features.mask_resources]
            masks = {
                cache_id: WayMask(reduce(or_, (each.get(cache_id, 0) for each in by_resource)))
                for each in by_resource
                for cache_id in each
            }
            others.append(OtherGroup(name, resctrl.mode(name), masks))
    return others


def protected_in(group: Group, tenants: Mapping[str, Tenant], all_ways: WayMask) -> list[Tenant]:
    """The critical and secure tenants of a group, if it is a partition."""
    known = (tenants[name] for name in group.tenants if name in tenants and group.mask != all_ways)
    return [each for each in known if each.secure or each.priority == "critical"]


def overlaps(
    others: Sequence[OtherGroup], group: Group, protected: Sequence[Tenant], cache_ids: list[int]
) -> Iterator[str]:
    """A warning for each that can fill a protected tenant's ways. Raises RunError where the kernel
    would refuse the mask, or the tenant is secure."""
    for other in others if group.tenants else ():
        held = reduce(or_, (other.masks.get(each, WayMask(0)) for each in cache_ids))
        if not (shared := held & group.mask):
            continue
        if other.mode in _ALONE:
            raise RunError(
                f"another program's group {other.name} is {other.mode} on ways {held}, which "
                f"overlap the mask {group.mask} of {', '.join(group.tenants)}; give every tenant a "
                "mask outside them"
            )
        for tenant in protected:
            problem = (
                f"another program's group {other.name} can fill ways {shared} of {tenant.name}"
            )
            if tenant.secure:
                raise RunError(f"{problem}, which is secure; move one of the two masks")
            yield problem
