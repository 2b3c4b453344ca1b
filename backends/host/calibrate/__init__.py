"""Measuring a real machine for a platform file."""
