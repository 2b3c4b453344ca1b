"""Memory on the page size asked for, and how much of it the kernel really made huge."""

import ctypes
import mmap
import os
import re
from pathlib import Path

from ....models import RunError, _native
from ....models.counters import ratio
from ....models.parsing.units import GIB, KIB, MIB
from ....models.tenant import PageSize

_HUGE_BYTES = 2 * MIB
POOL_BYTES = {"2M": _HUGE_BYTES, "1G": GIB}
_MAP_HUGETLB, _MAP_HUGE_SHIFT = 0x40000, 26
_FRAMES_PER_MAPPING = 64  # a process has at most 65,530 mappings


def pool_file(page_bytes: int, name: str) -> str:
    return f"/sys/kernel/mm/hugepages/hugepages-{page_bytes // KIB}kB/{name}"


class MappedMemory:
    """It must outlive the pages that it hands out."""

    def __init__(self, page_size: PageSize) -> None:
        self._page_size = page_size
        self._mappings: dict[int, mmap.mmap] = {}
        self._spare_frames: list[int] = []

    def pages(self, size_bytes: int) -> _native.RealPages:
        """A size of 0 grows as a trace goes. A `thp` buffer lies wherever mmap puts it."""
        if size_bytes:
            return _native.RealPages(self._map(size_bytes), size_bytes)
        return _native.RealPages(self._new_frame, POOL_BYTES.get(self._page_size, _HUGE_BYTES))

    def aligned_pages(self, size_bytes: int) -> _native.RealPages:
        address = self._map(size_bytes + _HUGE_BYTES)
        return _native.RealPages(address + -address % _HUGE_BYTES, size_bytes)

    def huge_share(self) -> float:
        """Of the memory that has been touched."""
        spans = [(start, start + len(each)) for start, each in list(self._mappings.items())]
        text = os.fsdecode(Path("/proc/self/smaps").read_bytes())
        _, *parts = re.split(r"^([0-9a-f]+)-([0-9a-f]+) ", text, flags=re.MULTILINE)
        huge_kib = all_kib = 0
        for low, high, fields in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
            if any(start < int(high, 16) and int(low, 16) < end for start, end in spans):
                kib = {name: int(size) for name, size in re.findall(r"(\w+): +(\d+) kB", fields)}
                huge_kib += kib["AnonHugePages"] + kib["Private_Hugetlb"]
                all_kib += kib["Rss"] + kib["Private_Hugetlb"]
        return ratio(huge_kib, all_kib)

    def _new_frame(self) -> int:
        if self._page_size in POOL_BYTES:
            return self._map(1)
        if not self._spare_frames:
            address = self._map((_FRAMES_PER_MAPPING + 1) * _HUGE_BYTES)
            first = address + -address % _HUGE_BYTES
            self._spare_frames = [first + n * _HUGE_BYTES for n in range(_FRAMES_PER_MAPPING)]
        return self._spare_frames.pop()

    def _map(self, size_bytes: int) -> int:
        flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
        if page_bytes := POOL_BYTES.get(self._page_size):
            count = -(-size_bytes // page_bytes)
            flags |= _MAP_HUGETLB | (page_bytes.bit_length() - 1) << _MAP_HUGE_SHIFT
            try:
                mapping = mmap.mmap(-1, count * page_bytes, flags)
            except OSError:
                raise RunError(
                    f"it needs {count} more free {self._page_size} pages; raise "
                    f"{pool_file(page_bytes, 'nr_hugepages')}, or use `pages: thp`"
                ) from None
        else:
            mapping = mmap.mmap(-1, size_bytes, flags)
            if Path("/sys/kernel/mm/transparent_hugepage").exists():
                huge = self._page_size == "thp"
                mapping.madvise(mmap.MADV_HUGEPAGE if huge else mmap.MADV_NOHUGEPAGE)
        address = ctypes.addressof(ctypes.c_char.from_buffer(mapping))
        self._mappings[address] = mapping
        return address
