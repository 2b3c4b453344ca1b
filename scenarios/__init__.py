"""Scenario files: loading, checking and running them."""

from .runner import run
from .scenario import Scenario, load

__all__ = ["Scenario", "load", "run"]
