"""After Kim, Boucher, Lim, Andersen and Kaminsky, "CPU Cache Partitioning for Networked Systems".
The poster partitions by hand and gives no algorithm; the search is waylab's."""

from collections.abc import Collection
from math import isnan
from typing import Annotated

from ...models import DEFAULT_GROUP, Allocation, Decision, Group, Need, Observation, Tenant, WayMask
from ...models.parsing.settings import within
from ...models.parsing.units import Count
from ..policy import Policy
from .shares import require_targets, tenants_on


class TailCat(Policy):
    """Give a service the fewest ways that meet its latency target, and the rest to the others.

    It tries each width from the narrowest up, since a wider one can be worse. If none is enough,
    it takes the one with the lowest tail.
    """

    needs = (Need.MASKS, Need.LATENCY_REPORTS)

    settle: Annotated[Count, within(0, 1000)] = 1
    """Intervals that are ignored after each change."""
    patience: Annotated[Count, within(1, 10**6)] = 5
    """Intervals in a row that must contradict the result before a new search."""

    _searches: "dict[str, _Search]" = {}  # noqa: RUF012  # by service; replaced, never changed

    def check(self, tenants: Collection[Tenant]) -> None:
        require_targets(tenants, one_a_socket=True, with_peak=False)

    def arrange(self, seen: Observation) -> Decision:
        limits = seen.limits
        widths = range(limits.least_ways, limits.ways - limits.least_ways + 1)
        self._searches = {}
        for socket in range(limits.sockets if widths else 0):
            services = [each for each in tenants_on(seen, socket) if each.target_latency_seconds]
            self._searches |= {each.name: _Search(self, widths) for each in services[:1]}
        return self._decide(seen, ["the tenants have changed"])

    def step(self, seen: Observation) -> Decision:
        reasons = []
        for name, search in self._searches.items():
            if reason := search.step(seen.tenants[name].slack_of(seen.tenants[name])):
                reasons.append(f"{name}: {reason}")
        return self._decide(seen, reasons)

    def _decide(self, seen: Observation, reasons: list[str]) -> Decision:
        allocation = seen.allocation.unpartitioned()
        for name, search in self._searches.items():
            allocation = _split(allocation, name, search.ways)
        states = (search.state for search in self._searches.values())
        return Decision(allocation, ", ".join(states) or "no service", "; ".join(reasons))


def _split(allocation: Allocation, service: str, ways: int) -> Allocation:
    socket, own = allocation.socket_of(service), WayMask.span(0, ways)
    rest = allocation.sockets[socket].all_ways - own
    allocation = allocation.with_group(Group(service, own, (service,)), socket=socket)
    return allocation.with_layout({DEFAULT_GROUP: rest}, socket=socket)


class _Search:
    state: str
    ways: int
    _unsettled: int
    _surprises: int

    def __init__(self, settings: TailCat, widths: range) -> None:
        self._settings, self._widths = settings, widths
        self._slacks: dict[int, float] = {}
        self._move("searching", widths[0])

    def step(self, slack: float) -> str:
        """Returns the reason for any change."""
        if self._unsettled or isnan(slack):
            self._unsettled = max(self._unsettled - 1, 0)
            return ""
        return self._search(slack) if self.state == "searching" else self._watch(slack)

    def _search(self, slack: float) -> str:
        self._slacks[self.ways] = slack
        if slack >= 0:
            self.state = "on target"
            return f"{self.ways} ways meet the target"
        if self.ways + 1 in self._widths:
            self._move("searching", self.ways + 1)
            return f"{self.ways - 1} ways miss the target"
        self._move("out of reach", max(self._slacks, key=lambda ways: (self._slacks[ways], ways)))
        return f"no width meets the target; the tail is lowest in {self.ways} ways"

    def _watch(self, slack: float) -> str:
        """A new search follows if the target is lost, or has come within reach."""
        is_as_found = (slack >= 0) == (self.state == "on target")
        self._surprises = 0 if is_as_found else self._surprises + 1
        if self._surprises < self._settings.patience:
            return ""
        self._slacks = {}
        self._move("searching", self._widths[0])
        return f"the target has been {'met' if slack >= 0 else 'missed'} for a while"

    def _move(self, state: str, ways: int) -> None:
        self.state, self.ways = state, ways
        self._unsettled, self._surprises = self._settings.settle, 0
