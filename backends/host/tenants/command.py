"""A tenant that is a command."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from ....models import InputError
from .child import Child
from .lifecycle import HostProgram


class Command(HostProgram):
    _child: Child | None = None

    def prepare(self) -> None:
        directory, command = self.launch.directory, self.launch.command
        if directory and not directory.is_dir():
            raise InputError(f"tenant {self.tenant}: there is no directory {directory}")
        # A hook may yet build it, and its own PATH may find it.
        if command and not self.launch.before and "PATH" not in (self.launch.environment or {}):
            program = str(Path(directory or "", command[0])) if "/" in command[0] else command[0]
            if not shutil.which(program):
                raise InputError(f"tenant {self.tenant}: there is no program {program}")

    def processes(self) -> set[int]:
        return self._child.family() if self._child else set()

    def _start(self) -> None:
        self._spawn(self._filled(self.launch.command or ())).release()

    def _spawn(self, command: Sequence[str]) -> Child:
        self._child = Child(
            self.context, command, self.log, self.launch.directory, self._variables(), self.monitor
        )
        self.take_in(self._child.id)
        return self._child

    def _exit_status(self) -> int | None:
        return self._child.exit_status if self._child else 0

    def _stop(self) -> None:
        if self._child:
            if self._child.has_survivors():
                self._warn(
                    "its command ended and left processes running, which were ended too; "
                    "keep a service in the foreground"
                )
            self._child.end()
            self._child = None
