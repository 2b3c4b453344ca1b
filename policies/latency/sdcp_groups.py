"""SDCP's groups on one socket: who holds which units, and what must be sanitized when they move."""

from math import ceil, isfinite

from ...models import Observation, Sanitize, Tenant, WayMask
from .shares import BATCH, RESOURCES, Core, Resource, Share, masks_of, tenants_on

_SPARE_UNITS = 1
_NOBODY = ".nobody"


class SdcpGroups:
    """The service holds the lowest ways, and whatever no batch group has."""

    def __init__(self, seen: Observation, socket: int, least_ways: int) -> None:
        self._socket, self._limits = socket, seen.limits
        self._least: dict[Resource, int] = {
            "core": 1,
            "way": min(max(least_ways, seen.limits.least_ways), seen.limits.ways),
        }
        self.service = Share.of_everything(_NOBODY, seen, socket)
        self._totals = {resource: self.service.held(resource) for resource in RESOURCES}
        self.batch: list[Share] = []
        self._secure_holders: dict[int | Core, str] = {}  # of ways and cores, when last asked

    @property
    def all(self) -> list[Share]:
        return [self.service, *self.batch]

    @property
    def enabled(self) -> list[Share]:
        return [each for each in self.batch if each.enabled]

    @property
    def disabled(self) -> list[Share]:
        return [each for each in self.batch if not each.enabled]

    def regroup(self, seen: Observation) -> None:
        """Groups keep what they hold, unless a new service has come, which gets everything."""
        tenants = tenants_on(seen, self._socket)
        service = next((each for each in tenants if each.target_latency_seconds), None)
        if service is None or service.name != self.service.name:
            self.disable_all()
        self.service.name = service.name if service else _NOBODY
        self.service.tenants = (service.name,) if service else ()
        self.service.secure = bool(service and service.secure)
        self._regroup_batch([each for each in tenants if each is not service])
        if service is None:
            fitting = min(self._totals[each] // self._least[each] for each in RESOURCES)
            self.service.deal(self.batch[: min(fitting, self._limits.classes - 1)])

    def needed(self, resource: Resource, load: float) -> int:
        """By the service, which takes the whole socket at its peak."""
        total = self._totals[resource]
        return max(ceil(load * total), self._least[resource]) if isfinite(load) else total

    def available(self, resource: Resource, load: float) -> int:
        return max(self.service.held(resource) - self.needed(resource, load) - _SPARE_UNITS, 0)

    def can_enable(self, load: float) -> bool:
        has_class = len(self.enabled) + 2 < self._limits.classes
        return has_class and all(self.available(r, load) >= self._least[r] for r in RESOURCES)

    def enable_next(self) -> None:
        taker = self.disabled[0]
        for resource in RESOURCES:
            self.service.give(taker, resource, self._least[resource])

    def disable_all(self) -> None:
        for share in self.batch:
            share.give_all(self.service)

    def grow_batch(self, resource: Resource) -> None:
        """The group with the least for each tenant gets it."""
        taker = min(self.enabled, key=lambda each: each.held(resource) / len(each.tenants))
        self.service.give(taker, resource)

    def givers(self, resource: Resource) -> list[Share]:
        return [each for each in self.enabled if each.held(resource) > self._least[resource]]

    def shrink_batch(self) -> None:
        """A core and a way, each from the group with the most for each tenant."""
        for resource in RESOURCES:
            if givers := self.givers(resource):
                giver = max(givers, key=lambda each: each.held(resource) / len(each.tenants))
                giver.give(self.service, resource)

    def released(self) -> tuple[Sanitize, ...]:
        """The ways and cores that have left a secure group since the last call."""
        before, self._secure_holders = (
            self._secure_holders,
            {
                unit: share.name
                for share, mask in masks_of(self.all)
                for unit in (*mask, *share.cores)
                if share.secure
            },
        )
        left = [unit for unit, name in before.items() if self._secure_holders.get(unit) != name]
        ways = WayMask(sum(1 << unit for unit in left if isinstance(unit, int)))
        cpus = sorted(cpu for unit in left if isinstance(unit, tuple) for cpu in unit)
        return (Sanitize(socket=self._socket, ways=ways or None, cpus=tuple(cpus)),) if left else ()

    def _regroup_batch(self, tenants: list[Tenant]) -> None:
        members: dict[str, tuple[str, ...]] = {}
        for tenant in tenants:
            name = tenant.name if tenant.secure else BATCH
            members[name] = (*members.get(name, ()), tenant.name)
        for share in self.batch:
            if share.name not in members:
                share.give_all(self.service)
        staying = {share.name: share for share in self.batch if share.name in members}
        for name, names in members.items():
            staying.setdefault(name, Share(name, secure=name != BATCH)).tenants = names
        self.batch = list(staying.values())
