"""Testing a policy without a cache model. docs/testing-policies.md shows how."""

from .bench import Bench, Coverage
from .conformance import check_conformance

__all__ = ["Bench", "Coverage", "check_conformance"]
