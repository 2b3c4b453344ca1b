from dataclasses import replace

from ...models import Allocation, Need, Observation
from ..policy import Policy
from .admission import admit_to_least_loaded


class LeastLoaded(Policy):
    """Start jobs in order of arrival, each on the socket with the fewest busy cores.

    It partitions nothing.
    """

    needs = (Need.ADMISSION,)

    def arrange(self, seen: Observation) -> Allocation:
        shared = seen.allocation.unpartitioned()
        return admit_to_least_loaded(replace(seen, allocation=shared)) or shared

    def step(self, seen: Observation) -> Allocation | None:
        return admit_to_least_loaded(seen)
