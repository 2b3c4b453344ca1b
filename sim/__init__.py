"""The simulated machine: cores, devices, queues and sampling. It advances to a given time."""
