"""Giving the scenario's tenants their CPUs and their first masks."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...models import Limits, Tenant, WayMask
from ...models.tenant import Priority
from ...models.validator import bandwidth_problem, mask_problem, rate_limit_problem
from ..schema.document import Document
from ..schema.keys import DdioSettings, TenantSettings

Tenants = Mapping[str, TenantSettings]


@dataclass(frozen=True)
class Seat:
    socket: int
    cores: int
    cpus: tuple[int, ...]


def seat_tenants(document: Document, tenants: Tenants, limits: Limits) -> dict[str, Seat]:
    """Named CPUs are kept; the other tenants get the lowest cores that are free while they run."""
    seats: dict[str, Seat] = {}
    for name in sorted(tenants, key=lambda name: (tenants[name].cpus is None, tenants[name].start)):
        settings = tenants[name]
        if settings.socket is not None and not 0 <= settings.socket < limits.sockets:
            allowed = f"allowed: 0 to {limits.sockets - 1}; `platform.sockets` sets how many"
            raise document.error(("tenants", name, "socket"), allowed, settings.socket)
        taken = {
            cpu: other
            for other, seat in seats.items()
            if _coincide(settings, tenants[other])
            for cpu in seat.cpus
        }
        seat = _seat_on_named_cpus if settings.cpus else _seat_on_free_cores
        seats[name] = seat(document, name, settings, taken, limits)
    return seats


def _coincide(one: TenantSettings, other: TenantSettings) -> bool:
    return not any(
        a.stop is not None and a.stop <= b.start for a, b in ((one, other), (other, one))
    )


def _seat_on_named_cpus(
    document: Document,
    name: str,
    settings: TenantSettings,
    taken: Mapping[int, str],
    limits: Limits,
) -> Seat:
    cpus, path = settings.cpus or (), ("tenants", name, "cpus")
    shown = ",".join(map(str, cpus))
    candidates = range(limits.sockets) if settings.socket is None else [settings.socket]
    socket = next((each for each in candidates if limits.cpus(each) >= set(cpus)), None)
    if socket is None:
        ranges = "; ".join(f"socket {each} has {_cpu_ranges(limits, each)}" for each in candidates)
        raise document.error(path, f"allowed: CPUs of one socket or L3 domain; {ranges}", shown)
    for cpu in cpus:
        if cpu in taken:
            raise document.error(path, f"CPU {cpu} is {taken[cpu]}'s already", shown)
    return Seat(socket, sum(bool(set(core) & set(cpus)) for core in limits.cores[socket]), cpus)


def _cpu_ranges(limits: Limits, socket: int) -> str:
    first, last = limits.cores[socket][0], limits.cores[socket][-1]
    return ",".join(f"{low}-{high}" for low, high in zip(first, last, strict=False))


def _seat_on_free_cores(
    document: Document,
    name: str,
    settings: TenantSettings,
    taken: Mapping[int, str],
    limits: Limits,
) -> Seat:
    wanted = settings.cores or 1
    sockets = range(limits.domains_per_socket) if settings.socket is None else [settings.socket]
    free = {
        socket: [core[0] for core in limits.cores[socket] if not taken.keys() & set(core)]
        for socket in sockets
    }
    for socket, cpus in free.items():
        if wanted <= len(cpus):
            return Seat(socket, wanted, tuple(cpus[:wanted]))
    socket = max(free, key=lambda each: len(free[each]))
    whose = (
        f"socket {socket}" if limits.domains_per_socket == 1 else "a tenant stays in one L3, which"
    )
    problem = f"{whose} has {len(limits.cores[socket])} cores, and {len(free[socket])} are left"
    raise document.error(("tenants", name, "cores"), problem, wanted)


def declare_tenants(
    document: Document, tenants: Tenants, seats: Mapping[str, Seat], limits: Limits
) -> dict[str, Tenant]:
    """`ways` are laid out from way 0 upward, in file order; a group's are laid out once."""
    groups = _group_settings(document, tenants, seats, limits)
    masks: dict[tuple[int, str], WayMask | None] = {}
    next_way = [0] * limits.sockets
    group_names = {settings.group for settings in tenants.values()}
    declared = {}
    for name, settings in tenants.items():
        seat = seats[name]
        key = seat.socket, settings.group or name
        if key not in masks:
            masks[key] = groups[key].get("mask")
            if ways := groups[key].get("ways"):
                if ways > (left := limits.ways - next_way[seat.socket]):
                    problem = f"the LLC has {limits.ways} ways, and earlier tenants leave {left}"
                    raise document.error(("tenants", name, "ways"), problem, ways)
                masks[key] = WayMask.span(next_way[seat.socket], ways)
                next_way[seat.socket] += ways
        bandwidth = groups[key].get("bandwidth", 100)
        declared[name] = Tenant(
            name=name,
            socket=seat.socket,
            cores=seat.cores,
            cpus=seat.cpus,
            priority=settings.priority or _default_priority(settings),
            does_io=does_io(settings),
            secure=settings.secure,
            target_ipce=settings.target_ipce,
            target_latency_seconds=settings.target_latency and settings.target_latency.seconds,
            target_percentile=settings.target_percentile,
            peak_per_second=settings.peak_per_second or _service_rate(settings),
            group=settings.group or (name if name in group_names else None),
            initial_mask=masks[key],
            initial_bandwidth_percent=bandwidth if isinstance(bandwidth, int) else 100,
            initial_most_bytes_per_second=None if isinstance(bandwidth, int) else bandwidth,
        )
    return declared


def does_io(settings: TenantSettings) -> bool:
    if settings.does_io is not None:
        return settings.does_io
    return bool(settings.workload and settings.workload.uses_ddio)


def _service_rate(settings: TenantSettings) -> float | None:
    return settings.workload.full_load_per_second if settings.workload else None


def _default_priority(settings: TenantSettings) -> Priority:
    usual = settings.workload.usual_priority if settings.workload else "best-effort"
    return "critical" if settings.target_latency and usual == "best-effort" else usual


def _group_settings(
    document: Document, tenants: Tenants, seats: Mapping[str, Seat], limits: Limits
) -> dict[tuple[int, str], dict[str, Any]]:
    """Any member may give a group's ways, mask or bandwidth, but members must not disagree."""
    groups: dict[tuple[int, str], dict[str, Any]] = {}
    for name, settings in tenants.items():
        group = groups.setdefault((seats[name].socket, settings.group or name), {})
        given = {
            "ways": settings.ways,
            "mask": settings.mask,
            "bandwidth": settings.bandwidth,
        }
        for key, value in given.items():
            if value is None:
                continue
            problem = _problem(key, value, limits, limits.least_ways)
            if group.setdefault(key, value) != value or {"ways", "mask"} <= group.keys():
                problem = f"differs from what another tenant of group {settings.group or name} says"
            if problem:
                raise document.error(("tenants", name, key), problem, value)
    return groups


def _problem(key: str, value: Any, limits: Limits, least_ways: int) -> str | None:
    if key == "bandwidth":
        is_percent = isinstance(value, int)
        return bandwidth_problem(value, limits) if is_percent else rate_limit_problem(value, limits)
    if key == "mask":
        return mask_problem(value, limits, least_ways)
    return None if least_ways <= value <= limits.ways else f"allowed: {least_ways} to {limits.ways}"


def ddio_mask(document: Document, ddio: DdioSettings, limits: Limits) -> WayMask:
    for key, value in ("ways", ddio.ways), ("mask", ddio.mask):
        if value is not None and (problem := _problem(key, value, limits, limits.least_ddio_ways)):
            if _problem(key, value, limits, least_ways=1) is None:
                problem += ". No hardware is known to take one; add `what_if: [one-way-ddio]`"
            raise document.error(("ddio", key), problem, value)
    if ddio.ways:
        return WayMask.span(limits.ways - ddio.ways, ddio.ways)
    return ddio.mask or limits.default_ddio
