"""From a scenario's keys to a timeline."""
