"""Putting the machine back as it was found."""
