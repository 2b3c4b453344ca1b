"""A process that waylab starts. It waits at a gate until it is journalled and placed."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from ....models import RunError
from ....models.errors import PRINTED
from ....models.output import open_log
from ..linux.processes import status_of
from ..restore.undo import Started
from .context import HostContext

# If waylab dies first, the read fails. The command is in the arguments, never in the shell's text.
_GATE = "/bin/sh", "-c", 'read -r _ && exec "$@"', "waylab"
_TAIL_BYTES = 2000
_TAIL_LINES = 5


def log_tail(log: Path) -> str:
    """The end of what something printed, to follow a message about it."""
    with log.open("rb") as file:
        file.seek(max(log.stat().st_size - _TAIL_BYTES, 0))
        lines = file.read().decode(errors="backslashreplace").strip().splitlines()[-_TAIL_LINES:]
    return "\n  ".join([PRINTED, *lines]) if lines else ""


class Child:
    def __init__(
        self,
        context: HostContext,
        command: Sequence[str],
        log: Path,
        directory: Path | None = None,
        environment: Mapping[str, str] | None = None,
        monitor: str | None = None,
    ) -> None:
        self._context = context
        with open_log(log) as output:
            self._process = subprocess.Popen(
                [*_GATE, *command],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                cwd=directory,
                env={**os.environ, **(environment or {})},
                start_new_session=True,
                bufsize=0,
            )
        self.id = self._process.pid
        if (status := status_of(context.kernel, self.id)) is None:
            raise RunError(f"{command[0]} could not be started{log_tail(log)}")
        self._entry = Started(status.task, monitor=monitor)
        context.journal.record(self._entry)

    @property
    def exit_status(self) -> int | None:
        """None while it runs. A signal's number is negative."""
        return self._process.poll()

    def family(self) -> set[int]:
        return self._context.table.family([], session=self.id)

    def has_survivors(self) -> bool:
        """Whether it has ended, and left other processes running."""
        if self.exit_status is None:
            return False
        kernel = self._context.kernel
        self._context.table.refresh()
        return any(
            status_of(kernel, each) for each in self.family() | self._entry.monitored(kernel)
        )

    def release(self, keep_input: bool = False) -> None:
        self.send(b"\n")
        if not keep_input and self._process.stdin:
            self._process.stdin.close()

    def send(self, data: bytes) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):  # its exit status says more
            self._process.stdin.write(data)

    def end(self) -> None:
        """With whatever it has left running."""
        self._context.journal.undo([self._entry])
        if self._process.stdin:
            self._process.stdin.close()
        self._process.wait()
