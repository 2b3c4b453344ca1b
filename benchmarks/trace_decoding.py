"""Each trace reader, through L1, beside a plain Python loop that only parses din.

Times are for one record or line, from bytes in memory. Nine accesses in ten stay within 16 KiB,
and the rest are spread over 64 MiB. Targets: 50 ns a binary record, 200 ns a line of text.
"""

import io
import sys
from functools import cache
from pathlib import Path
from time import process_time

import numpy as np
import pyperf

from waylab.traces.files.compression import BLOCK_BYTES
from waylab.traces.files.conversion import save
from waylab.traces.files.formats import open_body
from waylab.traces.files.reading import Hints, decode
from waylab.traces.files.wlt import NativeReader

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "traces"))
from trace_writers import WRITERS, Access

ACCESSES = 200_000
RECORDS_PER_ACCESS = dict.fromkeys(("lackey", "din", "xdin", "drmemtrace", "drmemtrace-view"), 2)


@cache
def content(form):
    chance = np.random.default_rng(1)
    spans = np.where(chance.random(ACCESSES) < 0.9, 2**14, 2**26)
    addresses = 0x7F0000000000 + chance.integers(spans) // 4 * 4
    writes = chance.random(ACCESSES) < 0.3
    return WRITERS[form](list(map(Access, addresses.tolist(), writes.tolist())))


def reading(form):
    whole = content(form)
    head, *rest = (whole[at : at + BLOCK_BYTES] for at in range(0, len(whole), BLOCK_BYTES))
    return decode(form, [(Path(form), open_body(form, head, iter(rest)))], Hints(), form)


def native_chunks():
    stream = io.BytesIO()
    save(reading("din"), stream, small=False)
    return NativeReader([stream.getvalue()]).chunks()


def time_reader(loops, form):
    """The native format's time is for one access of the original, and includes its zstd."""
    seconds = 0
    for _ in range(loops):
        chunks = native_chunks() if form == "waylab" else reading(form).chunks
        start = process_time()
        assert sum(chunk.entries for chunk in chunks) > ACCESSES // 10
        seconds += process_time() - start
    return seconds


def time_python(loops):
    lines = content("din").splitlines()
    start = process_time()
    for _ in range(loops):
        [(int(label), int(address, 16)) for label, address in map(bytes.split, lines)]
    return process_time() - start


if __name__ == "__main__":
    runner = pyperf.Runner()
    for form in *WRITERS, "waylab":
        records = ACCESSES * RECORDS_PER_ACCESS.get(form, 1)
        runner.bench_time_func(f"decode-{form}", time_reader, form, inner_loops=records)
    runner.bench_time_func("python-din", time_python, inner_loops=2 * ACCESSES)
