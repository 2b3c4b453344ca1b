"""Observations from a few made-up rates, for a bench."""

from collections.abc import Mapping
from dataclasses import fields
from math import isnan, nan
from typing import Any, TypeVar

from ...models import (
    Allocation,
    DdioCounters,
    Duration,
    Latencies,
    Limits,
    SocketCounters,
    TenantCounters,
    WayMask,
)
from ...models.counters import Counts
from ...models.errors import suggest
from ...models.parsing.units import MIB, NS_PER_SECOND

Rates = Mapping[str, Any]
_Counts = TypeVar("_Counts", bound=Counts)

_CYCLES_PER_SECOND = 2e9
_CORES_PER_SOCKET = 64

SHORTHANDS = {
    "ipc": "instructions",
    "ipce": "stall_cycles",
    "miss_ratio": "llc_misses",
    "latency": "latencies",
}
"""What a tenant's rates may hold in place of a counter."""


def made_up_limits(ways: int, sockets: int) -> Limits:
    ddio_ways = min(2, ways)
    return Limits(
        ways=ways,
        way_bytes=2 * MIB,
        classes=16,
        classes_with_mba=8,
        default_ddio=WayMask.span(ways - ddio_ways, ddio_ways),
        least_ddio_ways=ddio_ways,
        sockets=sockets,
        cores=tuple(
            tuple((socket * _CORES_PER_SOCKET + core,) for core in range(_CORES_PER_SOCKET))
            for socket in range(sockets)
        ),
    )


def counter_names(kind: type[Counts]) -> list[str]:
    return [each.name for each in fields(kind) if each.type is float]


def updated(rates: Rates, changes: Rates | None, kind: type[Counts]) -> dict[str, Any]:
    """None makes every counter missing. A counter and its shorthand replace each other."""
    if changes is None:
        return dict.fromkeys(counter_names(kind))
    shorthands = SHORTHANDS if kind is TenantCounters else {}
    allowed = list(dict.fromkeys([*counter_names(kind), *shorthands, *shorthands.values()]))
    for key in changes:
        if key not in allowed:
            raise LookupError(f"there is no counter {key}; {suggest(key, allowed)}")
    replaced = {shorthands.get(key, key) for key in changes}
    return {k: v for k, v in rates.items() if shorthands.get(k, k) not in replaced} | {**changes}


def counted(kind: type[_Counts], rates: Rates, elapsed_ns: int, allocation: Allocation) -> _Counts:
    """Counters that `rates` leaves out are 0."""
    given, counts = _evaluated(rates, allocation), {}
    for name in counter_names(kind):
        scale = 1 if name in kind.LEVELS else elapsed_ns / NS_PER_SECOND
        counts[name] = given.get(name, 0) * scale
    return kind(elapsed_ns=elapsed_ns, **counts)


def socket_counters(
    rates: Rates, ddio: Rates, elapsed_ns: int, allocation: Allocation
) -> SocketCounters:
    return SocketCounters(
        elapsed_ns=elapsed_ns,
        memory_bytes=counted(SocketCounters, rates, elapsed_ns, allocation).memory_bytes,
        ddio=counted(DdioCounters, ddio, elapsed_ns, allocation),
    )


def tenant_counters(
    rates: Rates, cores: int, elapsed_ns: int, allocation: Allocation
) -> dict[str, Any]:
    """The fields of a tenant that is busy at an IPC of 1, unless `rates` says otherwise."""
    given = _evaluated(rates, allocation)
    cycles = given.setdefault("cycles", cores * _CYCLES_PER_SECOND)
    given.setdefault("instructions", cycles * given.get("ipc", 1))
    given.setdefault("stall_cycles", cycles * (1 - given.get("ipce", 1)))
    given.setdefault("llc_misses", given.get("llc_references", 0) * given.get("miss_ratio", 0))
    counters = counted(TenantCounters, given, elapsed_ns, allocation)
    reported = given.get("latencies")
    if isinstance(latency := given.get("latency", nan), str):
        reported = Latencies(((Duration(latency).seconds, 1),))
    elif not isnan(latency):
        reported = Latencies(((latency, 1),))
    return vars(counters) | {
        "latencies": reported if isinstance(reported, Latencies) else Latencies()
    }


def _evaluated(rates: Rates, allocation: Allocation) -> dict[str, Any]:
    values = {key: rate(allocation) if callable(rate) else rate for key, rate in rates.items()}
    return {key: nan if value is None else value for key, value in values.items()}
