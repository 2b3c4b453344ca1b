from ...models import Allocation, Observation
from ..policy import Policy


class Shared(Policy):
    """Partition nothing: every tenant gets every way and full bandwidth."""

    def arrange(self, seen: Observation) -> Allocation:
        return seen.allocation.unpartitioned(why="nothing is partitioned")
