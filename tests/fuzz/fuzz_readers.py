"""Feeds every reader seeded mutations of a valid file. `.ci/fuzz` runs it under ASan and UBSan.

PYTHONPATH=tests/support:tests/runs:tests/sim python tests/fuzz/fuzz_readers.py [ROUNDS] [SEED]

Each input must give a result, or an error that names the file, within two seconds.
"""

import gzip
import io
import sys
import time
import zlib
from functools import partial
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import zstandard
from test_counter_logs import PCIE, PERF, PQOS
from test_io_captures import pcap, pcapng
from trace_writers import WRITERS, Access, facts_of

from waylab.models import InputError, _native
from waylab.runs.logs.samples import read_log
from waylab.scenarios.schema.presets import preset
from waylab.traces.files.conversion import save
from waylab.traces.files.reading import Hints, open_trace
from waylab.traces.workloads import load_file
from waylab.traces.workloads import pcap as captures
from waylab.traces.workloads.measured_curve import read_curve

MOST_SECONDS = 2
WLT_HEADER_BYTES = 4096
TOKENS = [
    b"\xff" * 8,
    b"\0" * 8,
    b"\xff\xff\xff\x7f",
    b"9" * 25,
    b"1e999",
    *(bytes([c]) for c in b'\n\r",;.-:/ '),
]
ACCESSES = [Access((n * 7919 % 503 + 1) * 192, n % 3 == 0) for n in range(60)]
TEXT_LOGS = {
    "pqos": PQOS,
    "pcm-pcie": PCIE * 2,
    "perf": PERF,
    "perf json": '{"interval": 1.5, "cpu": "3", "counter-value": "7.0", "event": "cycles"}\n',
    "pqos text": "TIME 2024-05-01 10:00:01\n CORE IPC MISSES\n 0-3 1.20 30k\n"
    "TIME 2024-05-01 10:00:02\n CORE IPC MISSES\n 0-3 1.20 31k\n",
    "perf text": "  1.000200000 S0 2  1,234,567  cycles  # 1.2 GHz (66.67%)\n" * 2,
    "pcm-pcie text": "Skt | PCIRdCur | ItoM\n 0  12 K  3 M (Miss)\n",
}


def mutated(data, chance):
    data = bytearray(data)
    for _ in range(chance.randint(1, 4)):
        at = chance.randrange(len(data) + 1)
        span = slice(at, at + chance.choice([0, 1, 1, 4, 8, 64, len(data)]))
        other = chance.randrange(len(data) + 1)
        length = len(data[span])
        data[span] = chance.choice(
            [chance.randbytes(length), chance.choice(TOKENS), data[other : other + length], b""]
        )
    return bytes(data)


def mutated_inside(wlt, chance):
    """Its checksums would keep mutations from the decoder, so they are made anew."""
    header, frame = wlt[:WLT_HEADER_BYTES], wlt[WLT_HEADER_BYTES + 4 :]
    if chance.random() < 0.2:
        start = (mutated(header[:400], chance) + header[400:]).ljust(WLT_HEADER_BYTES, b"\0")
        start = start[: WLT_HEADER_BYTES - 4]
        header = start + zlib.crc32(start).to_bytes(4, "little")
    else:
        block = mutated(zstandard.ZstdDecompressor().decompressobj().decompress(frame), chance)
        frame = zstandard.ZstdCompressor(write_checksum=True).compress(block)
    return header + len(frame).to_bytes(4, "little") + frame


def as_wlt(file):
    file.write_bytes(WRITERS["drmemtrace"](ACCESSES))
    with open_trace([file], Hints()) as reading:
        save(reading, stream := io.BytesIO(), small=False)
    return stream.getvalue()


def targets(file):
    """For each: a valid file, how it is mutated, and its reader. The last two readers are taken
    without their caches."""
    found = {
        n: (write(ACCESSES), mutated, partial(facts_of, form=n)) for n, write in WRITERS.items()
    }
    found["detection"] = WRITERS["csv"](ACCESSES), mutated, facts_of
    found["gzip"] = gzip.compress(WRITERS["din"](ACCESSES), mtime=0), mutated, facts_of
    found["waylab"] = as_wlt(file), mutated_inside, facts_of
    as_log = partial(read_log, interval=None, platform=preset("xeon-gold-6140"))
    found |= {name: (text.encode(), mutated, as_log) for name, text in TEXT_LOGS.items()}
    found["curve"] = b"ways;mpki\n1;9,5\n2;4,0\n", mutated, partial(read_curve, program=None)
    for name, data in {"pcap": pcap(), "pcapng": pcapng(untimed=[400])}.items():
        found[name] = data, mutated, lambda file: captures._read.__wrapped__(file, 0)
    for name, times in {
        "load": ("0", "1.5"),
        "dates": ("3/11/2025 9:00", "3/11/2025 9:01"),
    }.items():
        text = "time,rate\n{},5\n{},6\n".format(*times).encode()
        found[name] = text, mutated, lambda file: load_file._read_loads.__wrapped__(file, 10, 0)
    return found


def main(rounds=300, seed=1):
    failures = 0
    with TemporaryDirectory() as folder:
        file = Path(folder, "input")
        for name, (valid, mutate, read) in targets(file).items():
            file.write_bytes(valid)
            read(file)
            refused = 0
            for number in range(rounds):
                file.write_bytes(mutate(valid, Random(f"{seed}/{name}/{number}")))
                _native.use_avx2(number % 2)
                started, problem = time.process_time(), None
                try:
                    read(file)
                except InputError as error:
                    refused += 1
                    problem = (
                        None if str(error).startswith(str(file)) else f"names no file: {error}"
                    )
                except Exception as error:
                    problem = repr(error)
                if problem or time.process_time() - started > MOST_SECONDS:
                    failures += 1
                    print(f"{name}, seed {seed}, round {number}: {problem or 'too slow'}"[:300])
            print(f"{name}: {refused} of {rounds} refused", flush=True)
    return failures > 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
