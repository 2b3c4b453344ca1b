"""One socket's ways: the core allocator that IAT and its two baselines share."""

from collections.abc import Iterable
from itertools import chain
from typing import Literal

from ...models import DEFAULT_GROUP, Allocation, Group, Limits, Observation, SeenTenant, WayMask
from ...models.layout import Layout, in_order
from .class_demand import BEST_EFFORT, Claim, declaration_of
from .shuffle import shuffled
from .trends import Trends

DdioWays = Literal["idle", "shared last", "reserved"]
"""What an allocator takes DDIO's ways to be."""


class Ways:
    """`read` an observation, change the claims' widths and `ddio`, and then `write` them out."""

    def __init__(self, socket: int, limits: Limits, trends: Trends, ddio_ways: DdioWays) -> None:
        self.socket = socket
        self.limits = limits
        self.trends = trends
        self.ddio = limits.default_ddio
        self.claims: list[Claim] = []  # in the order of their ways
        self.layout: Layout = {}
        self.notes: list[str] = []  # what was done since `read`
        self._ddio_ways = ddio_ways
        self._crowded = False
        self._stale = self._reallocated = False

    def read(self, seen: Observation, arranging: bool) -> None:
        found = seen.allocation.sockets[self.socket]
        self._stale = self.ddio != found.ddio
        self.notes = [f"DDIO's mask is found at {found.ddio}"] if self._stale else []
        self.ddio = found.ddio
        masks = {group.name: group.mask for group in found.groups[1:]}
        if arranging or found.groups[0].tenants or masks != self.layout:
            self._enlist(seen, masks)
        if self._stale:
            self._fit()
        if not arranging:
            polled = [c.poll([seen.tenants[name] for name in c.tenants]) for c in self.claims]
            self.trends.learn(chain(*polled), self._reallocated)
            self._reallocated = False
            for claim in self.claims:
                claim.judge(self.trends)
        for claim in self.claims:
            if claim.wish and not self._can_grant(claim):
                claim.wish = None

    def serve(self, claims: Iterable[Claim]) -> None:
        """Grants each wish by one way. Givers go first, and then the higher priorities."""
        wishing = (claim for claim in claims if claim.wish and claim.sampled)
        for claim in sorted(wishing, key=lambda claim: (claim.wish == "more", -claim.rank)):
            if not self._can_grant(claim):
                claim.wish = None
            elif claim.wish == "fewer":
                self._resize(claim, -1, "returns a way, as its LLC references fell")
            else:
                if self._idle_ways <= 0:
                    self._resize(self._donors(claim)[0], -1, f"gives a way to {claim.name}")
                self._resize(claim, 1, "gains a way, to cut its LLC misses")
                claim.on_trial = True

    def restore(self) -> None:
        """Those that were squeezed below their initial ways get them back as ways fall idle."""
        for claim in sorted(self.claims, key=lambda claim: -claim.rank):
            if claim.ways < claim.initial_ways and self._idle_ways > 0:
                self._resize(claim, 1, "gets one of its initial ways back")

    def resize_ddio(self, change: int) -> None:
        """At its low end, unless that is way 0."""
        ways = self.ddio.ways + change
        self.ddio = WayMask.span(max(self.ddio.last + 1 - ways, 0), ways)
        self.notes.append(f"DDIO goes to {ways} ways")
        self._stale = True

    def placed(self) -> Layout:
        if self._crowded:
            return self.layout
        total = self.limits.ways
        if self._ddio_ways == "idle":
            return in_order({c.name: c.ways for c in self.claims}, self.layout, total, WayMask(0))
        return shuffled(self.claims, self.layout, total, self.ddio, self.trends.threshold)

    def write(self, seen: Observation, allocation: Allocation, shuffle: bool) -> Allocation:
        """Partitions are placed anew on request, and after any change of size or of DDIO's mask."""
        if not (shuffle or self._stale):
            return allocation
        before = allocation.sockets[self.socket]
        if self.ddio != before.ddio:
            allocation = allocation.with_ddio(self.ddio, socket=self.socket)
        if self._crowded:
            allocation = self._as_declared(seen, allocation)
        else:
            allocation = self._partitioned(allocation)
        self._reallocated |= allocation.sockets[self.socket] != before
        return allocation

    def _as_declared(self, seen: Observation, allocation: Allocation) -> Allocation:
        self.notes.append("too many tenants for a partition each, so masks stay as declared")
        for claim in self.claims:
            for name in claim.tenants:
                allocation = allocation.admit(seen.tenants[name])
        return allocation

    def _partitioned(self, allocation: Allocation) -> Allocation:
        before, self.layout = self.layout, self.placed()
        self.claims.sort(key=lambda claim: self.layout[claim.name].first)
        default = allocation.sockets[self.socket].groups[0]
        for claim in self.claims:
            old, new = before.get(claim.name), self.layout[claim.name]
            if old is None:
                group = Group(claim.name, new, claim.tenants, default.bandwidth_percent)
                allocation = allocation.with_group(group, socket=self.socket)
            elif old != new and old.overlaps(self.ddio) != new.overlaps(self.ddio):
                where = "onto" if new.overlaps(self.ddio) else "off"
                self.notes.append(f"{claim.name} moves {where} DDIO's ways")
        if self.layout == before:
            return allocation
        return allocation.with_layout(self.layout, socket=self.socket)

    def _enlist(self, seen: Observation, masks: Layout) -> None:
        """A claim for each group, and for each tenant that has none. Known ones keep their ways."""
        limits, groups = self.limits, seen.allocation.sockets[self.socket].groups
        members: dict[str, list[SeenTenant]] = {name: [] for name in masks}
        for group in groups:
            for name in group.tenants:
                owner = name if group.name == DEFAULT_GROUP else group.name
                members.setdefault(owner, []).append(seen.tenants[name])
        known, self.claims = {claim.name: claim for claim in self.claims}, []
        for name, tenants in members.items():
            if name in known and known[name].declaration == declaration_of(tenants):
                self.claims.append(known[name])
            elif tenants:
                self.claims.append(Claim(name, tenants, limits.least_ways))
        self.claims.sort(key=lambda c: masks[c.name].first if c.name in masks else limits.ways)
        self.layout, self._stale = masks, True
        throttled = any(group.bandwidth_percent < 100 for group in groups)
        classes = limits.classes_with_mba if throttled else limits.classes
        self._crowded = len(members) > min(classes - 1, limits.ways // limits.least_ways)
        undeclared = [claim for claim in self.claims if not claim.declared]
        if known.keys() != members.keys() or any(c is not known[c.name] for c in undeclared):
            left = limits.ways - self.ddio.ways - sum(c.ways for c in self.claims if c.declared)
            for claim in undeclared:
                claim.ways = max(left // len(undeclared), limits.least_ways)

    def _fit(self) -> None:
        """Ways that were gained go first, then best-effort tenants', from the widest."""
        while self._idle_ways < 0 and not self._crowded:
            claim = min(
                (claim for claim in self.claims if claim.ways > self.limits.least_ways),
                key=lambda c: (c.ways <= c.initial_ways, c.rank, -c.ways),
            )
            self._resize(claim, -1, "loses a way, as they do not all fit")

    @property
    def _idle_ways(self) -> int:
        usable = self.limits.ways
        if self._crowded:
            return 0
        if self._ddio_ways == "reserved":
            beside_ddio = max(self.ddio.first, usable - 1 - self.ddio.last)
            usable = max(beside_ddio, len(self.claims) * self.limits.least_ways)
        return usable - sum(claim.ways for claim in self.claims)

    def _can_grant(self, claim: Claim) -> bool:
        if claim.wish == "fewer":
            return claim.ways > claim.initial_ways and not self._crowded
        return self._idle_ways > 0 or bool(self._donors(claim))

    def _donors(self, taker: Claim) -> list[Claim]:
        if self._ddio_ways != "reserved" or taker.rank == BEST_EFFORT or self._crowded:
            return []
        able = (c for c in self.claims if c.rank == BEST_EFFORT and c.ways > self.limits.least_ways)
        return sorted(able, key=lambda claim: (-claim.ways, claim.rates.references))

    def _resize(self, claim: Claim, change: int, note: str) -> None:
        claim.ways += change
        self.notes.append(f"{claim.name} {note}")
        self._stale = True
