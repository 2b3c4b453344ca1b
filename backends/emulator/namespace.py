"""Running a command on the emulated machine, as waylab's own process sees it."""

import os
import re
import select
import signal
import socket
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp
from threading import Thread
from typing import Any

from ...models import InputError, RunError
from ...models.parsing.cpu_list import format_cpus
from ..host.emulated import TENANTS_VARIABLE
from ..plan.timeline import Timeline
from . import supervisor
from .machine import EmulatedMachine

_GRACE_SECONDS = 10
_NEEDS = "The emulator needs Linux 5.2 or later, with /dev/fuse and user namespaces allowed"


class Namespace:
    """Closing it, or this process's death, ends every process in it and so all its mounts."""

    def __init__(self, timeline: Timeline) -> None:
        try:
            from . import fuse_server
        except (ImportError, OSError) as error:
            raise InputError(
                f"the emulator needs libfuse 3 and `pip install mfusepy`: {error}"
            ) from None
        self.machine = EmulatedMachine(timeline, fuse_server.calling_thread)
        self.status: int | None = None  # the command's; a signal's number is negative
        self._cpus = {plan.tenant.name: plan.tenant.cpus for plan in timeline.plans}
        self._folder = Path(mkdtemp(prefix="waylab-"))
        self._channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            command = [sys.executable, "-P", "-m", supervisor.__name__, str(theirs.fileno())]
            self._supervisor = subprocess.Popen(command, pass_fds=[theirs.fileno()])
        self._server: Thread | None = None
        self._has_started = False
        try:
            supervisor.send(self._channel, [], folder=str(self._folder), tenants=list(self._cpus))
            self._expect(f". {_NEEDS}")
            _map_ids(self._supervisor.pid)
            supervisor.send(self._channel, [], mapped=True)
            message, (descriptor,) = self._expect(f". {_NEEDS}")
            self.machine.placeholders = message["placeholders"]
            arguments = self.machine, descriptor
            self._server = Thread(target=fuse_server.serve, args=arguments, daemon=True)
            self._server.start()
            self._expect(f". {_NEEDS}")
        except BaseException:
            self.close()
            raise

    def start(self, command: Sequence[str]) -> None:
        environment = {
            TENANTS_VARIABLE: str(self._folder / "machine" / "tenants"),
            "WAYLAB_STATE": str(self._folder / "state"),  # apart from the real machine's journal
        }
        for name, cpus in reversed(self._cpus.items()):
            word = re.sub(r"[^A-Z0-9]", "_", name.upper())
            environment[f"WAYLAB_PID_{word}"] = str(self.machine.placeholders[name])
            environment[f"WAYLAB_CPUS_{word}"] = format_cpus(cpus)
        supervisor.send(self._channel, [], command=list(command), environment=environment)
        self._has_started = True

    def wait(self, seconds: float) -> None:
        """Returns early if the command has ended."""
        if self.status is None and select.select([self._channel], [], [], max(seconds, 0))[0]:
            self.status = self._expect()[0]["status"]

    def end_command(self, first_signal: int) -> None:
        """The files are still served meanwhile, for it to tidy up."""
        for number in first_signal, signal.SIGKILL:
            if self.status is None and self._has_started:
                supervisor.send(self._channel, [], signal=number)
                self.wait(_GRACE_SECONDS)

    def close(self) -> None:
        self._channel.close()
        self._supervisor.wait()
        if self._server:
            self._server.join(_GRACE_SECONDS)

    def _expect(self, remedy: str = "") -> tuple[dict[str, Any], list[int]]:
        message, descriptors = supervisor.receive(self._channel)
        if not message:
            raise RunError("the process that holds the emulator's namespace has died")
        if "error" in message:
            raise InputError(message["error"] + remedy)
        return message, descriptors


def _map_ids(process: int) -> None:
    """Root keeps every user and group. Anyone else becomes the namespace's root."""
    files = Path(f"/proc/{process}")
    for name, own_id in ("uid_map", os.geteuid()), ("gid_map", os.getegid()):
        ours = (line.split() for line in Path("/proc/self", name).read_text("ascii").splitlines())
        with suppress(PermissionError):
            if not os.geteuid():
                text = "".join(f"{first} {first} {count}\n" for first, _, count in ours)
                (files / name).write_text(text, "ascii")
                continue
        if name == "gid_map":
            (files / "setgroups").write_text("deny", "ascii")
        (files / name).write_text(f"0 {own_id} 1\n", "ascii")
