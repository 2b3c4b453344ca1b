"""What each tenant declares to a policy: its priority, its targets and its first mask."""

from collections.abc import Mapping
from typing import Any

from ...models import Limits, Tenant, WayMask
from ...models.tenant import Priority
from ...models.validator import bandwidth_problem, mask_problem, rate_limit_problem
from ...traces.workload import Workload
from ..schema.document import Document
from ..schema.keys import DdioSettings, TenantSettings
from .placement import Placement, Tenants


def declare_tenants(
    document: Document, tenants: Tenants, placements: Mapping[str, Placement], limits: Limits
) -> dict[str, Tenant]:
    """`ways` are laid out from way 0 upward, in file order; a group's are laid out once."""
    groups = _group_settings(document, tenants, placements, limits)
    masks: dict[tuple[int, str], WayMask | None] = {}
    next_way = [0] * limits.sockets
    group_names = {settings.group for settings in tenants.values()}
    declared = {}
    for name, settings in tenants.items():
        placed = placements[name]
        key = placed.socket, settings.group or name
        if key not in masks:
            masks[key] = groups[key].get("mask")
            if ways := groups[key].get("ways"):
                if ways > (left := limits.ways - next_way[placed.socket]):
                    problem = f"the LLC has {limits.ways} ways, and earlier tenants leave {left}"
                    raise document.error(("tenants", name, "ways"), problem, ways)
                masks[key] = WayMask.span(next_way[placed.socket], ways)
                next_way[placed.socket] += ways
        bandwidth = groups[key].get("bandwidth", 100)
        declared[name] = Tenant(
            name=name,
            socket=placed.socket,
            cores=placed.cores,
            cpus=placed.cpus,
            priority=_priority(settings),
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


def declaration_of(settings: TenantSettings) -> tuple[object, ...]:
    """If an event changes none of this, policies need not hear of it."""
    by_workload = _priority(settings), does_io(settings), bool(_service_rate(settings))
    return settings.ways, settings.mask, settings.bandwidth, *by_workload


def _priority(settings: TenantSettings) -> Priority:
    return settings.priority or default_priority(settings.workload, _serves(settings))


def does_io(settings: TenantSettings) -> bool:
    if settings.does_io is not None:
        return settings.does_io
    return bool(settings.workload and settings.workload.uses_ddio)


def _service_rate(settings: TenantSettings) -> float | None:
    return settings.workload.full_load_per_second if settings.workload else None


def _serves(settings: TenantSettings) -> bool:
    return bool(settings.target_latency or (settings.known and settings.known.requests_per_second))


def default_priority(workload: Workload | type[Workload] | None, serves: bool) -> Priority:
    """A tenant serves if it has a latency target or known requests."""
    usual = workload.usual_priority if workload else "best-effort"
    return "critical" if serves and usual == "best-effort" else usual


def _group_settings(
    document: Document, tenants: Tenants, placements: Mapping[str, Placement], limits: Limits
) -> dict[tuple[int, str], dict[str, Any]]:
    """Any member may give a group's ways, mask or bandwidth, but members must not disagree."""
    groups: dict[tuple[int, str], dict[str, Any]] = {}
    for name, settings in tenants.items():
        group = groups.setdefault((placements[name].socket, settings.group or name), {})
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
