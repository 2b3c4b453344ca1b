"""A source of DMA: `python -m ... FILE BLOCK_BYTES BUFFERS` reads past the page cache, for ever.

It only reads the file, and never touches what it has read.
"""

import mmap
import os
import sys
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from itertools import cycle
from pathlib import Path
from random import randrange

from ....models import InputError

_READERS = 16


def check_readable(file: Path, block_bytes: int) -> None:
    try:
        descriptor = os.open(file, os.O_RDONLY | os.O_DIRECT | os.O_NONBLOCK)
        try:
            if os.preadv(descriptor, [mmap.mmap(-1, block_bytes)], 0) < block_bytes:
                raise InputError(f"{file} is too small; give a disk, or a large file on one")
        finally:
            os.close(descriptor)
    except OSError as error:
        raise InputError(f"{file} cannot be read past the page cache: {error.strerror}") from None


def _read_into(buffers: list[mmap.mmap], descriptor: int, blocks: int) -> None:
    for buffer in cycle(buffers):
        os.preadv(descriptor, [buffer], randrange(blocks) * len(buffer))


def main(file: str, block_bytes: int, count: int) -> None:
    descriptor = os.open(file, os.O_RDONLY | os.O_DIRECT)
    blocks = os.lseek(descriptor, 0, os.SEEK_END) // block_bytes
    buffers = [mmap.mmap(-1, block_bytes) for _ in range(count)]
    threads = ThreadPoolExecutor(_READERS)
    shares = filter(None, (buffers[first::_READERS] for first in range(_READERS)))
    reads = [threads.submit(_read_into, share, descriptor, blocks) for share in shares]
    failed = wait(reads, return_when=FIRST_EXCEPTION).done.pop()
    print(failed.exception(), file=sys.stderr, flush=True)
    os._exit(1)  # the other readers never end


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
