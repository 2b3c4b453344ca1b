"""A simulated machine behind the files and system calls that a real one has."""
