"""Failing as the kernel does: with an errno, and often with a line in `last_cmd_status`."""

from ..tree import os_error

_BUFFER_BYTES = 512


class CommandStatus:
    """Only some commands clear it, so the messages of the others pile up until it is full."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self._text, self._is_full = "", False

    def read(self) -> str:
        return self._text or "ok\n"

    def refuse(self, number: int, message: str, end: str = "\n") -> OSError:
        """Records the message, and returns the error to raise."""
        longer = self._text + message + end
        self._is_full |= len(longer) >= _BUFFER_BYTES
        if not (self._is_full and self._text):
            self._text = longer[: _BUFFER_BYTES - 1]
        return os_error(number)
