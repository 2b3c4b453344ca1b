"""Handing a way or a core over only once it is sanitized, and auditing each handover."""

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from ...models import Allocation, Sanitize
from ...models.parsing.units import NS_PER_SECOND
from ...models.sample import Sample
from ...models.sanitizing import SanitizerOptions, withheld
from ..machine import Machine
from ..tenants.spec import Program
from .leak_audit import LeakAudit
from .sanitizer import Sanitizer


class _Clearing(NamedTuple):
    request: Sanitize
    end_ns: int


class Handovers:
    """It takes the machine's place for `allocate`, `advance` and `sample`."""

    def __init__(
        self, machine: Machine, programs: Sequence[Program], options: SanitizerOptions, seed: int
    ) -> None:
        self._machine, self._options, self._seed = machine, options, seed
        self._audit = LeakAudit(programs, machine.group_of)
        self._sanitizers: dict[int, Sanitizer] = {}
        self._clearing: list[_Clearing] = []  # in the order in which they end
        self._now_ns = self._sanitizing_ns = 0
        self._wanted: Allocation
        self._early: Sample | None = None  # what was counted before a handover

    def sanitize(self, requests: Sequence[Sanitize]) -> None:
        """One after another. Until one is done, `allocate` gives its ways and CPUs to nobody."""
        for request in requests:
            socket, group = request.socket, self._machine.group_of(request.socket)
            self._now_ns = group.now_ns
            if socket not in self._sanitizers:
                self._machine.refiner_of(socket).keep_sample()
                self._sanitizers[socket] = Sanitizer(group, socket, self._options, self._seed)
            if time_ns := self._sanitizers[socket].clear(request):
                self._clearing.append(_Clearing(request, self._busy_until_ns + time_ns))
                self._sanitizing_ns += time_ns

    def allocate(self, allocation: Allocation) -> None:
        self._wanted = allocation
        allocation = self.in_force(allocation)
        if self._audit.applies:
            self._audit.inspect(allocation)
        self._machine.allocate(allocation)

    def in_force(self, wanted: Allocation) -> Allocation:
        return withheld(wanted, [e.request for e in self._clearing]) if self._clearing else wanted

    def advance(self, until_ns: int, tick: Callable[[int], None], until_traces_end: bool) -> int:
        while self._clearing and (end_ns := self._clearing[0].end_ns) < until_ns:
            self._now_ns = self._machine.advance(end_ns, tick, until_traces_end)
            if self._now_ns < end_ns:
                return self._now_ns
            self._early = self.sample()
            del self._clearing[0]
            self.allocate(self._wanted)
        self._now_ns = self._machine.advance(until_ns, tick, until_traces_end)
        return self._now_ns

    @property
    def _busy_until_ns(self) -> int:
        return max(self._clearing[-1].end_ns if self._clearing else 0, self._now_ns)

    def sample(self) -> Sample:
        early, self._early = self._early, None
        latest = self._machine.sample()
        return early + latest if early and early.elapsed_ns else latest

    def warnings(self) -> list[str]:
        found = [
            f"{name} is secure, yet shared {what} with others; leaked_lines counts only handovers"
            for name, what in sorted(self._audit.exposed)
        ]
        if self._clearing and self._audit.applies:
            found.append(
                "the run ended while ways or cores were being sanitized, so leaked_lines lacks "
                "their handover"
            )
        return found

    def findings(self) -> dict[str, Any]:
        """Keys for the summary. They cover the warm-up too, since a leak then is still a leak."""
        found: dict[str, Any] = {}
        if self._audit.applies:
            places = {"in_ways": self._audit.lines_in_ways, "in_cores": self._audit.lines_in_cores}
            found |= {"leaked_lines": sum(places.values()), "leaks": places}
        if self._audit.applies or self._sanitizers:
            qualities = [each for one in self._sanitizers.values() for each in one.qualities]
            left_ns = self._busy_until_ns - self._now_ns
            found["sanitizing"] = {
                "ways": len(qualities),
                "cores": sum(each.cores for each in self._sanitizers.values()),
                "seconds": (self._sanitizing_ns - left_ns) / NS_PER_SECOND,
                "quality": fmean(qualities) if qualities else None,
                "least_quality": min(qualities, default=None),
            }
        return found
