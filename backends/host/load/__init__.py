"""Programs that put a known load on a real machine."""
