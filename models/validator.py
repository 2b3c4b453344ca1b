"""The one check of an allocation against a machine's limits, for every backend."""

from collections import Counter
from collections.abc import Collection, Iterator

from .allocation import DEFAULT_GROUP, Allocation, SocketAllocation
from .limits import BANDWIDTH_STEP_BYTES_PER_SECOND, BANDWIDTH_STEP_PERCENT, Limits
from .mask import WayMask

_MOST_BANDWIDTH_STEPS = 2048
_SKYLAKE_WAYS = 11  # no other generation has as many


class IllegalAllocation(ValueError):
    """Hardware would refuse this allocation."""


def validate(
    allocation: Allocation, limits: Limits, running: Collection[str], queued: Collection[str] = ()
) -> list[str]:
    """Raises IllegalAllocation, or returns warnings about what is legal but may surprise."""
    if len(allocation.sockets) != limits.sockets:
        raise IllegalAllocation(f"it has {len(allocation.sockets)} sockets, not {limits.sockets}")
    for_io = limits.ddio_takes_class and any(socket.ddio for socket in allocation.sockets)
    for index, socket in enumerate(allocation.sockets):
        for problem in _socket_problems(socket, limits, for_io):
            raise IllegalAllocation(f"socket {index}: {problem}" if limits.sockets > 1 else problem)
    for problem in _tenant_problems(allocation, limits, running, queued):
        raise IllegalAllocation(problem)
    return [warning for socket in allocation.sockets for warning in _warnings(socket, limits)]


def mask_problem(mask: WayMask, limits: Limits, least_ways: int) -> str | None:
    if mask - limits.all_ways:
        return f"reaches past the {limits.ways} ways of this LLC; allowed: within {limits.all_ways}"
    if mask.ways < least_ways:
        return f"holds {mask.ways} of the ways; allowed: {least_ways} to {limits.ways}"
    if not mask.contiguous and not limits.sparse_masks:
        whole = WayMask.span(mask.first, mask.last - mask.first + 1)
        return f"has holes; allowed: one contiguous run of ways, such as {whole}"
    return None


def bandwidth_problem(percent: int, limits: Limits) -> str | None:
    if percent != 100 and limits.absolute_bandwidth:
        return "is a percentage, and this CPU's limits are absolute; allowed: a rate such as 8GB/s"
    if percent != 100 and not limits.classes_with_mba:
        return "needs MBA, which this CPU lacks; allowed: 100%"
    if percent not in range(BANDWIDTH_STEP_PERCENT, 101, BANDWIDTH_STEP_PERCENT):
        return f"is no MBA setting; allowed: 10% to 100% in steps of {BANDWIDTH_STEP_PERCENT}%"
    return None


def rate_limit_problem(bytes_per_second: float, limits: Limits) -> str | None:
    if not limits.absolute_bandwidth:
        return "is a rate, which only AMD's CPUs take; allowed: an MBA setting such as 50%"
    steps = bytes_per_second / BANDWIDTH_STEP_BYTES_PER_SECOND
    if not 1 <= steps <= _MOST_BANDWIDTH_STEPS or steps % 1:
        return "is no setting; allowed: 0.125GB/s to 256GB/s in steps of 0.125GB/s"
    return None


def _socket_problems(socket: SocketAllocation, limits: Limits, for_io: bool) -> Iterator[str]:
    """`for_io` says that io_alloc holds a class."""
    names = [group.name for group in socket.groups]
    if names[:1] != [DEFAULT_GROUP] or len(set(names)) != len(names):
        yield "groups need distinct names, and the default group must be the first"
    if problem := mask_problem(socket.ddio, limits, limits.least_ddio_ways):
        yield f"DDIO's mask {socket.ddio} {problem}"
    for group in socket.groups:
        if problem := mask_problem(group.mask, limits, limits.least_ways):
            yield f"{group.name}'s mask {group.mask} {problem}"
        if problem := bandwidth_problem(group.bandwidth_percent, limits):
            yield f"{group.name}'s bandwidth {group.bandwidth_percent}% {problem}"
        if (rate := group.most_bytes_per_second) and (problem := rate_limit_problem(rate, limits)):
            yield f"{group.name}'s bandwidth {rate / 1e9:g}GB/s {problem}"
    throttled = any(group.bandwidth_percent < 100 for group in socket.groups)
    most = limits.classes_with_mba if throttled else limits.classes
    if len(names) > most - for_io:
        condition = " while bandwidth is limited" * (most < limits.classes)
        yield (
            f"{len(names)} classes are needed, the default one included; allowed: {most - for_io}"
            f"{' while io_alloc is on' if for_io else condition}. Tenants can share a group"
        )


def _tenant_problems(
    allocation: Allocation, limits: Limits, running: Collection[str], queued: Collection[str]
) -> Iterator[str]:
    placed = [
        (name, index)
        for index, socket in enumerate(allocation.sockets)
        for group in socket.groups
        for name in group.tenants
    ]
    memberships = Counter(name for name, _ in placed)
    stressed = [stressor.beside for stressor in allocation.stressors]
    for name in (*memberships, *allocation.cpus, *allocation.paused, *stressed):
        if name not in running and name not in queued:
            yield f"{name} is neither running nor queued"
    for name in (*running, *allocation.cpus, *allocation.paused, *stressed):
        if memberships[name] != 1:
            yield f"{name} is in {memberships[name]} groups; allowed: exactly one"
    cpus_by_socket = [limits.cpus(socket) for socket in range(limits.sockets)]
    sockets = dict(placed)
    claims = [
        (name, socket, allocation.cpus.get(name, ()))
        for name, socket in placed
        if name not in allocation.paused
    ] + [("a stressor", sockets[each.beside], each.cpus) for each in allocation.stressors]
    holders: dict[int, str] = {}
    for name, socket, cpus in claims:
        if not cpus:
            yield f"{name} has no CPU, and is not paused"
        for cpu in cpus:
            if cpu not in cpus_by_socket[socket]:
                yield f"{name} has CPU {cpu}, which is not on its socket {socket}"
            if cpu in holders:
                yield f"CPU {cpu} is given to both {holders[cpu]} and {name}"
            holders[cpu] = name


def _warnings(socket: SocketAllocation, limits: Limits) -> Iterator[str]:
    io_ways = limits.default_ddio
    for group in socket.groups:
        if limits.ways == _SKYLAKE_WAYS and group.mask.overlaps(io_ways) and io_ways - group.mask:
            yield (
                f"{group.name}'s mask {group.mask} holds only one of the default I/O ways "
                f"({io_ways}); Skylake may widen it to both"
            )
    if io_ways and socket.ddio.last != limits.ways - 1 and socket.ddio != io_ways:
        yield f"DDIO's mask {socket.ddio} lacks the top way, which nobody has tried on hardware"
