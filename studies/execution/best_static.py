"""`best-static`, which a study takes like a policy and replaces by what a search finds."""

from ...policies import Policy

NAME = "best-static"


class BestStatic(Policy):
    """The best fixed allocation that a search finds: a reference in compare, sweep and mixes."""

    goal: str = "throughput"
    runs: int | None = None
    seed: int | None = None  # of the search; the scenario's by default
