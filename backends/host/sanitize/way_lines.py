"""Finding a line for each (slice, set) pair: together they fill one way (Han, Yu and Baek)."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing

from ....models import _native
from ....models.parsing.units import LINE_BYTES
from ..linux.kernel import Kernel
from ..linux.perf import Counters, Request

_LEAST_SHARE_SEEN = 0.8  # of a line's flushes, by its slice


def one_line_each(
    lines: int, sets: int, slices: int, slice_of: Callable[[int], int | None]
) -> list[int]:
    """Line numbers in a buffer on huge pages, where a line's offset gives its set."""
    kept: list[int] = []
    for set_index in range(sets):
        by_slice: dict[int, int] = {}
        for line in range(set_index, lines, sets):
            if len(by_slice) < slices and (found := slice_of(line)) is not None:
                by_slice.setdefault(found, line)
        kept += by_slice.values()
    return sorted(kept)


def find_way_lines(
    kernel: Kernel, pages: _native.RealPages, slices: Sequence[Request], sets: int, flushes: int
) -> list[int]:
    """A line's slice is the one whose counter moves while it is flushed again and again."""
    with ExitStack() as stack:
        counters = [stack.enter_context(closing(Counters(kernel, [each]))) for each in slices]

        def slice_of(line: int) -> int | None:
            for _ in range(2):  # other traffic may have drowned the first try
                _native.RealLines(pages, [line]).read_and_flush(flushes)
                counts = [each.take()["requests"] for each in counters]
                quiet = sorted(counts)[(len(counts) - 1) // 2]
                moved = [
                    i for i, n in enumerate(counts) if n - quiet >= _LEAST_SHARE_SEEN * flushes
                ]
                if len(moved) == 1:
                    return moved[0]
            return None

        return one_line_each(pages.size_bytes // LINE_BYTES, sets, len(slices), slice_of)
