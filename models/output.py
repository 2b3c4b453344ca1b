"""Writing files so that nothing is lost, and nothing private is shown."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import BinaryIO

from .errors import InputError

_OWNER_ONLY, _USUAL = 0o600, 0o666


@contextmanager
def replacing(file: Path, private: bool = False) -> Iterator[BinaryIO]:
    """Writes beside the file, which is replaced only by a whole one."""
    draft = file.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with _open(draft, os.O_EXCL, private) as stream:
            yield stream
        draft.replace(file)
    except OSError as error:
        if error.filename not in (None, str(draft)):
            raise
        raise OSError(error.errno, error.strerror or str(error), str(file)) from None
    finally:
        with suppress(OSError):
            draft.unlink()


def write_file(file: Path, content: bytes | str, private: bool = False) -> None:
    with replacing(file, private) as stream:
        stream.write(
            content.encode(errors="surrogateescape") if isinstance(content, str) else content
        )


def write_beside(file: Path, content: bytes) -> Path:
    """For a file that the user did not name. If that name is taken, it gets a number."""
    names = (file.with_stem(f"{file.stem}-{n}") if n > 1 else file for n in count(1))
    free = next(each for each in names if not os.path.lexists(each) or _holds(each, content))
    if not free.exists():
        write_file(free, content)
    return free


def open_log(file: Path) -> BinaryIO:
    """For appending what a program prints, which may be secret."""
    return _open(file, os.O_APPEND | os.O_NOFOLLOW, private=True)


def check_is_no_input(out: Path, inputs: Iterable[Path]) -> None:
    for each in inputs:
        if out.exists() and each.exists() and out.samefile(each):
            raise InputError(f"{out} is the input {each}; choose another name")


def hand_to_user(path: Path | int) -> None:
    """So that whoever ran sudo can read what only its owner may."""
    user, group = os.environ.get("SUDO_UID", ""), os.environ.get("SUDO_GID", "")
    if os.geteuid() == 0 and user.isdecimal():
        with suppress(OSError):  # some file systems have no owners
            os.chown(path, int(user), int(group) if group.isdecimal() else -1)


def _open(file: Path, flags: int, private: bool) -> BinaryIO:
    descriptor = os.open(file, os.O_WRONLY | os.O_CREAT | flags, _OWNER_ONLY if private else _USUAL)
    if private:
        hand_to_user(descriptor)
    return os.fdopen(descriptor, "wb")


def _holds(file: Path, content: bytes) -> bool:
    return file.is_file() and file.stat().st_size == len(content) and file.read_bytes() == content
