"""`best-static`, which a study takes like a policy and replaces by what a search finds."""

from ...policies import Policy

NAME = "best-static"


class BestStatic(Policy):
    """The best fixed allocation that a search finds: a reference in compare, sweep and mixes."""

    goal: str = "throughput"
    """What the search improves, as for `optimize --goal`."""
    runs: int | None = None
    """The allocations to try. By default, 50 for each tenant."""
    seed: int | None = None
    """Of the search. By default, the scenario's."""
