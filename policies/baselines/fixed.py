import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Annotated

from pydantic import BeforeValidator

from ...models import Allocation, Group, InputError, Limits, Need, Observation, Tenant, WayMask
from ...models.errors import suggest
from ...models.parsing.cpu_list import format_cpus, parse_cpus
from ..policy import Policy

_EVERYONE_ELSE = "*"
_SHARE = re.compile(r"\s*(\w+)\s*(?:@\s*(\d{1,3})\s*%?\s*)?")
_CPUS = re.compile(r"\d{1,4}(-\d{1,4})?([+,]\d{1,4}(-\d{1,4})?)*")
_AFTER_A_SHARE = re.compile(rf"(.+?):({_SHARE.pattern})(?:,\s*|$)")


def _share(written: object) -> tuple[WayMask, int]:
    if not (match := _SHARE.fullmatch(str(written))):
        raise ValueError("expected a mask, or a mask and a bandwidth such as 0x00f@50%")
    return WayMask.parse(match[1]), int(match[2] or 100)


def written_share(mask: WayMask, bandwidth_percent: int) -> str:
    return f"{mask}" if bandwidth_percent == 100 else f"{mask}@{bandwidth_percent}%"


def shares_of(written: object) -> dict[str, str]:
    if not isinstance(written, Mapping):
        if _AFTER_A_SHARE.sub("", str(written)):
            raise ValueError("expected tenants and masks, such as web:0x7f0,batch:0x00f@50%")
        written = {match[1]: match[2] for match in _AFTER_A_SHARE.finditer(str(written))}
    return {name: written_share(*_share(share)) for name, share in written.items()}


def _cpu_lists(written: object) -> dict[str, str]:
    """A comma parts tenants, so a plus parts the ranges of one."""
    if not isinstance(written, Mapping):
        pairs = (each.rpartition(":") for each in str(written).split(","))
        written = {name.strip(): cpus for name, _, cpus in pairs}
    lists = {name: str(cpus).strip() for name, cpus in written.items()}
    if not all(name and _CPUS.fullmatch(cpus) and _cpus(cpus) for name, cpus in lists.items()):
        raise ValueError("expected tenants and CPUs, such as web:8-9+72-73,batch:16")
    return lists


def _cpus(written: str) -> tuple[int, ...]:
    return tuple(dict.fromkeys(parse_cpus(written.replace("+", ","))))


def written_cpus(cpus: Iterable[int]) -> str:
    return format_cpus(cpus).replace(",", "+")


class Fixed(Policy):
    """Hold one given allocation: fixed,masks=web:0x7f0,batch:0x00f@50%,ddio_ways=3.

    Every tenant needs a mask, by its name or its group's, unless `*` gives one to the rest.
    Tenants with the same mask and bandwidth share a class. A limit in GB/s stays as declared.
    `cpus=web:8-9+72-73` moves a tenant. DDIO's ways are set once, at the start.
    """

    needs = frozenset({Need.MASKS})

    masks: Annotated[Mapping[str, str], BeforeValidator(shares_of)] = {}
    """Each tenant's or group's mask, and perhaps its MBA setting."""
    cpus: Annotated[Mapping[str, str], BeforeValidator(_cpu_lists)] = {}
    """New CPUs for some tenants."""
    ddio_ways: int | None = None
    """DDIO's ways. By default they stay as declared."""

    def check(self, tenants: Collection[Tenant]) -> None:
        for tenant in tenants if self.masks else ():
            self._key_for(tenant.name, tenant.group)

    def check_names(self, tenants: Collection[Tenant]) -> None:
        """Against all that will ever run, since a misspelt one would keep its CPUs or get `*`."""
        names = {tenant.name for tenant in tenants}
        groups = {tenant.group for tenant in tenants if tenant.group} | {_EVERYONE_ELSE}
        for key, known in ("masks", names | groups), ("cpus", names):
            if name := min(getattr(self, key).keys() - known, default=None):
                raise InputError(f"{key} names no tenant {name}; {suggest(name, sorted(names))}")

    def arrange(self, seen: Observation) -> Allocation:
        allocation = self.laid_out(seen.allocation, seen.tenants, seen.limits)
        if self.ddio_ways is None or seen.time_ns:
            return allocation
        return allocation.with_ddio(self.ddio_ways)

    def laid_out(
        self, before: Allocation, tenants: Mapping[str, Tenant], limits: Limits
    ) -> Allocation:
        for name in (name for name in tenants if name in self.cpus):
            cpus = _cpus(self.cpus[name])
            sockets = (each for each in range(limits.sockets) if cpus[0] in limits.cpus(each))
            before = before.admit(replace(tenants[name], socket=next(sockets, 0), cpus=cpus))
        if not self.masks:
            return before
        classes: dict[tuple[int, WayMask, int, object], list[str]] = {}
        for name, tenant in tenants.items():
            share = self.share_for(name, tenant.group)
            # A class shares one limit in GB/s, so tenants with their own must stay apart.
            rate = tenant.initial_most_bytes_per_second
            limit = rate and (tenant.group or name, rate)
            classes.setdefault((before.socket_of(name), *share, limit), []).append(name)
        allocation = before.unpartitioned(why="the given allocation")
        for (socket, mask, percent, _), names in classes.items():
            rate = tenants[names[0]].initial_most_bytes_per_second
            if (mask, percent, rate) != (limits.all_ways, 100, None):
                shared = Group(names[0], mask, tuple(names), percent, rate)
                allocation = allocation.with_group(shared, socket=socket)
        return allocation

    def share_for(self, name: str, group: str | None) -> tuple[WayMask, int]:
        """A tenant's mask and MBA setting."""
        return _share(self.masks[self._key_for(name, group)])

    def _key_for(self, name: str, group: str | None) -> str:
        for key in name, group, _EVERYONE_ELSE:
            if key is not None and key in self.masks:
                return key
        hint = suggest(name, self.masks)
        raise InputError(f"masks has none for {name}; {hint}. `*` gives one to all the rest")
