"""Policies that measure a tenant by changing its allocation for a while."""
