"""From a run's counters to a scenario that reproduces them. docs/fit.md explains the method."""
