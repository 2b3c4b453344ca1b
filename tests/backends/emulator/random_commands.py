"""Seeded random commands to /sys/fs/resctrl. It prints each with its result, as JSON lines.

python random_commands.py SEED COUNT

It needs only the standard library, so that it starts quickly in a guest. The machine has 11 ways,
two sockets and four CPUs, and must have no groups.
"""

import errno
import json
import os
import sys
from pathlib import Path
from random import Random

CLASSES = ["a", "b", "c", "d", "e", "f", "g", "h", "a/b", "info/x"]
MASKS = ["3", "c", "f0", "0x700", "7ff", "600", "180", "5", "0", "fff", "zz", " 1f ", ""]
PERCENTS = ["10", "15", "50", "100", "0", "5", "101", "x"]
CPUS = ["0", "1-2", "0-3", "3,1", "", "4", "2-1", "a"]


def command(pick):
    parent = pick(["", *CLASSES[:3]])
    monitor = f"{parent}/mon_groups/{pick('mn')}".lstrip("/")
    group = pick([parent, parent, monitor])
    domain = pick("00112")
    line = pick([f"L3:{domain}={pick(MASKS)}", f"MB:{domain}={pick(PERCENTS)}", "L2:0=f", "L3"])
    return pick(
        [
            ("mkdir", pick([*CLASSES, monitor, monitor]), None),
            ("mkdir", group or "a", None),
            ("rmdir", pick([*CLASSES, monitor]), None),
            ("write", f"{parent}/schemata", line + pick(["\n", "\n", "\n", "", ";1=3\n"])),
            ("write", f"{parent}/schemata", f"L3:0={pick(MASKS[:7])};1={pick(MASKS[:7])}\n"),
            ("write", f"{parent}/mode", pick(["exclusive\n", "shareable\n", "other\n"])),
            ("write", f"{group}/cpus_list", pick(CPUS) + "\n"),
            ("write", f"{group}/cpus", pick(["1", "c", "f", "10", "g"]) + "\n"),
            ("write", f"{group}/tasks", pick(["0\n", "0\n", "4194303\n", "-1\n", "x\n"])),
            ("read", f"{group}/{pick(['cpus', 'cpus_list', 'tasks'])}", None),
            ("read", f"{parent}/{pick(['schemata', 'size', 'mode'])}", None),
            ("read", "info/L3/bit_usage", None),
        ]
    )


def perform(verb, name, text):
    path = Path("/sys/fs/resctrl", name.lstrip("/"))
    if verb == "read":
        found = path.read_text()
        return str(os.getpid()) in found.split() if path.name == "tasks" else found
    if verb == "write":
        descriptor = os.open(path, os.O_WRONLY)
        try:
            return os.write(descriptor, text.encode())
        finally:
            os.close(descriptor)
    return getattr(path, verb)()


if __name__ == "__main__":
    chance = Random(sys.argv[1])
    for _ in range(int(sys.argv[2])):
        step = command(chance.choice)
        try:
            result = perform(*step)
        except OSError as error:
            result = errno.errorcode[error.errno]
        print(json.dumps([*step, result, perform("read", "info/last_cmd_status", None)]))
