"""Whatever runs many runs."""

from .comparison import compare

__all__ = ["compare"]
