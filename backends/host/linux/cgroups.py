"""Finding cgroups, and the processes in them."""

from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from ....models.parsing.cpu_list import parse_cpus
from ...plan.launch import is_pattern
from .kernel import Kernel

_USUAL_MOUNT = "/sys/fs/cgroup"


def cgroup_mount(kernel: Kernel) -> str:
    mounts = (line.split() for line in kernel.read("/proc/mounts").splitlines())
    return next((each[1] for each in mounts if each[2] == "cgroup2"), _USUAL_MOUNT)


def cgroup_of(kernel: Kernel, process: int, controller: str | None) -> list[str]:
    """Its folder in the unified hierarchy, or in an old one that has that controller."""
    lines = (kernel.read_if_there(f"/proc/{process}/cgroup") or "").splitlines()
    paths = dict(line.split(":", 2)[1:] for line in lines)
    if controller and controller in paths:
        return [f"{_USUAL_MOUNT}/{controller}{paths[controller]}"]
    return [cgroup_mount(kernel) + paths[""]] if "" in paths else []


def cpuset_of(kernel: Kernel, folder: str) -> set[int]:
    """The CPUs that it or its nearest ancestor with a cpuset allows. Empty if none has one."""
    for each in PurePosixPath(folder), *PurePosixPath(folder).parents:
        for name in "cpuset.cpus.effective", "cpuset.effective_cpus":
            if cpus := kernel.read_if_there(f"{each}/{name}"):
                return set(parse_cpus(cpus))
    return set()


def in_full(kernel: Kernel, written: str) -> str:
    """It may be written as /proc/PID/cgroup gives it."""
    if PurePosixPath(written).is_relative_to(_USUAL_MOUNT):
        return str(PurePosixPath(written))
    return str(PurePosixPath(cgroup_mount(kernel), written.lstrip("/")))


def matching(kernel: Kernel, patterns: Iterable[str]) -> tuple[str, ...]:
    """The cgroups that exist now. One that is below another is part of it, and is left out."""
    found = {each for pattern in patterns for each in _walk(kernel, "", pattern.split("/")[1:])}
    outermost = (each for each in found if found.isdisjoint(map(str, PurePosixPath(each).parents)))
    return tuple(sorted(outermost))


def cgroup_processes(kernel: Kernel, folders: Iterable[str]) -> Iterator[int]:
    """With those of the cgroups below. Another PID namespace's show as 0, and are left out."""
    for folder in folders:
        listed = kernel.read_if_there(f"{folder}/cgroup.procs") or ""
        yield from filter(None, map(int, listed.split()))
        yield from cgroup_processes(kernel, (f"{folder}/{n}" for n in kernel.folders(folder)))


def _walk(kernel: Kernel, folder: str, parts: Sequence[str]) -> Iterator[str]:
    if not parts:
        yield from [folder] if kernel.is_folder(folder) else []
        return
    part, *rest = parts
    if part == "**":
        yield from _walk(kernel, folder, rest)
        rest = [part, *rest]
    for name in kernel.folders(folder) if is_pattern(part) else [part]:
        if fnmatchcase(name, part):
            yield from _walk(kernel, f"{folder}/{name}", rest)
