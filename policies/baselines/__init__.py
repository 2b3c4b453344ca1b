"""Static policies, and published ones that partition by miss curves or I/O."""
