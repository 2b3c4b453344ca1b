"""The control loop, which runs a policy on any backend."""
