import re
from collections.abc import Collection, Mapping
from typing import Annotated

from pydantic import BeforeValidator

from ...models import Allocation, Group, InputError, Need, Observation, Tenant, WayMask
from ...models.errors import suggest
from ..policy import Policy

_EVERYONE_ELSE = "*"
_SHARE = re.compile(r"\s*(\w+)\s*(?:@\s*(\d{1,3})\s*%?\s*)?")
_AFTER_A_SHARE = re.compile(rf"(.+?):({_SHARE.pattern})(?:,\s*|$)")


def _share(written: object) -> tuple[WayMask, int]:
    if not (match := _SHARE.fullmatch(str(written))):
        raise ValueError("expected a mask, or a mask and a bandwidth such as 0x00f@50%")
    return WayMask.parse(match[1]), int(match[2] or 100)


def written_share(mask: WayMask, bandwidth_percent: int) -> str:
    return f"{mask}" if bandwidth_percent == 100 else f"{mask}@{bandwidth_percent}%"


def _shares(written: object) -> dict[str, str]:
    if not isinstance(written, Mapping):
        if _AFTER_A_SHARE.sub("", str(written)):
            raise ValueError("expected tenants and masks, such as web:0x7f0,batch:0x00f@50%")
        written = {match[1]: match[2] for match in _AFTER_A_SHARE.finditer(str(written))}
    return {name: written_share(*_share(share)) for name, share in written.items()}


class Fixed(Policy):
    """Hold one given allocation: fixed,masks=web:0x7f0,batch:0x00f@50%,ddio_ways=3.

    Every tenant needs a mask, by its name or its group's, unless `*` gives one to the rest.
    Tenants with the same mask and bandwidth share a class. DDIO's ways are set once, at the start.
    """

    needs = (Need.MASKS,)

    masks: Annotated[Mapping[str, str], BeforeValidator(_shares)] = {}
    ddio_ways: int | None = None

    def check(self, tenants: Collection[Tenant]) -> None:
        for tenant in tenants if self.masks else ():
            self._key_for(tenant.name, tenant.group)

    def arrange(self, seen: Observation) -> Allocation:
        groups = {name: tenant.group for name, tenant in seen.tenants.items()}
        allocation = self.laid_out(seen.allocation, groups)
        if self.ddio_ways is None or seen.time_ns:
            return allocation
        return allocation.with_ddio(self.ddio_ways)

    def laid_out(self, before: Allocation, groups: Mapping[str, str | None]) -> Allocation:
        """`groups` gives each tenant's declared group, if it has one."""
        if not self.masks:
            return before
        classes: dict[tuple[int, WayMask, int], list[str]] = {}
        for name, group in groups.items():
            key = self._key_for(name, group)
            classes.setdefault((before.socket_of(name), *_share(self.masks[key])), []).append(name)
        allocation = before.unpartitioned(why="the given allocation")
        for (socket, mask, bandwidth_percent), names in classes.items():
            if (mask, bandwidth_percent) != (allocation.sockets[socket].all_ways, 100):
                shared = Group(names[0], mask, tuple(names), bandwidth_percent)
                allocation = allocation.with_group(shared, socket=socket)
        return allocation

    def _key_for(self, name: str, group: str | None) -> str:
        for key in name, group, _EVERYONE_ELSE:
            if key is not None and key in self.masks:
                return key
        hint = suggest(name, self.masks)
        raise InputError(f"masks has none for {name}; {hint}. `*` gives one to all the rest")
