"""The private namespace in which the emulator's files stand in for the machine's."""

import ctypes
import os
from pathlib import Path

_CLONE_NEWNS, _CLONE_NEWUSER = 0x20000, 0x10000000
_NOSUID_NODEV, _BIND, _RECURSIVE, _PRIVATE = 0x6, 0x1000, 0x4000, 0x40000
_OPEN_TREE, _MOVE_MOUNT, _AT_FDCWD, _OPEN_TREE_CLONE, _FROM_EMPTY_PATH = 428, 429, -100, 1, 4
_PLACES = {  # by name in the FUSE tree
    "resctrl": "/sys/fs/resctrl",
    "cpu": "/sys/devices/system/cpu",
    "node": "/sys/devices/system/node",
    "dev": "/dev/cpu",
    "cpuinfo": "/proc/cpuinfo",
    "filesystems": "/proc/filesystems",
    "mounts": "/proc/mounts",
}
_libc = ctypes.CDLL(None, use_errno=True)


def call(what: str, function: str, *arguments: int | bytes | None) -> int:
    """A function of the C library that the os module lacks."""
    numbers = (ctypes.c_long(each) if isinstance(each, int) else each for each in arguments)
    result: int = getattr(_libc, function)(*numbers)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{what}: {os.strerror(ctypes.get_errno())}")
    return result


def enter_namespaces() -> None:
    """Root gets a user namespace too, since in one nothing can mount the real resctrl."""
    call("cannot make a user namespace", "unshare", _CLONE_NEWUSER | _CLONE_NEWNS)


def mount_fuse(folder: Path) -> int:
    """Returns the descriptor on which requests come."""
    _mount("none", "/", flags=_RECURSIVE | _PRIVATE)
    try:
        descriptor = os.open("/dev/fuse", os.O_RDWR)
    except OSError as error:
        raise OSError(error.errno, f"cannot open /dev/fuse: {error.strerror}") from None
    options = f"fd={descriptor},rootmode=40000,user_id=0,group_id=0,allow_other,default_permissions"
    _mount("waylab", folder, "fuse", _NOSUID_NODEV, options)
    return descriptor


def cover_machine(folder: Path) -> None:
    """With the files below `folder`, wherever the real ones are."""
    mounts = (
        line.split() for line in os.fsdecode(Path("/proc/self/mounts").read_bytes()).split("\n")
    )
    real = [("resctrl", each[1]) for each in mounts if each[2:3] == ["resctrl"]]
    for name, place in (*real, *_PLACES.items()):
        if not os.path.lexists(place):
            _make_room(Path(place))
        # Unlike mount(2), these cover a symbolic link, as /proc/mounts is, and do not follow it.
        what, source = f"cannot mount {place}", bytes(folder / name)
        tree = call(what, "syscall", _OPEN_TREE, _AT_FDCWD, source, _OPEN_TREE_CLONE)
        call(
            what, "syscall", _MOVE_MOUNT, tree, b"", _AT_FDCWD, os.fsencode(place), _FROM_EMPTY_PATH
        )
        os.close(tree)


def _make_room(place: Path) -> None:
    """No folder can be made in sysfs, and none must be left in /dev. So its parent is replaced by
    a copy in memory that shows the same entries."""
    old = Path(f"/proc/self/fd/{os.open(place.parent, os.O_PATH)}")
    _mount("waylab", place.parent, "tmpfs", options="mode=755")
    for entry in old.iterdir():
        new = place.parent / entry.name
        if entry.is_symlink():
            new.symlink_to(entry.readlink())
        else:
            new.mkdir() if entry.is_dir() else new.touch()
            _mount(entry, new, flags=_BIND | _RECURSIVE)
    place.mkdir()


def _mount(
    source: str | Path, target: str | Path, kind: str = "", flags: int = 0, options: str = ""
) -> None:
    names = map(os.fsencode, (source, target, kind))
    call(f"cannot mount {target}", "mount", *names, flags, options.encode() or None)
