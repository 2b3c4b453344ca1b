"""Keeps what was made from a trace, so that the runs of a study need not each decode it."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count, islice
from threading import Lock
from typing import Any, Generic, TypeVar

MOST_BYTES = 192 * 2**20
_SOURCE_BYTES = 24 * 2**20  # that a trace which is partly read holds in its decoder and its buffers

Item = TypeVar("Item")


@dataclass(eq=False)
class _Kept(Generic[Item]):
    source: Iterator[Item] | None  # None once no more will be kept
    items: list[Item] = field(default_factory=list)
    size_bytes: int = 0
    is_whole: bool = False
    lock: Lock = field(default_factory=Lock)

    @property
    def held_bytes(self) -> int:
        return self.size_bytes + (_SOURCE_BYTES if self.source else 0)


_studies: list[object] = []
_kept: dict[Hashable, _Kept[Any]] = {}  # the least recently used first
_lock = Lock()


@contextmanager
def sharing() -> Iterator[None]:
    """Within it, `shared` keeps items for all threads of this process."""
    _studies.append(study := object())
    try:
        yield
    finally:
        _studies.remove(study)
        with _lock:
            if not _studies:
                _kept.clear()


def shared(
    key: Hashable, make: Callable[[], Iterator[Item]], size_bytes: Callable[[Item], int]
) -> Iterator[Item]:
    """The items of `make()`, which must depend on `key` alone, and which nobody may change.

    The reader that is furthest on makes the next one. Past MOST_BYTES, each makes its own.
    """
    if not _studies:
        yield from make()
        return
    with _lock:
        kept = _kept[key] = _kept.pop(key) if key in _kept else _Kept(make())
    for index in count():
        if index == len(kept.items):
            with kept.lock:
                own = _extend(kept, size_bytes) if index == len(kept.items) else None
            if index == len(kept.items):
                yield from () if kept.is_whole else own or islice(make(), index, None)
                return
        yield kept.items[index]


def _extend(kept: _Kept[Item], size_bytes: Callable[[Item], int]) -> Iterator[Item] | None:
    """Keeps one more item. Returns the source instead if there is no room."""
    source, kept.source = kept.source, None  # which it stays if the source fails
    if source is None or not _make_room(kept):
        return source
    for item in source:
        kept.size_bytes += size_bytes(item)
        kept.items.append(item)
        kept.source = source
        return None
    kept.is_whole = True
    return None


def _make_room(growing: _Kept[Any]) -> bool:
    """By dropping what was last used before it. False if that does not suffice."""
    with _lock:
        if growing not in _kept.values():
            return False
        while sum(each.held_bytes for each in _kept.values()) >= MOST_BYTES:
            if _kept[oldest := next(iter(_kept))] is growing:
                return False
            del _kept[oldest]
    return True
