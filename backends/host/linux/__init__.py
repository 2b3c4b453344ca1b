"""The Linux interfaces that the host backend uses."""
