"""Tenants on a real machine: commands, containers, adopted processes and generated load."""
