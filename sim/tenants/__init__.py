"""Tenants on the simulated machine, by kind of workload."""
