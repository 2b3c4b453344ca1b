"""Scenario files: loading, checking and running them."""

from ..runs.summary_types import Summary
from .runner import run
from .scenario import Scenario, load

__all__ = ["Scenario", "Summary", "load", "run"]
