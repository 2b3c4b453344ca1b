"""The length of the steps in which cores and devices take turns.

A sample makes few accesses in a step, so longer ones save time. But whoever runs has the caches to
itself for that long, so a step must stay well below the time for which a line stays.
"""

import numpy as np

from ..counts import COLUMN, REFERENCES, PortCounts, Vector, sibling_ports

EXACT_STEP_NS, _LONGEST_STEP_NS = 10_000, 80_000
_LEAST_STEPS_IN_A_STAY = _LEAST_STEPS_IN_A_GAP = 8
_FEW_PAST_L2 = 0.02  # of a tenant's accesses


class Turns:
    def __init__(self, l2_lines: int, one_set_in: int) -> None:
        self._l2_lines, self._one_set_in = l2_lines, one_set_in
        self._shortest_stay_ns = 0.0
        self._sibling_ports: list[list[int]] = []
        self._longest_ns = EXACT_STEP_NS

    def note_change(self, port_counts: PortCounts, shares_lines: bool) -> None:
        """`shares_lines` is whether some cores work in one buffer, so that their order matters."""
        self._sibling_ports = sibling_ports(port_counts.ports)
        self._port_counts = port_counts
        stretch = 1 if shares_lines else self._one_set_in
        self._longest_ns = min(EXACT_STEP_NS * stretch, _LONGEST_STEP_NS)

    def add(self, counts: Vector, evicted: Vector, line_ns: Vector, time_ns: int) -> None:
        """`evicted` and `line_ns`, the lines held times how long, are the LLC's, by owner."""
        held_ns = line_ns + self._one_set_in * time_ns  # since a census can miss a few lines
        lost_per_ns = [(evicted / held_ns).max(initial=0)]
        if self._sibling_ports:
            fills = self._port_counts.by_port(counts)[:, REFERENCES].sum(axis=1)
            lost_per_ns += [
                fills[each].sum() / self._l2_lines / time_ns for each in self._sibling_ports
            ]
        self._shortest_stay_ns = 1 / np.max([*lost_per_ns, 1e-12])

    @property
    def step_ns(self) -> int:
        step_ns = self._longest_ns
        while step_ns > max(self._shortest_stay_ns / _LEAST_STEPS_IN_A_STAY, EXACT_STEP_NS):
            step_ns //= 2
        return step_ns


def meet_within_turns(rates: Vector, gap_instructions: float, cores: int) -> bool:
    """Whether cores that go round one buffer reach each other's lines in a few steps. Who finds a
    line where then depends on single accesses, which a sample lumps together. `rates` are the
    tenant's, by COLUMN and for each ns."""
    ran = _LEAST_STEPS_IN_A_GAP * EXACT_STEP_NS * rates[COLUMN["instructions"]] / cores
    leaves_l2 = rates[REFERENCES].sum() > _FEW_PAST_L2 * rates[COLUMN["accesses"]]
    return bool(leaves_l2 and ran > gap_instructions)
