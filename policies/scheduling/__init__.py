"""Policies that admit and place jobs."""
