"""Finding cores for jobs."""

from dataclasses import replace

from ...models import Allocation, Observation, Tenant


def free_cpus(seen: Observation, allocation: Allocation, socket: int) -> list[int]:
    """The first CPU of each core that nobody holds, or is going to."""
    taken = {
        *seen.reserved_cpus,
        *(cpu for cpus in allocation.cpus.values() for cpu in cpus),
        *(cpu for stressor in allocation.stressors for cpu in stressor.cpus),
    }
    return [core[0] for core in seen.limits.cores[socket] if taken.isdisjoint(core)]


def sockets_with_room(seen: Observation, allocation: Allocation, job: Tenant) -> list[int]:
    sockets = range(seen.limits.sockets)
    return [each for each in sockets if len(free_cpus(seen, allocation, each)) >= job.cores]


def seated(seen: Observation, allocation: Allocation, job: Tenant, socket: int) -> Allocation:
    """Admits a queued job to a socket's lowest free cores, or moves a running one there."""
    cpus = tuple(free_cpus(seen, allocation, socket)[: job.cores])
    return allocation.admit(Tenant(name=job.name, socket=socket, cpus=cpus))


def admit_to_least_loaded(seen: Observation) -> Allocation | None:
    """As many as fit, in order of arrival, each where the fewest cores are committed."""
    allocation, notes = seen.allocation, []

    def committed(socket: int) -> int:
        return len(seen.limits.cores[socket]) - len(free_cpus(seen, allocation, socket))

    for job in seen.queue:
        if not (sockets := sockets_with_room(seen, allocation, job)):
            break
        socket = min(sockets, key=committed)
        allocation = seated(seen, allocation, job, socket)
        notes.append(f"{job.name} starts on socket {socket}")
    return replace(allocation, why="; ".join(notes)) if notes else None
