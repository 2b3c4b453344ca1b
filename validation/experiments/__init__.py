"""Published measurements of real Xeons. Each file holds one experiment, with its figures."""
