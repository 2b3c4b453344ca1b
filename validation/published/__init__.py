"""Scoring the simulator against published measurements."""
