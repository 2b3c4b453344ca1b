"""What can spoil a run's figures without failing it."""

from collections.abc import Iterator
from itertools import combinations

from ...models import Allocation, Limits
from .capabilities import Survey
from .linux.kernel import Kernel

_PQOS = "pqos is running; unless it has -I, it overwrites resctrl's registers"


def rival_tools(kernel: Kernel) -> list[str]:
    """Programs that program the same registers behind the kernel's back."""
    processes = filter(str.isdigit, kernel.names("/proc"))
    names = {kernel.read_if_there(f"/proc/{process}/comm") or "" for process in processes}
    pcm = sorted(name for name in names if name.partition("-")[0] in ("pcm", "pcm.x"))
    return [_PQOS] * ("pqos" in names) + [
        f"{name} is running; it reprograms the counters that waylab reads" for name in pcm
    ]


def machine_warnings(survey: Survey) -> Iterator[str]:
    if (nodes := survey.topology.nodes) > 1:
        yield (
            f"sub-NUMA clustering splits each L3 into {nodes} nodes: a way holds 1/{nodes} of its "
            "size for a tenant, and tenants on different nodes share no cache"
        )


def sibling_warnings(allocation: Allocation, limits: Limits) -> Iterator[str]:
    running = {
        name: cpus for name, cpus in allocation.cpus.items() if name not in allocation.paused
    }
    holders = {cpu: name for name, cpus in running.items() for cpu in cpus}
    for core in (core for socket in limits.cores for core in socket):
        for one, other in combinations((holders[cpu] for cpu in core if cpu in holders), 2):
            if allocation.group_of(one) != allocation.group_of(other):
                yield (
                    f"{one} and {other} are in different groups on hyperthreads of one core: they "
                    "share its L2, and a bandwidth limit on either may slow both"
                )
