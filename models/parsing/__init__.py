"""Reading what people write: quantities, settings and tables."""
