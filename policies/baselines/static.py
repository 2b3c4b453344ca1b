from ..policy import Policy


class Static(Policy):
    """Keep the masks and bandwidth limits that the scenario declares."""
