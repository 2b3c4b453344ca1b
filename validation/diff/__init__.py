"""Holding one run or study against another, typically simulated against measured."""
