"""The charts that reports show and export."""
