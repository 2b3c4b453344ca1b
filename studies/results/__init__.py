"""A study's results as statistics and tables."""
