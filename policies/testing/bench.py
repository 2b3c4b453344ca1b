"""Driving a policy from made-up counters, with no cache model."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import groupby
from types import MappingProxyType
from typing import Any

from ...models import (
    Allocation,
    DdioCounters,
    Decision,
    DeviceCounters,
    Duration,
    Limits,
    Observation,
    SeenTenant,
    SocketCounters,
    Tenant,
    TenantCounters,
    WayMask,
)
from ...models.decision import Call
from ...models.errors import suggest
from ...models.validator import validate
from ..policy import BrokenContract, Policy, checked
from ..transitions import Transition
from .synthetic import Rates, counted, made_up_limits, socket_counters, tenant_counters, updated

_UNCHANGED: Mapping[str, Any] = MappingProxyType({})


class Coverage:
    """Which transitions the benches that share it have taken.

    It is given a `StateMachine`, or pairs of states for a policy that only reports its `state`.
    """

    def __init__(self, transitions: Iterable[Transition[Any] | tuple[str, str]]) -> None:
        self._untaken: dict[object, str] = {
            each.label if isinstance(each, Transition) else each: (
                str(each) if isinstance(each, Transition) else " -> ".join(each)
            )
            for each in transitions
        }

    def untaken(self) -> list[str]:
        return list(self._untaken.values())

    def _note(self, state_before: str | None, decision: Decision) -> None:
        for taken in (*decision.transitions, (state_before or "", decision.state or "")):
            self._untaken.pop(taken, None)


class Bench:
    """One policy on a pretend machine. An answer that hardware would refuse fails an assertion.

    `tenants` maps names to the arguments of `arrive`. `limits` replaces `ways` and `sockets`.
    """

    def __init__(
        self,
        policy: Policy,
        tenants: Mapping[str, Mapping[str, Any]] = _UNCHANGED,
        *,
        ways: int = 11,
        sockets: int = 1,
        limits: Limits | None = None,
        coverage: Coverage | None = None,
    ) -> None:
        self.policy = policy
        self.limits = limits or made_up_limits(ways, sockets)
        self.allocation = Allocation.declared(self.limits)
        self.time_ns = 0
        self.decisions: list[Decision] = []
        self.state: str | None = None  # the last one reported
        self._coverage = coverage
        self._delay_ns = int(policy.interval)
        self._tenants: dict[str, Tenant] = {}
        self._rates: defaultdict[tuple[type, str | int], Rates] = defaultdict(dict)
        for name, declaration in tenants.items():
            self._admit(name, **declaration)
        self._ask("arrange", 0)

    @property
    def states(self) -> list[str]:
        """The states that the policy has gone through, without repeats in a row."""
        return [state for state, _ in groupby(d.state for d in self.decisions if d.state)]

    def arrive(self, name: str, **declaration: Any) -> Decision:
        """Adds a tenant, or declares one anew: any fields of `Tenant`, and `ways` or `mask`."""
        self._admit(name, **declaration)
        return self._ask("arrange", 0)

    def leave(self, name: str) -> Decision:
        del self._tenants[self._known(name)]
        self._rates.pop((TenantCounters, name), None)
        self.allocation = self.allocation.without(name)
        return self._ask("arrange", 0)

    def step(
        self,
        tenants: Mapping[str, Rates | None] = _UNCHANGED,
        *,
        ddio: Rates | None = _UNCHANGED,
        memory: Rates | None = _UNCHANGED,
        devices: Mapping[str, Rates | None] = _UNCHANGED,
        socket: int = 0,
        times: int = 1,
    ) -> Decision:
        """Lets `times` intervals pass, and returns the last decision.

        Counters are given per second, and keep their values until given again. A value may be a
        function of the allocation. None stands for a missing counter, or for all of someone's.
        """
        if times < 1 or not 0 <= socket < self.limits.sockets:
            last = self.limits.sockets - 1
            raise ValueError(f"allowed: times of 1 or more, and a socket from 0 to {last}")
        changes: list[tuple[type, str | int, Rates | None]] = [
            *((TenantCounters, self._known(name), rates) for name, rates in tenants.items()),
            *((DeviceCounters, name, rates) for name, rates in devices.items()),
            (DdioCounters, socket, ddio),
            (SocketCounters, socket, memory),
        ]
        for kind, whose, rates in changes:
            self._rates[kind, whose] = updated(self._rates[kind, whose], rates, kind)
        for _ in range(times):
            self.time_ns += self._delay_ns
            self._ask("step", self._delay_ns)
        return self.decisions[-1]

    def _known(self, name: str) -> str:
        if name not in self._tenants:
            raise LookupError(f"there is no tenant {name}; {suggest(name, self._tenants)}")
        return name

    def _admit(self, name: str, ways: int = 0, mask: object = None, **declared: Any) -> None:
        tenant = Tenant(name=name, **declared)
        others = [t for t in self._tenants.values() if t.socket == tenant.socket and t.name != name]
        fellow = next((t for t in others if t.group and t.group == tenant.group), None)
        if mask is not None:
            tenant = replace(tenant, initial_mask=WayMask.parse(mask))
        elif fellow:
            tenant = replace(tenant, initial_mask=fellow.initial_mask)
        elif ways:
            first = max((t.initial_mask.last + 1 for t in others if t.initial_mask), default=0)
            tenant = replace(tenant, initial_mask=WayMask.span(first, ways))
        if not tenant.cpus:
            taken = {cpu for other in others for cpu in other.cpus}
            lent = {cpu for other in others for cpu in self.allocation.cpus[other.name]}
            free = [core[0] for core in self.limits.cores[tenant.socket] if not taken & {*core}]
            free.sort(key=lent.__contains__)
            tenant = replace(tenant, cpus=tuple(free[: tenant.cores]))
        admitted = self.allocation.admit(tenant)
        # As in a run, a policy that has lent the newcomer's CPUs is asked to sort that out.
        declared_cpus = {each.name: each.cpus for each in (*self._tenants.values(), tenant)}
        validate(replace(admitted, cpus=declared_cpus), self.limits, declared_cpus)
        self._tenants[name], self.allocation = tenant, admitted

    def _observe(self, elapsed_ns: int) -> Observation:
        """With no time elapsed every counter is missing, as in a run's `arrange`."""
        rates, now = self._rates, (elapsed_ns, self.allocation)
        tenants = {}
        for name, tenant in self._tenants.items():
            counters = tenant_counters(rates[TenantCounters, name], tenant.cores, *now)
            tenants[name] = SeenTenant(**vars(tenant), **(counters if elapsed_ns else {}))
        return Observation(
            time_ns=self.time_ns,
            elapsed_ns=elapsed_ns,
            tenants=tenants,
            sockets=tuple(
                socket_counters(rates[SocketCounters, index], rates[DdioCounters, index], *now)
                if elapsed_ns
                else SocketCounters()
                for index in range(self.limits.sockets)
            ),
            devices={
                str(name): counted(DeviceCounters, given, *now)
                for (kind, name), given in rates.items()
                if kind is DeviceCounters and elapsed_ns
            },
            allocation=self.allocation,
            limits=self.limits,
        )

    def _ask(self, call: Call, elapsed_ns: int) -> Decision:
        self.seen = self._observe(elapsed_ns)
        try:
            decision = checked(getattr(self.policy, call)(self.seen), self.seen)
        except BrokenContract as error:
            who = f"{type(self.policy).__name__}.{call} at {Duration.from_ns(self.time_ns)}"
            raise AssertionError(f"{who} {error}") from None
        if self._coverage:
            self._coverage._note(self.state, decision)
        self.decisions.append(decision)
        self.state = decision.state or self.state
        self.allocation = replace(decision.allocation or self.allocation, why="")
        if decision.wake_after or call == "step":
            self._delay_ns = int(decision.wake_after or self.policy.interval)
        return decision
