"""How much of an L2 the formulas give a tenant whose CPUs are hyperthreads."""

from collections.abc import Collection, Mapping
from statistics import fmean
from typing import NamedTuple

from ...models.platform import Platform


class L2Share(NamedTuple):
    """Both are means. Hyperthreads that some tenant has are taken to split their L2 evenly."""

    of_thread: float = 1
    of_core: float = 1  # for the tenant's threads on it together, which matters if they share data

    def thread_bytes(self, platform: Platform) -> float:
        return self.of_thread * platform.l2.size_bytes


WHOLE_L2 = L2Share()


def l2_shares(cpus: Mapping[str, Collection[int]], platform: Platform) -> dict[str, L2Share]:
    """`cpus` are by tenant. One that has none listed has cores to itself."""
    taken = {cpu for own in cpus.values() for cpu in own}
    cores = [taken.intersection(core) for socket in platform.limits().cores for core in socket]

    def share_of(own: Collection[int]) -> L2Share:
        parts = [len(core.intersection(own)) / len(core) for core in cores if core & set(own)]
        return L2Share(sum(parts) / len(own), fmean(parts)) if parts else WHOLE_L2

    return {name: share_of(own) for name, own in cpus.items()}
