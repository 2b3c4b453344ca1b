from dataclasses import dataclass, replace
from math import isfinite, nan
from typing import Any

from ...models import Allocation, Decision, Duration, Need, Observation, SeenTenant, Tenant
from ...models.parsing.units import Share
from ..policy import Interval, Policy
from ..probes.allocation_search import AllocationOptions
from .admission import seated, sockets_with_room
from .probe_queue import ProbeQueue
from .rebalancing import Rebalancer


@dataclass
class _Watch:
    """What is remembered of a running tenant."""

    socket: int
    since_ns: int  # its start, or the last time that it was probed or on target
    is_job: bool = False
    probes: int = 0
    value: float = nan  # of the metric, in the last step
    stalls: float = nan  # cycles a second that it waited for memory


class DynamicPriority(Policy, AllocationOptions):
    """Probe each priority job for the partition that it needs, and keep batch jobs in the rest.

    After Eberhardt, UPC 2026. It also admits jobs, in order, and moves batch jobs between sockets.
    """

    needs = Need.ADMISSION, Need.CPUS, Need.MASKS, Need.STALL_COUNTERS

    reprobe: bool = True
    """Whether a job that stays below its target is probed again."""
    reprobe_after: Interval = Duration("20s")
    """How long it must stay there. This doubles with each probe."""
    rebalance: bool = True
    """Whether batch jobs are moved between sockets."""
    rebalance_every: Interval = Duration("30s")
    """The time between such moves."""
    imbalance: Share = 0.25
    """The gap in two sockets' memory stalls, as a share of their sum, that is evened out."""
    limit_batch: bool = False
    """Limits other jobs to the bandwidth that partitions leave, as the thesis does."""
    discover: bool = False
    """Ignores priorities and targets, and looks for jobs that gain sharply."""
    gain: Share = 0.4
    """The rise in IPCE that counts as sharp."""

    def __init__(self, **parameters: Any) -> None:
        super().__init__(**parameters)
        self._queues: list[ProbeQueue] = []
        self._watches: dict[str, _Watch] = {}
        self._rebalance_at_ns = int(self.rebalance_every)
        self._notes: list[str] = []
        self._counts = dict.fromkeys(("probes", "reprobes", "moves"), 0)

    def arrange(self, seen: Observation) -> Decision:
        """Cores and ways are handed on as soon as they are free, without waiting for a tick."""
        self._follow_tenants(seen)
        return self._decided(self._admitted(seen))

    def step(self, seen: Observation) -> Decision:
        self._follow_tenants(seen)
        for tenant in seen.tenants.values():
            self._observe(tenant, seen.time_ns)
        answers = [answer for queue in self._queues for answer in queue.serve(seen)]
        self._notes += [answer.why for answer in answers if answer.why]
        if self.rebalance and seen.time_ns >= self._rebalance_at_ns:
            self._rebalance_at_ns = seen.time_ns + self.rebalance_every
            seen = replace(seen, allocation=self._rebalanced(seen))
        soonest = min((answer.wake_after for answer in answers if answer.wake_after), default=None)
        wake_after = soonest if soonest and soonest < self.interval else None
        return replace(self._decided(self._admitted(seen)), wake_after=wake_after)

    def results(self) -> dict[str, Any]:
        return dict(self._counts)

    def _follow_tenants(self, seen: Observation) -> None:
        self._queues = self._queues or [
            ProbeQueue(seen.limits, socket, self) for socket in range(seen.limits.sockets)
        ]
        for name in [name for name in self._watches if name not in seen.tenants]:
            self._queues[self._watches.pop(name).socket].forget(name)
        for name, tenant in seen.tenants.items():
            watch = _Watch(seen.allocation.socket_of(name), seen.time_ns)
            watch = self._watches.setdefault(name, watch)
            if watch.probes and not (self.discover or tenant.critical):  # an event has demoted it
                self._queues[watch.socket].forget(name)
                watch.probes = 0

    def _observe(self, tenant: SeenTenant, now_ns: int) -> None:
        """Queues the tenant for a probe, if one is due."""
        name, watch = tenant.name, self._watches[tenant.name]
        queue, age_ns = self._queues[watch.socket], now_ns - watch.since_ns
        watch.value, watch.stalls = self.value(tenant), tenant.per_second(tenant.miss_stall_cycles)
        if not watch.probes:
            # No partition can give back more than the cycles that are lost to misses.
            may_gain = 1 - tenant.memory_ipce >= self.gain
            if age_ns >= self.warmup and (may_gain if self.discover else tenant.critical):
                self._request_probe(
                    name, "probes", watch.value + self.gain if self.discover else None
                )
        elif self.discover or name in queue.probes or not watch.value < (tenant.target_ipce or 0):
            watch.since_ns = now_ns
        elif (
            self.reprobe
            and age_ns >= self.reprobe_after << watch.probes - 1
            and queue.accountant.portions.get(name) != queue.reservation
            and queue.could_start(name)
        ):
            self._request_probe(name, "reprobes", None)

    def _request_probe(self, name: str, kind: str, worth: float | None) -> None:
        watch = self._watches[name]
        self._queues[watch.socket].waiting[name] = worth
        watch.probes += 1
        self._counts[kind] += 1

    def _admitted(self, seen: Observation) -> Allocation:
        allocation, jobs = seen.allocation, dict[str, Tenant](seen.tenants)
        for job in seen.queue:
            if not (sockets := sockets_with_room(seen, allocation, job)):
                break
            rebalancer = self._rebalancer(seen)
            if job.critical and not self.discover:
                socket = max(sockets, key=lambda each: self._uncommitted(each, jobs))
                best = max(range(len(self._queues)), key=lambda each: self._uncommitted(each, jobs))
                can_probe = [self._queues[each].could_start(job.name) for each in (socket, best)]
                roomy = can_probe == [False, True] and rebalancer.with_room(allocation, job, best)
                if self.rebalance and roomy:
                    allocation, socket = self._moved(roomy, f"for {job.name}'s probe"), best
            else:
                loads = {each: rebalancer.load(allocation, each) for each in sockets}
                socket = min(sockets, key=loads.__getitem__)
            allocation, jobs[job.name] = seated(seen, allocation, job, socket), job
            self._watches[job.name] = _Watch(socket, seen.time_ns, is_job=True)
            self._notes.append(f"{job.name} starts on socket {socket}")
        return allocation

    def _uncommitted(self, socket: int, running: dict[str, Tenant]) -> tuple[int, int, int]:
        """A priority job that has no result yet may need everything."""
        queue = self._queues[socket]
        unprobed = sum(
            running[name].critical and (not watch.probes or name in queue.waiting | queue.trials)
            for name, watch in self._watches.items()
            if watch.socket == socket
        )
        return -unprobed, queue.accountant.free_ways, queue.accountant.free_bandwidth_percent

    def _rebalanced(self, seen: Observation) -> Allocation:
        rebalancer, allocation = self._rebalancer(seen), seen.allocation
        if seen.queue and not sockets_with_room(seen, allocation, head := seen.queue[0]):
            for socket in range(len(self._queues)):
                if roomy := rebalancer.with_room(allocation, head, socket):
                    return self._moved(roomy, f"to admit {head.name}")
        evened = rebalancer.evened(allocation, self.imbalance)
        return self._moved(evened, "to even out memory stalls") if evened else allocation

    def _rebalancer(self, seen: Observation) -> Rebalancer:
        """Tenants stay where the scenario put them, and so does whoever has a device or ways."""
        stalls = {
            name: each.stalls for name, each in self._watches.items() if isfinite(each.stalls)
        }
        served = {name for queue in self._queues for name in queue.waiting | queue.accountant.masks}
        movable: list[Tenant] = [
            tenant
            for name, tenant in seen.tenants.items()
            if self._watches[name].is_job and name in stalls and name not in served
            if tenant.is_movable and not tenant.does_io and (self.discover or not tenant.critical)
        ]
        return Rebalancer(seen, stalls, movable)

    def _moved(self, allocation: Allocation, purpose: str) -> Allocation:
        for name, watch in self._watches.items():
            if (socket := allocation.socket_of(name)) != watch.socket:
                self._queues[watch.socket].forget(name)
                watch.socket = socket
                self._counts["moves"] += 1
                self._notes.append(f"{name} moves to socket {socket} {purpose}")
        return allocation

    def _decided(self, allocation: Allocation) -> Decision:
        for queue in self._queues:
            allocation = queue.written_into(allocation, self.limit_batch)
        why, self._notes = "; ".join(self._notes), []
        return Decision(allocation, why=why)
