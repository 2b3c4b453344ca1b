"""What every tool's recipe is made of."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

MOUNT = "/sys/fs/resctrl"


@dataclass(frozen=True)
class Recipe:
    note: str
    apply: str
    undo: str


def plain(*names: str) -> str:
    """A name is the user's text, so only its plain characters go into a command."""
    return "-".join(re.findall(r"[a-z0-9]+", " ".join(names).lower()))[:40].rstrip("-")


def unused(name: str, taken: Collection[str]) -> str:
    while name in taken:
        name += f"-{len(taken) + 1}"
    return name


def lines(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in lines)
