"""The kinds of workload that a scenario can name."""
