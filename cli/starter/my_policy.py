"""A policy to start from: waylab run SCENARIO --policy my_policy.py:MyPolicy,high=0.2"""

from waylab.policies import Allocation, Duration, Observation, Policy


class MyPolicy(Policy):
    """Widen DDIO while inbound writes miss, and narrow it once they stop."""

    # Annotated attributes are parameters, which a scenario, --policy or --vary can set.
    interval: Duration = Duration("100ms")
    high: float = 0.10
    low: float = 0.001
    most_ways: int = 6

    def step(self, seen: Observation) -> Allocation | None:
        """Returns the allocation to apply, or None to keep it."""
        for socket, counted in enumerate(seen.sockets):
            # A missing sample is NaN, so both comparisons are false and nothing changes.
            misses, ways = counted.ddio.write_miss_ratio, seen.allocation.sockets[socket].ddio.ways
            if misses > self.high and ways < self.most_ways:
                return seen.allocation.with_ddio(ways + 1, socket=socket, why="inbound writes miss")
            if misses < self.low and ways > seen.limits.default_ddio.ways:
                return seen.allocation.with_ddio(ways - 1, socket=socket, why="inbound writes hit")
        return None
