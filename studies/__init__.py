"""Whatever runs many runs."""

from .comparison import PartlyFailed, compare
from .mixing import mixes
from .optimizing import optimize
from .sweeping import SweepFailed, sweep

__all__ = ["PartlyFailed", "SweepFailed", "compare", "mixes", "optimize", "sweep"]
