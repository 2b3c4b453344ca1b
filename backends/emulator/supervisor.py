"""The process that makes the namespace, and runs the command and the placeholders in it.

It talks to waylab in JSON over a socket, whose descriptor is its one argument. When that closes,
even because waylab was killed, it ends everything that it started and whatever those started.
"""

import json
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import mounts

_SET_CHILD_SUBREAPER = 36
_POLL_SECONDS = 0.01


def send(channel: socket.socket, descriptors: list[int], **message: object) -> None:
    socket.send_fds(channel, [json.dumps(message).encode()], descriptors)


def receive(channel: socket.socket) -> tuple[dict[str, Any], list[int]]:
    """Empty once the other side has gone."""
    data, descriptors, _, _ = socket.recv_fds(channel, 2**20, 1)
    return json.loads(data or "{}"), descriptors


def main() -> None:
    channel = socket.socket(fileno=int(sys.argv[1]))
    channel.set_inheritable(False)
    order, _ = receive(channel)
    folder, callers_group = Path(order["folder"]), os.getpgrp()
    os.setpgid(0, 0)  # so that it outlives a kill of the group
    try:
        _supervise(channel, folder / "machine", order["tenants"], callers_group)
    except OSError as error:
        with suppress(OSError):
            send(channel, [], error=error.strerror)
    finally:
        _end_descendants()
        with suppress(OSError):
            mounts.call("", "umount2", bytes(folder / "machine"), 2)  # detached, even if busy
        shutil.rmtree(folder, ignore_errors=True)


def _supervise(channel: socket.socket, machine: Path, tenants: list[str], group: int) -> None:
    mounts.call("cannot adopt orphans", "prctl", _SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    mounts.enter_namespaces()
    send(channel, [], entered=True)
    receive(channel)  # its ids are mapped
    machine.mkdir()
    descriptor = mounts.mount_fuse(machine)
    sleepers = {name: subprocess.Popen(["sleep", "infinity"]) for name in tenants}
    send(channel, [descriptor], placeholders={name: each.pid for name, each in sleepers.items()})
    os.close(descriptor)
    mounts.cover_machine(machine)
    send(channel, [], mounted=True)
    if not (order := receive(channel)[0]):
        return
    try:
        command = subprocess.Popen(
            order["command"],
            env=os.environ | order["environment"],
            process_group=group,  # the terminal's, for a shell and for Ctrl-C
        )
    except OSError as error:
        raise OSError(error.errno, f"cannot run {order['command'][0]}: {error.strerror}") from None
    while True:
        if select.select([channel], [], [], _POLL_SECONDS)[0]:
            if not (message := receive(channel)[0]):
                return
            os.kill(command.pid, message["signal"])
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == command.pid:
                send(channel, [], status=os.waitstatus_to_exitcode(ended[1]))
                while receive(channel)[0]:
                    pass
                return


def _end_descendants() -> None:
    """As each child ends, its own children become this process's."""
    with suppress(ChildProcessError):
        while True:
            # A glob would look at /proc/mounts too, whose server may have died.
            for process in Path("/proc").iterdir():
                with suppress(OSError, ValueError):
                    number, stat = int(process.name), (process / "stat").read_bytes()
                    if int(stat.rpartition(b")")[2].split()[1]) == os.getpid():
                        os.kill(number, signal.SIGKILL)
            os.wait()


if __name__ == "__main__":
    main()
