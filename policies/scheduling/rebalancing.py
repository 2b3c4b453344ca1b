"""Moving batch jobs between sockets. A job that leaves its memory behind pays for each miss."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ...models import Allocation, Observation, Tenant
from .admission import free_cpus, seated, sockets_with_room


@dataclass(frozen=True)
class Rebalancer:
    seen: Observation
    stalls: Mapping[str, float]  # cycles a second that each running tenant waits for memory
    movable: list[Tenant]  # as admitted, so that `socket` is where their memory is

    def load(self, allocation: Allocation, socket: int) -> float:
        """A tenant that has not been measured counts as the average, core for core."""
        measured_cpus = sum(len(allocation.cpus[name]) for name in self.stalls)
        per_cpu = sum(self.stalls.values()) / max(measured_cpus, 1) or 1
        here = (name for group in allocation.sockets[socket].groups for name in group.tenants)
        return sum(self.stalls.get(name, per_cpu * len(allocation.cpus[name])) for name in here)

    def with_room(self, allocation: Allocation, job: Tenant, socket: int) -> Allocation | None:
        """Moves off the socket those that lose least by it, until the job fits, if it will."""

        def loss(other: Tenant) -> float:
            return self.stalls[other.name] * (1 if other.socket == socket else -1)

        for other in sorted(self._on(allocation, socket), key=loss):
            if len(free_cpus(self.seen, allocation, socket)) >= job.cores:
                break
            places = {*sockets_with_room(self.seen, allocation, other)} - {socket}
            if places:
                place = other.socket if other.socket in places else min(places)
                allocation = seated(self.seen, allocation, other, place)
        return allocation if socket in sockets_with_room(self.seen, allocation, job) else None

    def evened(self, allocation: Allocation, imbalance: float) -> Allocation | None:
        """One move or swap, if the extreme sockets' loads differ by that share of their sum."""
        loads = {each: self.load(allocation, each) for each in range(len(allocation.sockets))}
        heavy, light = max(loads, key=loads.__getitem__), min(loads, key=loads.__getitem__)
        gap = loads[heavy] - loads[light]
        if gap <= imbalance * (loads[heavy] + loads[light]):
            return None

        def gap_after(exchange: tuple[Tenant, Tenant | None]) -> float:
            going, coming = (self.stalls[each.name] if each else 0 for each in exchange)
            return abs(gap - 2 * (going - coming))

        best = min(self._exchanges(allocation, heavy, light), key=gap_after, default=None)
        if best is None or gap_after(best) >= gap:
            return None
        going, coming = best
        if coming:
            allocation = allocation.without(coming.name)
        allocation = seated(self.seen, allocation, going, light)
        return seated(self.seen, allocation, coming, heavy) if coming else allocation

    def _exchanges(
        self, allocation: Allocation, heavy: int, light: int
    ) -> Iterator[tuple[Tenant, Tenant | None]]:
        free = {each: len(free_cpus(self.seen, allocation, each)) for each in (heavy, light)}
        for going in self._on(allocation, heavy):
            for coming in None, *self._on(allocation, light):
                if -free[heavy] <= going.cores - (coming.cores if coming else 0) <= free[light]:
                    yield going, coming

    def _on(self, allocation: Allocation, socket: int) -> list[Tenant]:
        return [each for each in self.movable if allocation.socket_of(each.name) == socket]
