"""SDCP's sanitizers on a real machine."""
