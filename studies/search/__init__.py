"""Searching static allocations, and judging how far the answer can be trusted."""
