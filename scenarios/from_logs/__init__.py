"""Importing other tools' counter logs as a run."""
