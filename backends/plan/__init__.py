"""A run's plan in typed terms, as `scenarios` compiles it."""
