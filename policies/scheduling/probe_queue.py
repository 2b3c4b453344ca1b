"""One socket's queue for probes, the probes that are running, and the partitions that they left."""

from dataclasses import fields, replace

from ...models import Allocation, Decision, Duration, Limits, Observation
from ..probes.accountant import Accountant, Portion
from ..probes.allocation_search import AllocationOptions, AllocationProbe
from ..probes.isolation import Isolation


class ProbeQueue:
    """A probe reserves the most that it may try, and its result replaces that at once."""

    def __init__(self, limits: Limits, socket: int, options: AllocationOptions) -> None:
        self.accountant = Accountant(limits, socket)
        self.waiting: dict[str, float | None] = {}  # in order, with what each must be worth
        self.probes: dict[str, AllocationProbe] = {}
        self.trials: dict[str, Portion] = {}
        given = {each.name: getattr(options, each.name) for each in fields(AllocationOptions)}
        self._options = replace(AllocationOptions(**given), warmup=Duration("0s"))
        most_ways = self.accountant.free_ways
        self.reservation = options.buffered(max(options.candidates(limits, most_ways)), most_ways)

    def could_start(self, name: str) -> bool:
        return not self.waiting and self.accountant.fits(name, self.reservation)

    def forget(self, name: str) -> None:
        """Releases all that a job held or waited for."""
        if probe := self.probes.pop(name, None):
            probe.close()
        self.waiting.pop(name, None)
        self.trials.pop(name, None)
        self.accountant.release(name)

    def serve(self, seen: Observation) -> list[Decision]:
        """Steps the probes, then starts those at the head of the queue that fit."""
        answers = [probe.step(seen) for probe in self.probes.values()]
        self.probes = {name: probe for name, probe in self.probes.items() if not probe.done}
        for name, worth in list(self.waiting.items()):
            if not self.accountant.grant(name, self.reservation):
                break
            del self.waiting[name]
            reserved = _Reservation(seen, name, self)
            probe = AllocationProbe(seen, name, self._options, isolation=reserved, worth=worth)
            self.probes[name] = probe
            answers.append(probe.step(seen))
        return [answer for answer in answers if isinstance(answer, Decision)]

    def written_into(self, allocation: Allocation, limit_default: bool) -> Allocation:
        allocation = self.accountant.written_into(allocation, limit_default)
        for name, portion in self.trials.items():
            mask = self.accountant.masks[name]
            allocation = allocation.with_mask(name, mask.span(mask.first, portion.ways))
            allocation = allocation.with_bandwidth(name, portion.bandwidth_percent or 100)
        return allocation


class _Reservation(Isolation):
    """It only records what is held. The queue writes all of them into the allocation at once."""

    def __init__(self, seen: Observation, tenant: str, queue: ProbeQueue) -> None:
        super().__init__(seen, tenant)
        self._queue = queue

    @property
    def available(self) -> Portion:
        accountant, held = self._queue.accountant, self._queue.reservation
        percent = accountant.free_bandwidth_percent + (held.bandwidth_percent or 0)
        return Portion(accountant.free_ways + held.ways, percent)

    def tried(self, allocation: Allocation, portion: Portion) -> Allocation:
        self._queue.trials[self.tenant] = portion
        return allocation

    def kept(self, allocation: Allocation, portion: Portion) -> Allocation:
        del self._queue.trials[self.tenant]
        self._queue.accountant.grant(self.tenant, portion)
        return allocation

    def undone(self, allocation: Allocation) -> Allocation:
        del self._queue.trials[self.tenant]
        self._queue.accountant.release(self.tenant)
        return allocation
