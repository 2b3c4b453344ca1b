"""What a fit has to leave out or assume, as sentences that say how to mend it."""

from collections.abc import Iterator
from math import isnan

from ...models.counters import percentile_name
from ...models.parsing.units import LINE_BYTES
from .bursts import cause_is_open, queue_is_short
from .run_input import Source
from .wiring import LEAST_WRITES

_TELLING_MISSES = 0.05  # of everyone's


def doubts(source: Source) -> Iterator[str]:
    main = source.main
    if source.left_out:
        yield f"Left out, as idle or for want of counts: {', '.join(source.left_out)}."
    explained = {each.socket for each in source.wirings.values()}
    explained |= {main.tenants[name].socket for name in source.kept}
    for socket, traffic in main.sockets.items():
        if traffic.writes > LEAST_WRITES and socket not in explained:
            yield (
                f"Devices write {traffic.writes * LINE_BYTES / 1e9:.2f} GB/s on socket "
                f"{socket}, which is left out; mark its tenant with `io: true`."
            )
    if left := {n: n for p in source.points for n, c in p.tenants.items() if not c.is_settled}:
        yield (
            f"An earlier mask's lines were still cached, so some counts of {', '.join(left)} "
            "are left out."
        )
    if source.is_busiest:  # the other periods have none of the known tails and drops
        yield from _of_queues(source)
    for name in source.programs:
        if name in main.phased:
            yield f"{name} has phases, and its stand-in is their mean."
        if source.declared[name].get("target_latency"):
            yield f"{name}'s latency target is left out; give its `known` requests."


def unseen_tenants(source: Source) -> list[str]:
    """Advice would take their ways or end their limits, since its commands replace all groups."""
    guarded = (n for n in source.left_out if source.is_critical(n) or source.is_confined(n))
    return list(dict.fromkeys((*guarded, *source.asleep)))


def undercounted_tenants(source: Source) -> list[str]:
    """Programs that may stream through the cache unseen: their misses leave out prefetches, and no
    count of memory traffic shows how many those are."""
    main = source.main
    return [
        name
        for name in source.programs
        if name in source.counted_on_demand and isnan((own := main.tenants[name]).memory_bytes)
        if not main.misses_explain_traffic(own.socket)
    ]


def unplaced_tenants(source: Source) -> list[str]:
    """Tenants that may be on any L3, or on several nodes of one. Masks do nothing between those."""
    limits = source.platform.limits()
    tenants = source.main.tenants
    least_misses = _TELLING_MISSES * sum(own.misses for own in tenants.values())
    spans_l3s = len({own.socket for own in tenants.values()}) > 1

    def has_no_l3(name: str) -> bool:
        """The default class has limits on every L3, and only a log by CPU parts its counts."""
        if limits.sockets == 1 or source.is_simulated:
            return False
        is_rest = source.declared[name].get("everything_else") and spans_l3s
        if is_rest and (source.is_confined(name) or not source.is_counted_by_cpu(name)):
            return True
        is_open = source.declared.resources(name).socket is None or limits.domains_per_socket > 1
        return is_open and source.declared.has_unknown_cpus(name)

    def has_no_node(name: str) -> bool:
        if limits.nodes == 1:
            return False
        cpus = source.listed_cpus(name)[: tenants[name].cores]
        return len({limits.node_of([cpu]) for cpu in cpus}) != 1

    def matters(name: str) -> bool:
        is_guarded = source.is_critical(name) or source.is_confined(name)
        return is_guarded or tenants[name].misses > least_misses

    return [name for name in tenants if (has_no_l3(name) or has_no_node(name)) and matters(name)]


def _of_queues(source: Source) -> Iterator[str]:
    for name in *source.services, *source.devices:
        declared, guessed = source.declared[name], source.known[name].guessed_latencies
        percentile = percentile_name(float(declared.get("target_percentile", 99)))
        if declared.get("target_latency") and percentile in guessed:
            yield (
                f"{name}'s {percentile} is only a guess, so advice keeps it as it is instead of "
                f"judging its target; give its `known` {percentile}."
            )
        elif name in source.services and not source.known[name].latencies_seconds:
            yield f"{name}'s latency is only a guess; give its `known` p99."
    for name in (each for each in source.devices if each not in source.switches):
        own = source.main.tenants[name]
        if source.known[name].packets_per_second and isnan(own.drops):
            yield f"{name} is taken to keep up with its packets; give its `known` drops."
        elif own.is_overloaded:
            yield from _of_overload(name, source)
        elif own.drop_share:
            yield (
                f"{name} drops {100 * own.drop_share:.2g}% of its packets. So few may come from "
                "bursts or pauses, so advice does not count on ending them."
            )


def _of_overload(name: str, source: Source) -> Iterator[str]:
    own, known = source.main.tenants[name], source.known[name]
    if source.wirings[name].switch:
        yield (
            f"{name}'s drops are taken for a steady overload. If they come in bursts, advice ends "
            "fewer of them than it says, so test it."
        )
    elif queue_is_short(own, known):
        yield (
            f"{name}'s latency is too short for a ring that is always full, so its drops are taken "
            "to come in bursts. A larger ring may end more of them than any allocation."
        )
    elif cause_is_open(own, known):
        yield (
            f"{name}'s drops may come from a steady overload or from bursts, so the alternatives "
            "have both. Give its `known` p50 and ring, at a steady load, to tell which."
        )
