"""What undoing a change says, where it did not bring back the earlier state."""

THEIRS = "which another program set after waylab did"


class UndoWarning(str):
    """The outcome of an entry that is done with, but that the user must hear of."""
