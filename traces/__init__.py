"""What tenants do: generated workloads and trace files, both as access streams."""
