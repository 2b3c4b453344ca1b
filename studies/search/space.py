"""The static allocations that a scenario allows."""

from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations, product
from math import prod
from operator import contains, ne
from typing import NamedTuple, Self

from ...backends.plan.timeline import Change, SetDdio, Timeline
from ...backends.recipes.choice import fixed_allocation
from ...backends.recipes.classes import Membership, classes_of
from ...models import InputError, Limits, Tenant, WayMask
from ...models.errors import suggest
from ...models.limits import BANDWIDTH_STEP_PERCENT
from ...policies.baselines.fixed import Fixed, written_cpus, written_share
from ...scenarios import Scenario
from ...scenarios.schema.policy_choice import PolicyChoice
from . import secure_ways
from .placing import moved_cpus, socket_choices

USUAL_KNOBS = "ways", "ddio", "bandwidth"
KNOBS = *USUAL_KNOBS, "placement"  # which takes more than resctrl, so it must be asked for
MOST_UNITS = 64


class WayRange(NamedTuple):
    first: int
    end: int  # one past its last way
    bandwidth_percent: int = 100

    @property
    def mask(self) -> WayMask:
        return WayMask.span(self.first, self.end - self.first)


class Candidate(NamedTuple):
    shares: tuple[WayRange, ...]  # by unit
    ddio_ways: int
    sockets: tuple[int, ...]  # by unit

    @property
    def units_by_socket(self) -> dict[int, list[int]]:
        found: dict[int, list[int]] = {}
        for unit, socket in enumerate(self.sockets):
            found.setdefault(socket, []).append(unit)
        return found


@dataclass(frozen=True)
class Space:
    """A unit is a tenant, or a declared group. Each gets any run of ways, so masks may overlap."""

    limits: Limits
    units: tuple[tuple[Tenant, ...], ...]
    declared: Candidate
    knobs: frozenset[str]
    socket_choices: tuple[tuple[int, ...], ...]  # by unit
    # A fit's policies are run on the operator's own scenario, so they must spell out what differs.
    is_fitted: bool = False
    has_others: bool = False  # jobs, or tenants that a fit left out, which keep every way
    roaming: frozenset[int] = frozenset()  # units that take a class on every L3
    is_ddio_in_policy: bool = False  # and not as the scenario declares it
    is_ddio_on_top: bool = True  # or else a number of ways would move it there
    moved_by_policy: frozenset[str] = frozenset()  # tenants that are not on their declared CPUs
    # Only if a tenant roams or is `everything_else`, since counting classes from it is slow.
    timeline: Timeline | None = field(default=None, compare=False, repr=False)

    @classmethod
    def of(cls, scenario: Scenario, knobs: Collection[str] = USUAL_KNOBS) -> Self:
        for knob in set(knobs) - set(KNOBS):
            raise InputError(f"{knob} cannot be searched; {suggest(knob, KNOBS)}")
        timeline, limits = scenario.timeline, scenario.timeline.limits
        tenants, ddio = _as_held(scenario)
        units: dict[Hashable, list[Tenant]] = {}
        for tenant in tenants:  # a `fixed` policy may part a group
            held = tenant.socket, tenant.initial_mask, tenant.initial_bandwidth_percent
            units.setdefault((tenant.group or tenant.name, held), []).append(tenant)
        if not 1 <= len(units) <= MOST_UNITS:
            raise InputError(
                f"a search takes 1 to {MOST_UNITS} tenants or groups, and this scenario has "
                f"{len(units)}"
            )
        shares = []
        for tenant, *_ in units.values():
            mask = tenant.initial_mask or limits.all_ways
            if "ways" not in knobs and mask.ways <= mask.last - mask.first:
                raise InputError(
                    f"the mask of {tenant.name}, {mask}, has holes, and a search tries only "
                    "contiguous masks; add ways to what it searches"
                )
            shares.append(WayRange(mask.first, mask.last + 1, tenant.initial_bandwidth_percent))
        # An event would undo the advice's DDIO mask.
        keeps_ddio = not any(isinstance(each, SetDdio) and each.at_ns for each in timeline.events)
        choices = [socket_choices(timeline, unit) for unit in units.values()]
        members, declared = Membership.of(timeline), timeline.measured_tenants
        unit_of = {tenant.name: n for n, unit in enumerate(units.values()) for tenant in unit}
        applies = {
            "ways": True,
            "ddio": bool(ddio) and keeps_ddio and any(tenant.does_io for tenant in tenants),
            "bandwidth": limits.classes_with_mba > 0,
            "placement": max(map(len, choices)) > 1,
        }
        return cls(
            limits,
            tuple(map(tuple, units.values())),
            Candidate(tuple(shares), ddio.ways, tuple(each[0] for each in choices)),
            frozenset(knob for knob in knobs if applies[knob]),
            tuple(each if "placement" in knobs else each[:1] for each in choices),
            bool(scenario.settings.guessed or scenario.settings.alternatives),
            bool(scenario.settings.left_out or timeline.job_kinds),
            frozenset(unit for name, unit in unit_of.items() if name in members.roaming),
            ddio != timeline.measured_ddio,
            not ddio or ddio.last == limits.ways - 1,
            frozenset(each.name for each in tenants if each.cpus != declared[each.name].cpus),
            timeline if members.roaming or members.everything_else else None,
        )

    @property
    def shared(self) -> Candidate:
        return self.declared._replace(shares=(WayRange(0, self.limits.ways),) * len(self.units))

    @property
    def size(self) -> int:
        """Counting those that need too many classes or cores."""
        masks = int(len(self._choices(0)) ** len(self.units))
        return masks * len(self._ddio_choices()) * prod(map(len, self.socket_choices))

    def everything(self) -> Iterator[Candidate]:
        shares = product(*map(self._choices, range(len(self.units))))
        parts = product(shares, self._ddio_choices(), product(*self.socket_choices))
        return filter(self.allows, map(Candidate._make, parts))

    def allows(self, candidate: Candidate) -> bool:
        limits = self.limits
        for share, declared in zip(candidate.shares, self.declared.shares, strict=True):
            if not (
                0 <= share.first <= share.end - limits.least_ways
                and share.end <= limits.ways
                and BANDWIDTH_STEP_PERCENT <= share.bandwidth_percent <= 100
                and ("ways" in self.knobs or share[:2] == declared[:2])
                and ("bandwidth" in self.knobs or share[2] == declared[2])
            ):
                return False
        for_io = limits.ddio_takes_class and candidate.ddio_ways > 0
        for classes in self._classes(candidate):
            throttled = any(share.bandwidth_percent < 100 for share in classes)
            if len(classes) + for_io >= (limits.classes_with_mba if throttled else limits.classes):
                return False
        return (
            candidate.ddio_ways in self._ddio_choices()
            and all(map(contains, self.socket_choices, candidate.sockets))
            and moved_cpus(self.units, candidate.sockets, limits) is not None
            and self._keeps_secure_ways(candidate)
            and self._has_a_recipe(candidate, for_io)
        )

    def sparing_secure(self, candidate: Candidate) -> Candidate:
        """Rules of thumb and steps know nothing of secure tenants, so few would be allowed."""
        if not self._secure_ways or not all(0 <= a < b for a, b, _ in candidate.shares):
            return candidate
        masks, all_ways = [share.mask for share in candidate.shares], self.limits.all_ways
        masks = secure_ways.keeping(self._secure_ways, masks, candidate.sockets, all_ways)
        pairs = zip(candidate.shares, masks, strict=True)
        shares = (share._replace(first=mask.first, end=mask.last + 1) for share, mask in pairs)
        return candidate._replace(shares=tuple(shares))

    def complexity(self, candidate: Candidate) -> tuple[int, ...]:
        """What it asks of an operator: DDIO's mask, moves, throttles, risky masks, then classes.

        Skylake may widen a mask that holds just one of the default I/O ways. Who gets the ways that
        two masks share in part depends on the replacement rule, which is seldom known.
        """
        io_ways = self.limits.default_ddio
        masks = [share.mask for share in candidate.shares]
        by_socket = [{masks[u] for u in units} for units in candidate.units_by_socket.values()]
        return (
            candidate.ddio_ways != self.declared.ddio_ways,
            sum(map(ne, candidate.sockets, self.declared.sockets)),
            sum(share.bandwidth_percent < 100 for share in candidate.shares),
            sum(mask.overlaps(io_ways) and bool(io_ways - mask) for mask in masks),
            sum(a != b and a.overlaps(b) for own in by_socket for a, b in combinations(own, 2)),
            sum(map(len, self._classes(candidate))),
        )

    def policy(self, candidate: Candidate) -> PolicyChoice:
        shares = [(share.mask, share.bandwidth_percent) for share in candidate.shares]
        moved = {t.name: t.cpus for e in self.units for t in e if t.name in self.moved_by_policy}
        moved |= moved_cpus(self.units, candidate.sockets, self.limits) or {}
        cpus = ",".join(f"{name}:{written_cpus(each)}" for name, each in moved.items())
        return self._fixed(shares, candidate.ddio_ways, {"cpus": cpus} if cpus else {})

    def written_shares(self, candidate: Candidate) -> dict[str, str]:
        """By tenant, as `fixed` takes them."""
        return self._by_tenant([(each.mask, each.bandwidth_percent) for each in candidate.shares])

    def _by_tenant(self, shares: Sequence[tuple[WayMask, int]]) -> dict[str, str]:
        pairs = zip(self.units, shares, strict=True)
        return {tenant.name: written_share(*share) for unit, share in pairs for tenant in unit}

    def spelt_out(self, present: PolicyChoice) -> PolicyChoice:
        """`static` would be another allocation on the scenario that a fit was made from, if that
        holds its partitions in a policy or does not declare them."""
        all_ways, ddio_ways = self.limits.all_ways, self.declared.ddio_ways
        shares = [(t.initial_mask or all_ways, t.initial_bandwidth_percent) for t, *_ in self.units]
        is_usual = {*shares} == {(all_ways, 100)} and not self._names_ddio(ddio_ways)
        if is_usual or present.name != "static" or not self.is_fitted:
            return present
        return self._fixed(shares, ddio_ways, {})

    def _fixed(
        self, shares: Sequence[tuple[WayMask, int]], ddio_ways: int, keys: dict[str, str]
    ) -> PolicyChoice:
        masks = [f"{name}:{share}" for name, share in self._by_tenant(shares).items()]
        masks += [f"*:{self.limits.all_ways}"] * self.has_others
        ddio = {"ddio_ways": ddio_ways} if self._names_ddio(ddio_ways) else {}
        return PolicyChoice("fixed", Fixed, {"masks": ",".join(masks), **keys, **ddio})

    def _names_ddio(self, ways: int) -> bool:
        is_default = ways in (self.limits.default_ddio.ways, 0)
        is_declared = ways == self.declared.ddio_ways and not self.is_ddio_in_policy
        return not is_declared or (self.is_fitted and self.is_ddio_on_top and not is_default)

    def _classes(self, candidate: Candidate) -> list[list[WayRange]]:
        """By socket, without the default one. A unit with a limit in GB/s keeps its own."""
        default, shares = {WayRange(0, self.limits.ways)}, candidate.shares
        return [
            [
                *{shares[unit] for unit in units if unit not in self._rate_limited} - default,
                *(shares[unit] for unit in units if unit in self._rate_limited),
                *{shares[unit] for unit in self.roaming.difference(units)} - default,
            ]
            for units in candidate.units_by_socket.values()
        ]

    def _has_a_recipe(self, candidate: Candidate, for_io: bool) -> bool:
        """A recipe takes more classes if a tenant roams, or if the default class is limited."""
        limits, timeline = self.limits, self.timeline
        if limits.sockets == 1 or not timeline or len(self.units) + for_io < limits.classes:
            return True
        policy = Fixed(**self.policy(candidate).parameters)
        members, after = Membership.of(timeline, policy.cpus), fixed_allocation(timeline, policy)
        classes = classes_of(after, limits, members, after)
        return sum(not each.is_default for each in classes) + for_io < limits.classes

    def _keeps_secure_ways(self, candidate: Candidate) -> bool:
        return not self._secure_ways or secure_ways.are_kept(
            self._secure_ways, [share.mask for share in candidate.shares], candidate.sockets
        )

    @cached_property
    def _secure_ways(self) -> dict[int, secure_ways.OwnWays]:
        return secure_ways.own_ways(self.units, self.limits.all_ways)

    @cached_property
    def _rate_limited(self) -> set[int]:
        return {n for n, unit in enumerate(self.units) if unit[0].initial_most_bytes_per_second}

    def _choices(self, unit: int) -> list[WayRange]:
        declared, ways, step = self.declared.shares[unit], self.limits.ways, BANDWIDTH_STEP_PERCENT
        spans = [(a, b) for a in range(ways) for b in range(a + self.limits.least_ways, ways + 1)]
        return [
            WayRange(first, end, percent)
            for first, end in (spans if "ways" in self.knobs else [declared[:2]])
            for percent in (range(100, 0, -step) if "bandwidth" in self.knobs else declared[2:])
        ]

    def _ddio_choices(self) -> Collection[int]:
        if "ddio" in self.knobs:
            return range(max(self.limits.least_ddio_ways, 1), self.limits.ways + 1)
        return [self.declared.ddio_ways]


def _as_held(scenario: Scenario) -> tuple[list[Tenant], WayMask]:
    """The tenants with their present CPUs and limits, and DDIO's mask. A `fixed` policy's count."""
    timeline = scenario.timeline
    is_fixed = scenario.policy.policy_class is Fixed
    policy = Fixed(**scenario.policy.parameters) if is_fixed else Fixed()
    held = fixed_allocation(timeline, policy)
    masks = {name: held.mask(name) for name in timeline.tenants}
    for event in timeline.events if not policy.masks else ():
        # A secure tenant leaves its lines in every way that an event gives it.
        if (
            isinstance(event, Change)
            and event.plan.tenant.secure
            and event.at_ns > timeline.warmup_ns
        ):
            masks[event.plan.tenant.name] |= event.plan.tenant.initial_mask or WayMask(0)
    tenants = [
        replace(
            each,
            socket=held.socket_of(name),
            cpus=held.cpus[name],
            initial_mask=masks[name],
            initial_bandwidth_percent=held.bandwidth(name),
        )
        for name, each in timeline.measured_tenants.items()
    ]
    return tenants, held.sockets[0].ddio
