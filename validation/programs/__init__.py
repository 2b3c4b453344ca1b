"""Timing real programs on this machine, and the same programs' recordings in the simulator."""
