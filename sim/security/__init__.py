"""Sanitizing ways and cores that change hands, and auditing the result."""
