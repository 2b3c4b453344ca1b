"""How much a polling core works on each packet. Its counters do not show that, but its drops do."""

from .observed import Counted

_MOST_BUSY_SHARE = 0.97  # of one that keeps up
_EDGE_QUANTILE = 0.9  # from which an alternative has no time to spare
_BURST_CYCLES = 45  # which a core that keeps up spends on each packet, and a busy one on many
_LEAST_PACKET_CYCLES, _MOST_WORK_CYCLES = 110, 10**7


def first_work_cycles(own: Counted) -> float:
    """Too much, since only an overloaded run shows what a packet costs in full bursts."""
    if not own.is_overloaded:
        return 0
    return max(own.available_cycles / (own.packets - own.drops + 1) - _LEAST_PACKET_CYCLES, 0)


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


def used_headroom_cycles(quantile: float, simulated: Counted) -> float:
    """An alternative's further work, if the central stand-in kept up as in `simulated`."""
    spare_share = max(_MOST_BUSY_SHARE - simulated.busy_share, 0)
    spare_cycles = spare_share * _cycles_between_packets(simulated) + _BURST_CYCLES
    return min(quantile / _EDGE_QUANTILE, 1) ** 2 * spare_cycles if spare_share else 0


def work_key(work_cycles: float) -> dict[str, int]:
    work = min(round(work_cycles), _MOST_WORK_CYCLES)
    return {"work": work} if work else {}


def _cycles_between_packets(simulated: Counted) -> float:
    return simulated.available_cycles / max(simulated.packets, 1)
