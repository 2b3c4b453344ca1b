"""What `auto` controls, and the single steps from one such plan to the next.

Every mask starts at way 0, so a tenant is limited by its width alone. The upper ways are then left
to those who are not limited, and to DDIO. Only best-effort tenants are ever limited.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from math import inf
from typing import Self

from ...models import Allocation, Group, Observation, WayMask

_LEAST_MISSES_PER_SECOND = 1e5  # fewer press on nobody
_LEAKING_MISS_RATIO = 0.03
_THROTTLE_PERCENTS = 30, 10


@dataclass(frozen=True)
class Plan:
    """A tenant that is not named has every way and full bandwidth."""

    ddio: tuple[WayMask, ...]  # by socket
    ways: Mapping[str, int] = field(default_factory=dict)
    bandwidth_percent: Mapping[str, int] = field(default_factory=dict)

    def with_ways(self, ways: Mapping[str, int]) -> Self:
        return replace(self, ways={**self.ways, **ways})

    def narrows_only(self, before: "Plan") -> str | None:
        """The tenant whose ways it changes, if that is one alone and it gets fewer."""
        changed = [name for name, ways in self.ways.items() if ways != before.ways.get(name)]
        is_narrower = len(changed) == 1 and self.ways[changed[0]] < before.ways.get(changed[0], inf)
        return changed[0] if is_narrower else None

    def at_worst(self, before: "Plan") -> Self:
        """If it widens one tenant's mask, the narrowing of others may not make up for that."""
        if not any(self.ways[name] > ways for name, ways in before.ways.items()):
            return self
        return replace(self, ways={n: max(w, self.ways[n]) for n, w in before.ways.items()})

    def is_as_loose_as(self, other: "Plan") -> bool:
        """No tenant has less than in the other, and DDIO has no more."""
        limits = (self.ways, other.ways), (self.bandwidth_percent, other.bandwidth_percent)
        return all(a.ways <= b.ways for a, b in zip(self.ddio, other.ddio, strict=True)) and all(
            mine[name] >= theirs.get(name, inf) for mine, theirs in limits for name in mine
        )

    def allocation(self, seen: Observation) -> Allocation:
        """Tenants with the same limits share a class."""
        total, allocation = seen.limits.ways, seen.allocation.unpartitioned()
        classes: dict[tuple[int, int, int], list[str]] = {}
        for name in seen.tenants:
            limits = self.ways.get(name, total), self.bandwidth_percent.get(name, 100)
            if limits != (total, 100):
                classes.setdefault((allocation.socket_of(name), *limits), []).append(name)
        for (socket, ways, percent), names in classes.items():
            group = Group(names[0], WayMask.span(0, ways), tuple(names), percent)
            allocation = allocation.with_group(group, socket=socket)
        for socket, mask in enumerate(self.ddio):
            allocation = allocation.with_ddio(mask, socket=socket)
        return allocation


Step = tuple[Plan, str]
"""With what it does, in words."""


def tighter(plan: Plan, seen: Observation, is_urgent: bool) -> Iterator[Step]:
    """The likeliest to help first. It `is_urgent` if a critical tenant is off its target."""
    limits = seen.limits
    for socket, counted in enumerate(seen.sockets):
        ddio, pressing = plan.ddio[socket], _pressing(seen, socket)
        widths = {name: plan.ways.get(name, limits.ways) for name in pressing}
        for ways in (limits.least_ways, limits.ways // 3) if is_urgent and pressing else ():
            narrowed = {
                name: min(now, max(ways, limits.least_ways)) for name, now in widths.items()
            }
            yield plan.with_ways(narrowed), f"all best-effort tenants in {_ways(ways)}"
        for name in pressing:
            yield plan.with_ways({name: limits.least_ways}), f"{name} in {_ways(limits.least_ways)}"
        for count in range(2, len(pressing) + 1):  # one stream does as much harm as several
            together = dict.fromkeys(pressing[:count], limits.least_ways)
            yield plan.with_ways(together), f"{', '.join(together)} in {_ways(limits.least_ways)}"
        if counted.ddio.write_miss_ratio > _LEAKING_MISS_RATIO:
            below = max(ddio.first if ddio else limits.ways, limits.least_ways)
            moved = {name: min(now, below) for name, now in widths.items()}
            yield plan.with_ways(moved), "best-effort tenants off DDIO's ways"
            for ways in ddio.ways + 2, limits.ways // 2 + 1:
                if limits.adjustable_ddio and ddio.ways < ways <= limits.ways // 2 + 1:
                    top = WayMask.span(limits.ways - ways, ways)
                    wider = (*plan.ddio[:socket], top, *plan.ddio[socket + 1 :])
                    yield replace(plan, ddio=wider), f"DDIO in {ways} ways"
        for name, now in widths.items():
            for ways in now // 2, now // 4:
                if ways > limits.least_ways:
                    yield plan.with_ways({name: ways}), f"{name} in {ways} ways"
        for percent in _THROTTLE_PERCENTS if is_urgent and limits.classes_with_mba else ():
            for name in pressing:
                if percent < plan.bandwidth_percent.get(name, 100):
                    slower = {**plan.bandwidth_percent, name: percent}
                    yield replace(plan, bandwidth_percent=slower), f"{name} at {percent}% bandwidth"


def looser(plan: Plan, seen: Observation, first: Plan) -> Iterator[Step]:
    """Back towards the `first` plan, for limits that are no longer worth their cost.

    Small steps come first, since they put a critical tenant at least risk.
    """
    total = seen.limits.ways
    for name in plan.bandwidth_percent:
        rest = {other: each for other, each in plan.bandwidth_percent.items() if other != name}
        yield replace(plan, bandwidth_percent=rest), f"{name} at full bandwidth"
    limited = {name: now for name, now in plan.ways.items() if now < total}
    if len(limited) > 1:  # in an inclusive cache, those who share a way empty each other's L2
        wider = {name: min(2 * now + 1, total) for name, now in limited.items()}
        yield plan.with_ways(wider), "every limited tenant in more ways"
    for name, now in limited.items():
        for ways in (min(each, total) for each in (2 * now + 1, 4 * now + 3, total)):
            yield plan.with_ways({name: ways}), f"{name} in {ways} ways"
        rivals = _pressing(seen, seen.allocation.socket_of(name))
        swapped = dict.fromkeys(rivals, seen.limits.least_ways) | {name: total}
        yield plan.with_ways(swapped), f"{name} in every way, and its rivals in the fewest"
    yield replace(plan, ddio=first.ddio), "DDIO in its first ways"


def _pressing(seen: Observation, socket: int) -> list[str]:
    """Best-effort tenants that fill the cache, or may, with the fastest first."""
    rates = {
        name: tenant.per_second(tenant.llc_misses)
        for name, tenant in seen.tenants.items()
        if not tenant.critical and seen.allocation.socket_of(name) == socket
    }
    names = [name for name, rate in rates.items() if not rate < _LEAST_MISSES_PER_SECOND]
    return sorted(names, key=lambda name: -rates[name])


def _ways(count: int) -> str:
    return "1 way" if count == 1 else f"{count} ways"
