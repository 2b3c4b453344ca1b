"""Policies that hold services to their latency targets."""
