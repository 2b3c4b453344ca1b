"""How much a polling core works on each packet. Its counters do not show that, but its drops do."""

from ...traces.workloads.device import USUAL_LOADS_IN_FLIGHT
from .observed import Counted
from .shapes import between

_LOADS_IN_FLIGHT = 1.5, 10  # from a chain of functions that hardly prefetch, to a core's limit
_MOST_BUSY_SHARE = 0.97  # of one that keeps up
_EDGE_QUANTILE = 0.9  # from which an alternative has no time to spare
_BURST_CYCLES = 45  # which a core that keeps up spends on each packet, and a busy one on many
_LEAST_PACKET_CYCLES, _MOST_WORK_CYCLES = 110, 10**7


def first_work_cycles(own: Counted) -> float:
    """Too much, since only an overloaded run shows what a packet costs in full bursts."""
    if not own.is_overloaded:
        return 0
    return max(cycles_per_handled_packet(own) - _LEAST_PACKET_CYCLES, 0)


def corrected_work_cycles(
    work_cycles: float, wanted: Counted, got: Counted, is_bottleneck: bool
) -> float:
    """For a stand-in to be as overloaded as its tenant, or to keep up as that does. A switch and
    its forwarders count the same drops, and only the bottleneck gets more work for them."""
    if not (wanted.is_overloaded or got.is_overloaded):
        return work_cycles
    needed = (1 if wanted.is_overloaded else _MOST_BUSY_SHARE) / (1 - wanted.drop_share)
    taken = (1 if got.is_overloaded else got.busy_share) / max(1 - got.drop_share, 1e-3)
    missing_cycles = (needed - taken) * _cycles_between_packets(got)
    return max(work_cycles + (missing_cycles if is_bottleneck else min(missing_cycles, 0)), 0)


def used_headroom_cycles(quantile: float, simulated: Counted, stall_cycles: float = 0) -> float:
    """An alternative's further work, if it stalls for so much longer on each packet than the
    central stand-in did in `simulated`. It is negative if that leaves no time to spare."""
    if (spare_cycles := _spare_cycles(simulated)) <= stall_cycles or simulated.is_overloaded:
        return spare_cycles - stall_cycles
    share = min(quantile / _EDGE_QUANTILE, 1) ** 2
    return share * (spare_cycles - stall_cycles + _BURST_CYCLES)


def other_overlap(quantile: float, work_cycles: float, simulated: Counted) -> tuple[float, float]:
    """An alternative's loads in flight, and the cycles that this adds to each packet's stalls. They
    must fit into what was taken for work or for spare time."""
    stall_cycles = simulated.stalled_share * cycles_per_handled_packet(simulated)
    most_cycles = stall_cycles + work_cycles + _spare_cycles(simulated)
    least, most = _LOADS_IN_FLIGHT
    fewest = max(least, USUAL_LOADS_IN_FLIGHT * stall_cycles / max(most_cycles, 1))
    loads = between(fewest, most, quantile)
    return loads, stall_cycles * (USUAL_LOADS_IN_FLIGHT / loads - 1)


def cycles_per_handled_packet(counted: Counted) -> float:
    """With the time in which its cores find no packet."""
    return counted.available_cycles / max(counted.handled_packets, 1)


def work_key(work_cycles: float) -> dict[str, int]:
    work = min(round(work_cycles), _MOST_WORK_CYCLES)
    return {"work": work} if work else {}


def _cycles_between_packets(simulated: Counted) -> float:
    return simulated.available_cycles / max(simulated.packets, 1)


def _spare_cycles(simulated: Counted) -> float:
    spare_share = 0 if simulated.is_overloaded else max(_MOST_BUSY_SHARE - simulated.busy_share, 0)
    return spare_share * _cycles_between_packets(simulated)
