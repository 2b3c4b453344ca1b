"""Simulated against measured: published figures, two runs, or this machine."""
