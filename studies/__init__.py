"""Whatever runs many runs."""

from .comparison import PartlyFailed, compare
from .sweeping import SweepFailed, sweep

__all__ = ["PartlyFailed", "SweepFailed", "compare", "sweep"]
