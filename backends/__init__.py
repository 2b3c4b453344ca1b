"""One interface to a machine, the backends behind it, and the one control loop."""
