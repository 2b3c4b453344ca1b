"""Carrying out a study's runs: in parallel, once each, and resumably."""
