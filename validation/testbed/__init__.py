"""The simulator against the machine at hand: the same small scenarios on both backends."""
