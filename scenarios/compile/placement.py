"""Giving the scenario's tenants their CPUs."""

from collections.abc import Mapping
from dataclasses import dataclass

from ...models import Limits
from ..schema.document import Document
from ..schema.keys import TenantSettings

Tenants = Mapping[str, TenantSettings]


@dataclass(frozen=True)
class Placement:
    socket: int
    cores: int
    cpus: tuple[int, ...]


def place_tenants(
    document: Document, tenants: Tenants, limits: Limits
) -> tuple[dict[str, Placement], Limits]:
    """Named CPUs are kept; the other tenants get the lowest cores that are free while they run.

    The limits that it returns have the L3s of each tenant joined into one socket.
    """
    cpus: dict[str, tuple[int, ...]] = {}
    for name in sorted(tenants, key=lambda name: (tenants[name].cpus is None, tenants[name].start)):
        settings = tenants[name]
        if settings.socket is not None and not 0 <= settings.socket < limits.sockets:
            allowed = f"allowed: 0 to {limits.sockets - 1}; `platform.sockets` sets how many"
            raise document.error(("tenants", name, "socket"), allowed, settings.socket)
        taken = {
            cpu: other
            for other, held in cpus.items()
            if _coincide(settings, tenants[other])
            for cpu in held
        }
        choose = _named_cpus if settings.cpus else _free_cpus
        cpus[name] = choose(document, name, settings, taken, limits)
    l3s = {name: _l3s_with(held, limits) for name, held in cpus.items()}
    joined = limits.joining(l3s.values())
    placements = {}
    for name, held in cpus.items():
        socket = joined.socket_of(l3s[name][0])
        if tenants[name].secure and len(joined.l3s_of(socket)) > 1:
            problem = "a secure tenant needs an L3 that no tenant shares with another L3"
            raise document.error(("tenants", name, "secure"), problem)
        cores = sum(not set(core).isdisjoint(held) for core in joined.cores[socket])
        placements[name] = Placement(socket, cores, held)
    return placements, joined


def _coincide(one: TenantSettings, other: TenantSettings) -> bool:
    return not any(
        a.stop is not None and a.stop <= b.start for a, b in ((one, other), (other, one))
    )


def _l3s_with(cpus: tuple[int, ...], limits: Limits) -> list[int]:
    return [l3 for l3 in range(limits.sockets) if not limits.cpus(l3).isdisjoint(cpus)]


def _named_cpus(
    document: Document,
    name: str,
    settings: TenantSettings,
    taken: Mapping[int, str],
    limits: Limits,
) -> tuple[int, ...]:
    cpus, path = settings.cpus or (), ("tenants", name, "cpus")
    shown, l3s = ",".join(map(str, cpus)), _l3s_with(cpus, limits)
    near = {cpu for l3 in limits.package_of(l3s[0]) for cpu in limits.cpus(l3)} if l3s else set()
    if not near >= set(cpus) or settings.socket not in (None, *l3s):
        candidates = range(limits.sockets) if settings.socket is None else [settings.socket]
        ranges = "; ".join(f"socket {each} has {_cpu_ranges(limits, each)}" for each in candidates)
        whole = "one socket" if limits.domains_per_socket == 1 else "the L3s of one package"
        raise document.error(path, f"allowed: CPUs of {whole}; {ranges}", shown)
    for cpu in cpus:
        if cpu in taken:
            raise document.error(path, f"CPU {cpu} is {taken[cpu]}'s already", shown)
    return cpus


def _cpu_ranges(limits: Limits, socket: int) -> str:
    first, last = limits.cores[socket][0], limits.cores[socket][-1]
    return ",".join(f"{low}-{high}" for low, high in zip(first, last, strict=False))


def _free_cpus(
    document: Document,
    name: str,
    settings: TenantSettings,
    taken: Mapping[int, str],
    limits: Limits,
) -> tuple[int, ...]:
    """In one L3 if any has room, and else in the emptiest ones of the first package."""
    wanted = settings.cores or 1
    l3s = limits.package_of(0) if settings.socket is None else [settings.socket]
    free = [[core[0] for core in limits.cores[l3] if taken.keys().isdisjoint(core)] for l3 in l3s]
    everywhere = [cpu for cpus in sorted(free, key=len, reverse=True) for cpu in cpus]
    for cpus in *free, everywhere:
        if wanted <= len(cpus):
            return tuple(sorted(cpus[:wanted]))
    whose = f"socket {l3s[0]}" if len(l3s) == 1 else "the first package"
    cores = sum(len(limits.cores[l3]) for l3 in l3s)
    problem = f"{whose} has {cores} cores, and {len(everywhere)} are left"
    raise document.error(("tenants", name, "cores"), problem, wanted)
