"""AMD's limit on a group's memory traffic, which all its cores in one L3 domain share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..models import Allocation, Group
from ..models.parsing.units import LINE_BYTES, NS_PER_SECOND
from .counts import COLUMN, CountedPort, Vector

_TRAFFIC = [COLUMN["memory_reads"], COLUMN["memory_writes"]]
_LARGEST_STEP = 2
_LONGEST_BURST_NS = 500_000
_FAR_OVER, _FORGIVEN_NS = 2, 50_000
_REPAYMENT_NS, _LEAST_ALLOWED_SHARE = 2_000_000, 0.5
_IDLE_SHARE = 1 / 256  # of the spacing at the limit, which a group that is below it keeps


@dataclass
class RateLimit:
    """It spaces each core's requests, and corrects that spacing by the traffic that results."""

    bytes_per_second: float
    ports: tuple[int, ...]  # its cores' places among those that are counted
    delay_ns: float = field(init=False, compare=False)

    def __post_init__(self) -> None:
        self.delay_ns = len(self.ports) * self._line_ns  # right if all read at once
        self._lines, self._elapsed_ns, self._least_window_ns = np.zeros(len(self.ports)), 0, 0
        self._owed_ns = 0.0  # of the limit's traffic, which it took before the spacing caught up

    @property
    def _line_ns(self) -> float:
        return LINE_BYTES * NS_PER_SECOND / self.bytes_per_second

    def follow(self, lines_by_port: Vector, elapsed_ns: int) -> None:
        """A stretch that is shorter than the last may be one burst, so it waits for more."""
        self._lines += lines_by_port
        self._elapsed_ns += elapsed_ns
        used_ns = self._lines.sum() * self._line_ns
        is_far_over = used_ns > _FAR_OVER * self._elapsed_ns + _FORGIVEN_NS
        if self._elapsed_ns < self._least_window_ns and not is_far_over:
            return
        if is_far_over or self._owed_ns:
            self._owed_ns = max(self._owed_ns + used_ns - self._elapsed_ns, 0)
        allowed_share = max(1 - self._owed_ns / _REPAYMENT_NS, _LEAST_ALLOWED_SHARE)
        share_used = used_ns / self._elapsed_ns / allowed_share
        step = min(max(share_used, 1 / _LARGEST_STEP), _LARGEST_STEP)
        # From next to no spacing, steps alone would take long to catch a group that is over.
        least_ns = self._line_ns * min(max(share_used - 1, _IDLE_SHARE), 1)
        if is_far_over:
            least_ns = share_used * self._elapsed_ns / self._lines.max()
        self.delay_ns = max(self.delay_ns * step, least_ns)
        self._least_window_ns = min(self._elapsed_ns, _LONGEST_BURST_NS)
        self._lines, self._elapsed_ns = self._lines * 0, 0


class RateLimits:
    """Those of one group of L3 domains."""

    def __init__(self, sockets: Sequence[int]) -> None:
        self._sockets = sockets
        self._groups: list[Group] = []  # those that have a limit
        self._ports: Sequence[CountedPort] = ()
        self._limits: list[RateLimit] = []

    @property
    def has_limits(self) -> bool:
        return bool(self._limits)

    def enforce(
        self, allocation: Allocation, owners: Mapping[str, int], ports: Sequence[CountedPort]
    ) -> bool:
        """Returns whether any limit has changed."""
        groups = (group for socket in self._sockets for group in allocation.sockets[socket].groups)
        self._groups, before = [each for each in groups if each.most_bytes_per_second], self._limits
        self.rewire(owners, ports)
        return self._limits != before

    def rewire(self, owners: Mapping[str, int], ports: Sequence[CountedPort]) -> None:
        """Whenever cores have come or gone."""
        wanted = []
        for group in self._groups:
            members = {owners.get(name) for name in group.tenants}
            cores = [n for n, each in enumerate(ports) if each.owner in members]
            for domain in sorted({ports[n].domain for n in cores}):
                here = tuple(n for n in cores if ports[n].domain == domain)
                wanted.append(RateLimit(group.most_bytes_per_second or 0, here))
        self._ports = ports
        if wanted != self._limits:
            self._limits = wanted
        self._space_requests()

    def follow(self, by_port: Vector, elapsed_ns: int) -> None:
        for limit in self._limits:
            limit.follow(by_port[list(limit.ports)][:, _TRAFFIC].sum(axis=1), elapsed_ns)
        self._space_requests()

    def _space_requests(self) -> None:
        for limit in self._limits:
            for index in limit.ports:
                self._ports[index].port.mba_delay_ns = limit.delay_ns
