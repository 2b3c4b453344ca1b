"""The default mode's two shortcuts: sampling cache sets, and skipping steady time."""
