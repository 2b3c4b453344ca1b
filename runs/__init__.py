"""The run folder and its summary: the same for every backend."""
