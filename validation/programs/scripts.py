"""Real programs that every Python has, run as kernels.c's are: scripts.py NAME BYTES OPERATIONS."""

import lzma
import os
import random
import sys
import time
from collections.abc import Callable
from contextlib import suppress

_MARK = 0x7761796C
_BYTES_PER_KEY = 128  # of a dictionary, with its keys and values
_Run = Callable[[int], object]


def compressor(size_bytes: int) -> _Run:
    """An operation is one byte of text. Its match finder takes about ten times its dictionary."""
    words = [os.urandom(random.randint(1, 5)).hex().encode() for _ in range(4096)]
    text = memoryview(b" ".join(random.choices(words, k=2**17)))
    options = {"id": lzma.FILTER_LZMA2, "preset": 2, "dict_size": max(size_bytes // 10, 4096)}
    packer, done = lzma.LZMACompressor(filters=[options]), 0

    def run(operations: int) -> object:
        nonlocal done
        done += operations
        return packer.compress(text[done - operations : done])

    return run


def interpreter(size_bytes: int) -> _Run:
    """An operation is one turn of a loop that looks up a random key."""
    count = size_bytes // _BYTES_PER_KEY
    table = dict(zip(range(count), range(count, 2 * count), strict=True))
    draw = random.random
    return lambda operations: sum(table[int(draw() * count)] for _ in range(operations))


if __name__ == "__main__":
    name, size_bytes, operations = sys.argv[1], *map(int, sys.argv[2:])
    run = {"compressor": compressor, "interpreter": interpreter}[name](size_bytes)
    with suppress(OSError):
        os.getpgid(_MARK)
    run(operations)  # warms the caches
    start_ns = time.perf_counter_ns()
    run(operations)
    print((time.perf_counter_ns() - start_ns) / operations, flush=True)
    os._exit(0)  # tearing the interpreter down is no part of the program
