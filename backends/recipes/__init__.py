"""A change of allocation in the words of other tools, each with its undoing."""
