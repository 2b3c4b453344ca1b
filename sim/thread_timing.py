"""What a hardware thread's speed owes to its sibling, and to its distance from its lines.

Both change slowly, so they are set between stretches of simulated time from what was counted, and
cost nothing for each access.
"""

from collections.abc import Sequence

import numpy as np

from ..models.parsing.units import NS_PER_SECOND
from ..models.platform import Platform
from .counts import COLUMN, CountedPort, PortCounts, Vector, sibling_ports
from .slices import SliceLayout

_CYCLES = [COLUMN["cycles"], COLUMN["stall_cycles"]]
_AVERAGED_NS = 200_000
_HALTED_BELOW, _RUNNING_ABOVE = 0.25, 0.5  # of the time; apart, so that noise does not switch it
_PRIOR_HITS = 1e5  # spread evenly over a thread's slices, so that its first few do not sway it


class ThreadTimings:
    """Made anew whenever threads come or go."""

    def __init__(
        self, platform: Platform, layout: SliceLayout, ports: Sequence[CountedPort]
    ) -> None:
        self._platform, self._ports = platform, [each.port for each in ports]
        self._cpus = [each.cpu for each in ports]
        self.halted_cpus: set[int | None] = set()  # which leave their core's TLBs to their sibling
        self._running = [1.0] * len(ports)
        self._ahead = np.zeros((len(ports), 2))  # cycles, and those stalled, that are yet to pass
        self._extra_cycles = np.zeros((len(ports), platform.llc.slices))
        self._hits = np.full_like(self._extra_cycles, 1e-9)
        for index, each in enumerate(ports):
            if each.cpu is not None:
                self._extra_cycles[index] = layout.extra_cycles(each.cpu)
                self._hits[index, each.slices] = _PRIOR_HITS / len(each.slices)
        self._siblings = {
            one: other
            for pair in sibling_ports(ports)
            for one in pair
            for other in pair
            if one != other
        }
        for index, port in enumerate(self._ports):
            if index not in self._siblings:
                port.issue_slowdown = port.window_share = 1
        self._set_distances()

    @property
    def has_siblings(self) -> bool:
        return bool(self._siblings)

    def follow(self, port_counts: PortCounts, counts: Vector, elapsed_ns: int) -> None:
        self._hits += port_counts.slices_by_port(counts)[..., COLUMN["llc_hits"]]
        self._set_distances()
        core = self._platform.core
        cycles = elapsed_ns * self._platform.clock_hz / NS_PER_SECOND
        for index, other in self._siblings.items():
            running, stalled = self._spend(other, port_counts.by_port(counts)[other], cycles)
            self._note_running(other, running, elapsed_ns)
            # A sibling that waits for memory leaves its issue slots, but keeps half of the window.
            beside = 1 + (1 / core.sibling_speed - 1) * max(1 - stalled, 0)
            self._ports[index].issue_slowdown = 1 / (1 - running + running / beside)
            self._ports[index].window_share = 1 - running / 2

    def _spend(self, index: int, counted: Vector, cycles: float) -> tuple[float, float]:
        """The share of so many cycles in which a thread ran, and the stalled share of those. A
        burst of packets or a long request is counted at once, so the excess waits for later."""
        ahead = self._ahead[index]
        ahead += counted[_CYCLES]
        ran, stalled = spent = ahead * cycles / max(ahead[0], cycles)
        ahead -= spent
        return ran / cycles, stalled / max(ran, 1)

    def _note_running(self, index: int, running: float, elapsed_ns: int) -> None:
        weight = min(elapsed_ns / _AVERAGED_NS, 1)
        self._running[index] += (running - self._running[index]) * weight
        if self._running[index] < _HALTED_BELOW:
            self.halted_cpus.add(self._cpus[index])
        elif self._running[index] > _RUNNING_ABOVE:
            self.halted_cpus.discard(self._cpus[index])

    def _set_distances(self) -> None:
        means = (self._hits * self._extra_cycles).sum(axis=1) / self._hits.sum(axis=1)
        for port, cycles in zip(self._ports, means.tolist(), strict=True):
            port.llc_extra_cycles = cycles
