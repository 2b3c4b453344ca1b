"""AMD's limit on a group's memory traffic, which all its cores in one L3 domain share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..models import Allocation
from ..models.parsing.units import LINE_BYTES, NS_PER_SECOND
from .counts import COLUMN, Vector
from .tenants.tenant import SimTenant

_TRAFFIC = [COLUMN["memory_reads"], COLUMN["memory_writes"]]
_LARGEST_STEP = 2


@dataclass
class RateLimit:
    """It spaces each core's requests, and corrects that spacing by the traffic that results."""

    bytes_per_second: float
    tenants: tuple[str, ...]
    cores: int
    delay_ns: float = field(init=False, compare=False)

    def __post_init__(self) -> None:
        self.delay_ns = self.cores * self._line_ns  # right if all read at once

    @property
    def _line_ns(self) -> float:
        return LINE_BYTES * NS_PER_SECOND / self.bytes_per_second

    def follow(self, memory_lines: float, elapsed_ns: int) -> None:
        share_used = memory_lines * self._line_ns / elapsed_ns
        step = min(max(share_used, 1 / _LARGEST_STEP), _LARGEST_STEP)
        self.delay_ns = max(self.delay_ns * step, self._line_ns)


class RateLimits:
    """Those of one group of L3 domains."""

    def __init__(self, sockets: Sequence[int], tenants: Mapping[str, SimTenant[Any]]) -> None:
        self._sockets, self._tenants = sockets, tenants
        self._limits: list[RateLimit] = []

    def enforce(self, allocation: Allocation) -> bool:
        """Returns whether any limit has changed."""
        wanted = [
            RateLimit(rate, group.tenants, sum(len(self._tenants[n].cores) for n in group.tenants))
            for socket in self._sockets
            for group in allocation.sockets[socket].groups
            if (rate := group.most_bytes_per_second)
        ]
        if has_changed := wanted != self._limits:
            self._limits = wanted
        self._space_requests()
        return has_changed

    def follow(self, counters: Vector, owners: Mapping[str, int], elapsed_ns: int) -> None:
        for limit in self._limits:
            lines = sum(counters[owners[name], _TRAFFIC].sum() for name in limit.tenants)
            limit.follow(lines, elapsed_ns)
        self._space_requests()

    def _space_requests(self) -> None:
        for limit in self._limits:
            for name in self._tenants.keys() & limit.tenants:
                for core in self._tenants[name].cores:
                    core.mba_delay_ns = limit.delay_ns
